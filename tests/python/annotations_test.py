"""Annotated data that other libraries wrote, through the loaders."""

import io
import json
import re
import sys

import datasets
import numpy as np
import PIL.Image
import pytest
import torch
import webdataset
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from torchvision.transforms import v2

import stoker
import stoker.torch
from support import ROOT, run

HEIGHT, WIDTH = 48, 64


def scene(number):
    """A red and a green rectangle on grey, which are the classes 0 and 1."""
    random = np.random.default_rng(number)
    pixels, mask = np.full((HEIGHT, WIDTH, 3), 60, np.uint8), np.zeros((HEIGHT, WIDTH), np.uint8)
    boxes = []
    for label in range(2):
        x, y, w, h = random.integers([2, 2, 12, 12], [12, 22, 20, 25]).tolist()
        x += 32 * ((label + number) % 2)
        pixels[y : y + h, x : x + w, label], mask[y : y + h, x : x + w] = 255, label + 1
        boxes.append([x, y, x + w, y + h])
    return pixels, mask, boxes


def png(pixels):
    PIL.Image.fromarray(pixels).save(out := io.BytesIO(), "PNG")
    return out.getvalue()


def sizes(boxes):
    return [[x, y, right - x, bottom - y] for x, y, right, bottom in boxes]


def write_coco(folder, annotations, count):
    images = [
        {"id": 10 * i, "file_name": f"{i}.png", "height": HEIGHT, "width": WIDTH}
        for i in range(count)
    ]
    for i in range(count):
        (folder / f"{i}.png").write_bytes(png(scene(i)[0]))
    categories = [{"id": 3, "name": "red"}, {"id": 90, "name": "green"}]
    numbered = [{"id": i, "iscrowd": 0, **one} for i, one in enumerate(annotations)]
    path = folder / "instances.json"
    path.write_text(
        json.dumps({"images": images, "annotations": numbered, "categories": categories})
    )
    return path


@pytest.fixture
def coco(tmp_path):
    annotations = [
        {
            "image_id": 10 * i,
            "category_id": (3, 90)[label],
            "bbox": [x, y, w, h],
            "segmentation": [[x, y, x + w, y, x + w, y + h, x, y + h]],
        }
        for i in range(24)
        for label, (x, y, w, h) in enumerate(sizes(scene(i)[2]))
    ]
    return write_coco(tmp_path, annotations, 24)


def stored(data, **options):
    return next(
        iter(stoker.Loader(data, 100, preprocessing_name="none", is_training=False, **options))
    )


def test_cocos_masks_equal_those_of_pycocotools(tmp_path):
    random, annotations = np.random.default_rng(0), []
    for i in range(400):
        shapes = [
            random.uniform(-9, 70, 2 * random.integers(3, 9)).round(i % 3).tolist()
            for _ in range(1 + i % 2)
        ]
        runs = coco_mask.merge(coco_mask.frPyObjects(shapes, HEIGHT, WIDTH))
        if i % 5 == 3:
            shapes = {"size": runs["size"], "counts": runs["counts"].decode()}
        if i % 5 == 4:
            flat = coco_mask.decode(runs).ravel("F")
            changes = np.flatnonzero(np.diff(flat, prepend=0))
            shapes = {"size": runs["size"], "counts": np.diff([0, *changes, flat.size]).tolist()}
        annotations.append(
            {
                "image_id": 10 * (i // 20),
                "category_id": 3,
                "bbox": [0, 0, 9, 9],
                "segmentation": shapes,
            }
        )
    reference = COCO(path := write_coco(tmp_path, annotations, 20))
    expected = np.stack([reference.annToMask(reference.anns[i]) for i in range(400)]).reshape(
        20, 20, HEIGHT, WIDTH
    )
    batch = stored(path, targets="mask,boxes,instance_masks")
    np.testing.assert_array_equal(batch["instance_masks"], expected)
    np.testing.assert_array_equal(batch["mask"], expected.max(axis=1))


@pytest.mark.parametrize("options", [{}, {"mosaic": 0.7}], ids=str)
def test_boxes_classes_and_masks_stay_together(coco, options):
    loader = stoker.torch.Loader(
        coco, 8, image_size=96, targets="mask,boxes,instance_masks", **options
    )
    assert (loader.class_names, loader.category_ids) == (["red", "green"], [3, 90])
    counts = set()
    for batch in loader:
        for mask, target in zip(batch["mask"], stoker.torch.as_targets(batch)[1], strict=True):
            counts.add(len(target["boxes"]))
            for box, label, shape in zip(
                target["boxes"], target["labels"], target["masks"], strict=True
            ):
                rows, columns = shape.nonzero().T
                around = torch.stack([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
                assert (box - around).abs().max() <= 2.5
                assert (mask[shape == 1] == label).all()
    assert max(counts) > 2 if options else counts == {1, 2}


def test_a_mosaic_resumes_exactly(coco):
    first, second = (stoker.torch.Loader(coco, 4, image_size=32, mosaic=1) for _ in range(2))
    batches = iter(first)
    next(batches)
    second.load_state_dict(first.state_dict())
    for ours, theirs in zip(second, batches, strict=True):
        assert torch.equal(ours["image"], theirs["image"])
        assert torch.equal(ours["boxes"], theirs["boxes"])


def test_evaluation_maps_predictions_back(coco):
    transform = stoker.image.Recipe(stoker.image.Letterbox(100))
    batch = next(iter(stoker.torch.Loader(coco, 3, transform=transform, is_training=False)))
    assert batch["original_size"].tolist() == [[HEIGHT, WIDTH]] * 3
    assert batch["image_id"].tolist() == [0, 10, 20]
    corners = torch.nn.functional.pad(batch["boxes"].reshape(3, -1, 2), (0, 1), value=1)
    back = (corners @ batch["to_original"].mT)[..., :2].reshape(3, -1, 4)
    np.testing.assert_allclose(back, [scene(i)[2] for i in range(3)], atol=1e-4)


def test_torchvisions_transforms_move_the_targets_or_are_refused(coco):
    steps = [
        v2.ToImage(),
        v2.RandomHorizontalFlip(1),
        v2.ToDtype(torch.float32, scale=True),
        v2.SanitizeBoundingBoxes(),
    ]
    batch = next(iter(stoker.torch.Loader(coco, 1, transform=v2.Compose(steps), shuffle=False)))
    pixels, _, boxes = scene(0)
    np.testing.assert_allclose(batch["image"][0].permute(1, 2, 0), pixels[:, ::-1] / 255, atol=1e-6)
    assert batch["boxes"][0].tolist() == [[WIDTH - c, b, WIDTH - a, d] for a, b, c, d in boxes]
    with pytest.raises(stoker.ConfigError, match="ElasticTransform is not"):
        stoker.torch.Loader(coco, transform=v2.ElasticTransform())


@pytest.mark.parametrize("form", [sizes, list], ids=["xywh", "xyxy"])
def test_hugging_faces_objects_come_as_corners(tmp_path, form):
    objects = {
        "bbox": datasets.List(datasets.List(datasets.Value("float32"), length=4)),
        "category": datasets.List(datasets.ClassLabel(names=["red", "green"])),
    }
    rows = [
        {"image": png(scene(i)[0]), "objects": {"bbox": form(scene(i)[2]), "category": [0, 1]}}
        for i in range(9)
    ]
    rows.append({"image": png(scene(9)[0]), "objects": {"bbox": [], "category": []}})
    features = datasets.Features({"image": datasets.Image(), "objects": objects})
    datasets.Dataset.from_list(rows, features).to_parquet(tmp_path / "train.parquet")
    batch = stored(tmp_path)
    assert batch["boxes"][:9].tolist() == [scene(i)[2] for i in range(9)]
    assert batch["classes"].tolist() == [[0, 1]] * 9 + [[-1, -1]]
    assert stoker.Loader(tmp_path).class_names == ["red", "green"]


def test_hugging_faces_second_image_is_the_mask(tmp_path):
    rows = [{"pixel_values": png(scene(i)[0]), "label": png(scene(i)[1])} for i in range(3)]
    features = datasets.Features({"pixel_values": datasets.Image(), "label": datasets.Image()})
    datasets.Dataset.from_list(rows, features).to_parquet(tmp_path / "train.parquet")
    batch = stored(tmp_path)
    np.testing.assert_array_equal(batch["mask"], [scene(i)[1] for i in range(3)])
    np.testing.assert_array_equal(batch["image"], [scene(i)[0] for i in range(3)])


@pytest.fixture
def tar(tmp_path):
    with webdataset.TarWriter(path := str(tmp_path / "train.tar")) as writer:
        for i in range(12):
            pixels, mask, boxes = scene(i)
            facts = {"boxes": boxes, "labels": [0, 1], "names": ["red", "green"]}
            writer.write(
                {
                    "__key__": str(i),
                    "jpg": png(pixels),
                    "png": png(mask),
                    "json": facts,
                    "txt": f"scene {i}\n",
                }
            )
    return path


def test_a_tar_gives_what_the_recipe_is_for(tar):
    def first(name):
        return next(
            iter(stoker.Loader(tar, 2, preprocessing_name=name, image_size=64, is_training=False))
        )

    assert first("clip")["caption"] == ["scene 0", "scene 1"]
    np.testing.assert_array_equal(first("segmentation")["mask"][1, 8:56], scene(1)[1])
    np.testing.assert_allclose(
        first("detection")["boxes"][1], np.multiply(scene(1)[2], [1, 4 / 3] * 2), 1e-6
    )


def test_features_follow_one_draw_and_a_mask_is_no_image(tar):
    features = (
        "jpg:image,png:mask,json.boxes:boxes,json.labels:int64[?] pad -1,json.names:string[?]"
    )
    batch = next(
        iter(
            stoker.Loader(tar, 48, features=features, preprocessing_name="detection", image_size=64)
        )
    )
    assert set(batch["json.boxes_shape"][:, 0]) == {1, 2}
    for row, (count, _) in enumerate(batch["json.boxes_shape"]):
        for k in range(count):
            left, top, right, bottom = batch["json.boxes"][row, k]
            label = batch["json.labels"][row, k]
            assert batch["png"][row, int(top + bottom) // 2, int(left + right) // 2] == label + 1
            assert batch["json.names"][row][k] == ("red", "green")[label]
    with pytest.raises(stoker.ConfigError, match="'png:mask'"):
        stoker.Loader(tar, features="jpg:image,png:image")


def test_each_view_has_its_own_recipe_and_draw(pictures):
    batch = next(iter(stoker.torch.Loader(pictures, 4, preprocessing_name="dino")))
    assert batch.fields == (*(f"view_{i}" for i in range(10)), "label")
    assert [view.shape[-1] for view in batch[:10]] == [224] * 2 + [96] * 8
    assert not torch.equal(batch["view_2"], batch["view_3"])
    transforms = [
        v2.Compose([v2.CenterCrop(9), v2.ToImage()]),
        v2.Compose([v2.Resize((20, 30)), v2.ToImage()]),
    ]
    both = next(iter(stoker.torch.Loader(pictures, 4, transform=transforms, shuffle=False)))
    for view, transform in zip(both, transforms, strict=False):
        alone, _ = next(iter(stoker.torch.Loader(pictures, 4, transform=transform, shuffle=False)))
        assert torch.equal(view, alone)


def test_a_drawing_shows_the_boxes_and_masks(coco):
    batch = stored(coco, targets="mask,boxes")
    drawn = stoker.image.draw_samples(batch, ["red", "green"])
    pixels, mask, boxes = scene(0)
    assert drawn.shape == (24, HEIGHT, WIDTH, 3)
    changed = (drawn[0] != pixels).any(axis=2)
    assert changed[mask > 0].all()
    assert not changed[max(box[3] for box in boxes) :].any()


@pytest.mark.parametrize("example", ["segmenter", "detector"])
def test_an_examples_loss_falls(coco, example):
    done = run(
        sys.executable,
        ROOT / "examples" / f"{example}.py",
        coco,
        "--size=64",
        "--epochs=5",
        env={"OMP_NUM_THREADS": "1"},
    )
    losses = [float(loss) for loss in re.findall(r"loss ([\d.]+)", done.stdout)]
    assert len(losses) == 5, done.stderr
    assert losses[-1] < 0.85 * losses[0]
