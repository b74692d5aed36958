"""Each operation moves images, masks, boxes and key points as torchvision's v2 does."""

import numpy as np
import PIL.Image
import pytest
import torch
from torchvision import tv_tensors
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional as tv

import stoker
from stoker import image
from stoker.torch._transforms import whole_recipe

HEIGHT, WIDTH = 60, 80
_y, _x = np.mgrid[:HEIGHT, :WIDTH]
PIXELS = np.stack([3 * _x, 4 * _y, 128 + 100 * np.sin(_x / 5) * np.cos(_y / 7)], 2).astype(np.uint8)
BOXES = np.array([[20, 15, 45, 35], [50, 30, 62, 50]], np.float32)
POINTS = np.array([[[25, 20], [50, 20], [50, 40], [25, 40]]] * 2, np.float32)
MASK = np.zeros((HEIGHT, WIDTH), np.uint8)
MASK[15:35, 20:45], MASK[30:50, 50:62] = 1, 2
BILINEAR, EXACT = v2.InterpolationMode.BILINEAR, v2.InterpolationMode.NEAREST_EXACT
FILL = {tv_tensors.Image: (10, 20, 30), tv_tensors.Mask: 255, "others": 0}


def moved(recipe, seed=0):
    targets = {"mask": MASK, "boxes": BOXES, "classes": [1, 2], "keypoints": POINTS}
    return recipe(PIXELS, seed=seed, flip_joints=range(4), **targets)


def sample():
    size = {"canvas_size": (HEIGHT, WIDTH)}
    return {
        "image": tv_tensors.Image(torch.from_numpy(PIXELS).permute(2, 0, 1)),
        "mask": tv_tensors.Mask(MASK),
        "boxes": tv_tensors.BoundingBoxes(BOXES, format="XYXY", **size),
        "keypoints": tv_tensors.KeyPoints(POINTS, **size),
    }


def assert_alike(ours, theirs, levels=1, odd_pixels=0.0, places=1e-3):
    """A pixel whose centre falls on a border may take either side."""
    difference = np.abs(ours["image"].astype(int) - theirs["image"].numpy())
    assert (difference > levels).mean() <= odd_pixels
    assert (ours["mask"] != theirs["mask"].numpy()).mean() <= odd_pixels
    np.testing.assert_allclose(ours["boxes"], theirs["boxes"], atol=places)
    np.testing.assert_allclose(ours["keypoints"][..., :2], theirs["keypoints"], atol=places)


# Their ranges hold one value each, so both draw the same.
GEOMETRY = {
    "flip": v2.RandomHorizontalFlip(1),
    "vertical flip": v2.RandomVerticalFlip(1),
    "pad": v2.Pad(5, FILL),
    "centre": v2.CenterCrop((50, 60)),
    "rotation": v2.RandomRotation((25, 25), fill=FILL),
    "smooth rotation": v2.RandomRotation((-40, -40), BILINEAR, fill=FILL),
    "expanding rotation": v2.RandomRotation((25, 25), expand=True, fill=FILL),
    "affine": v2.RandomAffine((15, 15), scale=(0.8, 0.8), shear=(9, 9, -7, -7), fill=FILL),
    "smooth affine": v2.RandomAffine((5, 5), None, (1.2, 1.2), (9, 9), BILINEAR, FILL),
    "apply": v2.RandomApply([v2.RandomVerticalFlip(1), v2.Pad(2, FILL)], 1),
    "choice": v2.RandomChoice([v2.Pad(9, FILL), v2.RandomVerticalFlip(1)], [0, 1]),
}


@pytest.mark.parametrize("name", GEOMETRY)
def test_geometry_moves_every_field_as_torchvision_does(name):
    step = GEOMETRY[name]
    # When it expands, torchvision's boxes lie up to a pixel beside its own pixels.
    places = 1 if name == "expanding rotation" else 1e-3
    assert_alike(moved(whole_recipe(step, 3)), step(sample()), odd_pixels=0.004, places=places)


@pytest.mark.parametrize(
    "step",
    [
        v2.Resize((45, 100)),
        v2.RandomShortestSize([48]),
        v2.RandomShortestSize([90], 100),
        v2.ScaleJitter((100, 45), (0.75, 0.75)),
    ],
    ids=str,
)
def test_a_resize_takes_a_masks_nearest_values(step):
    theirs = step(sample())
    theirs["mask"] = tv.pil_to_tensor(
        tv.resize(PIL.Image.fromarray(MASK), list(theirs["mask"].shape), EXACT)
    )[0]
    assert_alike(moved(whole_recipe(step, 3)), theirs, odd_pixels=0.004)


@pytest.mark.parametrize("seed", range(3))
def test_a_perspective_is_torchvisions_through_the_same_points(seed):
    ours = moved(whole_recipe(v2.RandomPerspective(0.5, 1, fill=FILL), 3), seed)
    corners = POINTS[0].tolist(), ours["keypoints"][0, :, :2].tolist()
    fills = {"image": [10, 20, 30], "mask": 255}
    theirs = {k: tv.perspective(v, *corners, fill=fills.get(k)) for k, v in sample().items()}
    assert not np.allclose(*corners, atol=1)
    assert_alike(ours, theirs, odd_pixels=0.004)


@pytest.mark.parametrize(
    "step",
    [
        v2.GaussianBlur(9, (1.3, 1.3)),
        v2.GaussianBlur(23, (2, 2)),
        v2.RandomGrayscale(1),
        v2.RandomSolarize(100, 1),
    ],
    ids=str,
)
def test_colours_change_as_in_torchvision_and_leave_the_targets(step):
    assert_alike(moved(whole_recipe(step, 3)), step(sample()))


def test_photometric_distortion_is_torchvisions_in_some_order_of_channels():
    step = v2.RandomPhotometricDistort((1.1, 1.1), (1, 1), (0.7, 0.7), (0.04, 0.04), 1)
    theirs = tv.adjust_hue(
        tv.adjust_saturation(tv.adjust_brightness(sample()["image"], 1.1), 0.7), 0.04
    ).numpy()
    orders = set()
    for seed in range(60):
        ours = whole_recipe(step, 3)(PIXELS, seed=seed).astype(int)
        errors = np.abs(ours[:, None] - theirs[None]).max(axis=(2, 3))
        assert errors.min(axis=1).max() <= 3
        orders.add(tuple(errors.argmin(axis=1)))
    assert len(orders) == 6


def test_zoom_out_and_iou_crop_draw_as_torchvisions_do():
    steps = v2.Compose(
        [v2.RandomZoomOut(), v2.RandomIoUCrop(), v2.SanitizeBoundingBoxes(labels_getter=None)]
    )
    recipe = whole_recipe(steps, 3)
    torch.manual_seed(0)
    given = {name: sample()[name] for name in ("image", "boxes")}
    theirs = [
        (*out["image"].shape[1:], len(out["boxes"])) for out in (steps(given) for _ in range(400))
    ]
    ours = [
        (*out["image"].shape[1:], len(out["boxes"]))
        for out in (moved(recipe, seed) for seed in range(400))
    ]
    np.testing.assert_allclose(np.mean(ours, 0), np.mean(theirs, 0), rtol=0.12)


@pytest.mark.parametrize(
    "operations",
    [
        (image.RandomResizedCrop(48, (0.1, 1)), image.RandomFlip()),
        (
            image.RandomZoomOut(),
            image.RandomIoUCrop(),
            image.Resize(90),
            image.RandomVerticalFlip(),
        ),
        (image.Letterbox((70, 50)), image.PadToMultiple(32)),
        (image.ScaleJitter(96, (0.5, 2)), image.RandomCrop(96, pads=True)),
        (image.RandomAffine(translate_x=0.4, translate_y=0.3, scale=(0.7, 1.3)),),
    ],
    ids=lambda operations: type(operations[0]).__name__,
)
def test_each_box_that_is_left_lies_around_its_class_in_the_mask(operations):
    for seed in range(40):
        out = moved(image.Recipe(*operations), seed)
        assert set(np.unique(out["mask"])) <= {0, 1, 2, 255}
        for box, label in zip(out["boxes"], out["classes"], strict=True):
            rows, columns = np.nonzero(out["mask"] == label)
            around = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
            np.testing.assert_allclose(box, around, atol=2)


def test_randaugments_shears_and_turns_move_the_mask_too():
    recipe, changed = image.Recipe(image.TrivialAugmentWide()), 0
    white = np.where(MASK == 1, 255, 0).astype(np.uint8)
    for seed in range(40):
        out = recipe(white, mask=MASK, seed=seed)
        if not np.array_equal(out["mask"], MASK):
            changed += 1
            np.testing.assert_array_equal(out["mask"] == 1, out["image"][..., 0] == 255)
    assert changed > 5


def test_a_letterbox_keeps_the_shape_and_fills_the_rest():
    out = moved(image.Recipe(image.Letterbox(40)))
    np.testing.assert_array_equal(out["boxes"], BOXES / 2 + [0, 5, 0, 5])
    assert (out["image"][:5] == 114).all()
    assert (out["mask"][35:] == 255).all()
    assert (out["mask"][5:35] != 255).all()


def test_a_flip_swaps_joints_or_is_refused():
    flip = image.Recipe(image.RandomFlip(1))
    points = [[[10, 5, 2], [30, 6, 1], [0, 0, 0]]]
    out = flip(PIXELS, keypoints=points, flip_joints=[1, 0, 2])
    assert out["keypoints"].tolist() == [[[49, 6, 1], [69, 5, 2], [0, 0, 0]]]
    with pytest.raises(stoker.ConfigError, match="left and right"):
        flip(PIXELS, keypoints=points)
    with pytest.raises(stoker.ConfigError, match="goes by boxes"):
        image.Recipe(image.RandomIoUCrop())(PIXELS, mask=MASK)


def test_a_recipe_takes_a_picture_in_any_form(tmp_path):
    recipe, path = image.imagenet_train(32), tmp_path / "a.png"
    PIL.Image.fromarray(PIXELS).save(path)
    expected = recipe(PIXELS, seed=3)
    assert expected.shape == (3, 32, 32)
    for picture in (path, str(path), path.read_bytes(), PIL.Image.fromarray(PIXELS)):
        np.testing.assert_array_equal(recipe(picture, seed=3), expected)
    assert not np.array_equal(recipe(PIXELS, seed=4), expected)
