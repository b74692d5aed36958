"""torchvision's data sets and transforms run natively, with the same results."""

import shutil

import numpy as np
import PIL.Image
import pytest
import torch
import torchvision
from torch.utils import data
from torchvision import transforms as v1
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

import stoker.torch
from stoker.torch import DataLoader
from support import labels
from torch_data import Cifar, assert_same, epochs, mnist, picture

LEVEL = 1.001 / 255
MEAN, STD = (0.485, 0.456, 0.406), (0.5, 1, 2)
BICUBIC, NEAREST = v1.InterpolationMode.BICUBIC, v1.InterpolationMode.NEAREST
FLOATS = v2.ToDtype(torch.float32, scale=True)


def is_native(loader):
    return "Python" not in loader.explain() and "Whole batches" in loader.explain()


# Those that draw nothing, or always the same, with the largest difference from torchvision.
FIXED = {
    "v1": ([v1.Resize(32), v1.CenterCrop(28), v1.ToTensor(), v1.Normalize(MEAN, STD)], 2 * LEVEL),
    "v2": ([v2.ToImage(), v2.Resize(32), v2.CenterCrop(28), FLOATS, v2.ToPureTensor()], LEVEL),
    "floats first": ([v1.ToTensor(), v1.Resize((20, 30)), v1.Normalize(0.5, 1)], LEVEL),
    "bicubic": ([v2.Resize((20, 30), BICUBIC), v2.PILToTensor()], 1),
    "bicubic bytes": ([v2.ToImage(), v2.Resize((20, 30), BICUBIC)], 1),
    "nearest": ([v1.Resize([20, 30], NEAREST), v1.PILToTensor()], 0),
    "small pictures": ([v1.CenterCrop((61, 55)), v1.PILToTensor()], 0),
    "flip": ([v2.Pad(3), v2.RandomHorizontalFlip(1), v2.CenterCrop(50), v2.ToImage()], 0),
    "whole crop": ([v1.RandomResizedCrop(16, (1, 1), (9, 9)), v1.ToTensor()], LEVEL),
    "preset": ([torchvision.models.ResNet18_Weights.DEFAULT.transforms()], 4.5 * LEVEL),
}


@pytest.mark.parametrize("name", FIXED)
def test_a_transform_is_native_and_gives_torchvisions_pixels(pictures, name):
    steps, tolerance = FIXED[name]
    dataset = ImageFolder(pictures, v2.Compose(steps))
    loader = DataLoader(dataset, 5, shuffle=True)
    assert is_native(loader), loader.explain()
    assert_same(epochs(loader, 1), epochs(data.DataLoader(dataset, 5, shuffle=True), 1), tolerance)


RANDOM = {
    "RandomResizedCrop": lambda t: [t.RandomResizedCrop(16, (0.1, 0.4), (0.5, 1)), t.ToTensor()],
    "RandomCrop": lambda t: [
        t.RandomCrop(16, padding=6),
        t.RandomHorizontalFlip(0.2),
        t.ToTensor(),
    ],
    "ColorJitter": lambda t: [
        t.ColorJitter(0.6, 0.3, 1.4, 0.1),
        t.RandomHorizontalFlip(),
        t.ToTensor(),
    ],
    "RandAugment": lambda t: [t.RandAugment(3, 20), t.ToTensor()],
    "TrivialAugmentWide": lambda t: [t.TrivialAugmentWide(), t.ToTensor()],
    "RandomErasing": lambda t: [t.ToTensor(), t.RandomErasing(0.7, (0.1, 0.5), (2, 3))],
}


@pytest.mark.filterwarnings("ignore:The transform `ToTensor")
@pytest.mark.parametrize("version", [v1, v2], ids=["v1", "v2"])
@pytest.mark.parametrize("name", RANDOM)
def test_a_random_transform_is_native_and_has_torchvisions_distribution(tmp_path, name, version):
    (tmp_path / "a").mkdir()
    picture(20, 24).save(tmp_path / "a" / "0.png")
    dataset = ImageFolder(tmp_path, version.Compose(RANDOM[name](version)))
    ours, theirs = (
        kind(dataset, 2000, sampler=[0] * 2000) for kind in (DataLoader, data.DataLoader)
    )
    assert is_native(ours), ours.explain()
    found, expected = (epochs(loader, 1)[0][0][0] for loader in (ours, theirs))
    for statistic in (torch.mean, torch.std):
        assert (statistic(found, 0) - statistic(expected, 0)).abs().mean() < 0.02


def test_mnist_cifar_and_their_subsets_are_native(tmp_path):
    grey = mnist(tmp_path, v1.Compose([v1.ToTensor(), v1.Normalize((0.1307,), (0.3081,))]))
    colour = Cifar(tmp_path, v1.ToTensor())
    flipped = Cifar(tmp_path, v1.Compose([v1.RandomHorizontalFlip(1), v1.ToTensor()]))
    for dataset in (grey, data.random_split(colour + flipped, [30, 10])[0]):
        assert is_native(DataLoader(dataset, 8))
        assert_same(list(DataLoader(dataset, 8)), list(data.DataLoader(dataset, 8)), 1e-6)


@pytest.mark.parametrize(
    ("steps", "first_in_python"),
    [
        ([v1.CenterCrop(30), lambda image: image.rotate(90), v1.ToTensor()], "<lambda>"),
        ([v1.CenterCrop(30), v1.Grayscale(), v1.ToTensor()], "Grayscale"),
        ([v1.CenterCrop(30), v1.Pad(2, padding_mode="reflect"), v1.ToTensor()], "Pad"),
        ([v1.CenterCrop(30), v1.ToTensor(), v1.Resize(9, antialias=False)], "Resize"),
        ([v1.PILToTensor(), v1.Resize((9, 9), BICUBIC)], "Resize"),
        ([v2.ToImage(), v2.Resize((21, 21), v1.InterpolationMode.NEAREST_EXACT)], "Resize"),
        ([v1.ToTensor(), v1.Normalize(MEAN, STD), v1.CenterCrop(80)], "CenterCrop"),
        ([v2.CenterCrop(30), v2.ToImage(), v2.ToDtype(torch.float32)], "ToDtype"),
        ([type("Mine", (v1.CenterCrop,), {})(30), v1.ToTensor()], "Mine"),
    ],
)
def test_what_has_no_native_form_runs_in_python_from_there(pictures, steps, first_in_python):
    dataset = ImageFolder(pictures, v1.Compose(steps), target_transform=float)
    loader = DataLoader(dataset, 5)
    in_python = [line for line in loader.explain().splitlines() if line.startswith("Python")]
    assert first_in_python in in_python[0]
    assert_same(list(loader), list(data.DataLoader(dataset, 5)), 1e-6)


def test_whole_batches_and_single_samples_draw_alike(pictures):
    dataset = ImageFolder(pictures, v1.Compose([v1.RandomResizedCrop(16), v1.ToTensor()]))
    expected = epochs(DataLoader(dataset, 5, shuffle=True))
    options = {"collate_fn": lambda samples: data.default_collate(samples), "num_workers": 2}
    assert_same(epochs(DataLoader(dataset, 5, shuffle=True, **options)), expected)


def test_a_subclass_with_items_of_its_own_and_a_loader_of_its_own_are_not_recognised(pictures):
    class WithIndex(ImageFolder):
        def __getitem__(self, index):
            return index

    assert next(iter(DataLoader(WithIndex(pictures), 3))).tolist() == [0, 1, 2]
    assert next(iter(DataLoader(ImageFolder(pictures, loader=lambda _: 7))))[0].item() == 7


def test_each_loop_sees_the_data_set_as_it_then_is(pictures):
    dataset = ImageFolder(pictures, v1.Compose([v1.CenterCrop(8), v1.ToTensor()]))
    loader = DataLoader(dataset, 99)
    list(loader)
    dataset.transform.transforms[0].size = (4, 4)
    dataset.samples = [(path, 9) for path, _ in dataset.samples[:2]]
    ((images, targets),) = loader
    assert (images.shape, targets.tolist()) == ((2, 3, 4, 4), [9, 9])


def test_pillow_decides_about_what_stoker_reads_otherwise_or_not_at_all(pictures, tmp_path):
    folder = shutil.copytree(pictures, tmp_path / "copy")
    PIL.Image.fromarray(np.full((9, 9), 300, np.uint16)).save(folder / "c" / "deep.png")
    picture(9, 9).save(folder / "c" / "other.jpg", "TGA")
    dataset = ImageFolder(folder, v1.Compose([v1.CenterCrop(8), v1.PILToTensor()]))
    assert is_native(DataLoader(dataset, 4))
    assert_same(list(DataLoader(dataset, 4)), list(data.DataLoader(dataset, 4)))
    (folder / "c" / "other.jpg").write_bytes(b"junk")
    with pytest.raises(PIL.UnidentifiedImageError, match=r"record 13 \(.*other.jpg"):
        list(DataLoader(dataset, 4))


def test_pictures_of_several_sizes_need_no_resize_in_batches_of_one(pictures):
    dataset = ImageFolder(pictures, v1.PILToTensor())
    assert_same(list(DataLoader(dataset)), list(data.DataLoader(dataset)))


@pytest.mark.parametrize("last", [v1.PILToTensor(), v1.Lambda(v1.functional.pil_to_tensor)])
def test_a_loader_takes_a_transform(pictures, last):
    transform = v1.Compose([v1.CenterCrop(61), last])
    loader = stoker.torch.Loader(pictures, 5, transform=transform, shuffle=False)
    expected = list(data.DataLoader(ImageFolder(pictures, transform), 5))
    assert_same([[batch["image"], batch["label"]] for batch in loader], expected)
    assert is_native(loader) != isinstance(last, v1.Lambda)


def test_a_loader_keeps_grey_pixels_grey_and_unpadded(tmp_path):
    dataset = mnist(tmp_path, v1.ToTensor())
    loader = stoker.torch.Loader(dataset.raw_folder, 8, transform=v1.ToTensor(), shuffle=False)
    assert_same([list(batch) for batch in loader], list(data.DataLoader(dataset, 8)), 1e-6)


def test_a_loaders_python_steps_draw_alike_in_any_workers_and_resume(pictures):
    def make(**more):
        transform = v1.Compose([v1.RandomCrop(20), v1.RandomRotation(90), v1.ToTensor()])
        return stoker.torch.Loader(pictures, 4, transform=transform, **more)

    expected = epochs(make(), seed=1)
    assert_same(epochs(make(num_workers=2), seed=2), expected)
    loader, resumed = make(num_workers=1), make()
    batches = iter(loader)
    next(batches)
    resumed.load_state_dict(loader.state_dict())
    assert_same(list(resumed), expected[0][1:])


@pytest.mark.parametrize("num_workers", [0, 1])
def test_an_error_in_a_loaders_transform_names_the_file(pictures, num_workers):
    def fails_on_one(image):
        return 1 // (image.height - 43)

    loader = stoker.torch.Loader(pictures, 12, transform=fails_on_one, num_workers=num_workers)
    with pytest.raises(ZeroDivisionError, match=r"b/1\.jpg"):
        list(loader)


def test_a_loaders_collate_fn_gets_samples_without_padding(pictures):
    loader = stoker.torch.Loader(
        pictures, 12, transform=v1.ToTensor(), collate_fn=list, shuffle=False
    )
    assert_same(
        [tuple(one) for one in next(iter(loader))], list(ImageFolder(pictures, v1.ToTensor())), 1e-6
    )
    with pytest.raises(stoker.ConfigError, match="different shapes"):
        list(stoker.torch.Loader(pictures, 12, transform=v1.ToTensor()))


def test_a_loader_divides_a_samplers_draws_among_its_ranks(pictures):
    def make(**worker):
        sampler = data.WeightedRandomSampler([0] * 4 + [1] * 8, 31)
        return stoker.torch.Loader(pictures, sampler=sampler, image_size=8, **worker)

    whole = make(batch_size=8)
    ranks = [make(batch_size=4, worker_replicas=2, task=task) for task in (0, 1)]
    orders = []
    for _ in range(2):
        orders.append(labels(whole))
        assert [n for pair in zip(*ranks, strict=True) for n in labels(pair)] == orders[-1]
    assert orders[0] != orders[1] and set(orders[0]) == {1, 2}
    assert (len(orders[0]), len(whole), len(ranks[0])) == (31, 4, 4)


def test_a_loader_leaves_the_dividing_to_a_distributed_sampler(pictures, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "1")
    sampler, twin = (data.DistributedSampler(range(12), 2, 1) for _ in range(2))
    loader = stoker.torch.Loader(pictures, 4, sampler=sampler, image_size=8, origins=True)
    for epoch in (0, 0, 3, 1):
        sampler.set_epoch(epoch)
        twin.set_epoch(epoch)
        assert [file for batch in loader for file in batch["file"].tolist()] == list(twin)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"transform": v1.ToTensor(), "image_size": 9}, "image_size has no use"),
        ({"transform": abs, "channels_last": True}, "ends in Python"),
        ({"transform": abs, "features": "image/class/label:int64"}, "labelled images"),
        ({"sampler": [0], "shuffle": True}, "the sampler gives the order"),
        ({"sampler": [0], "num_repeats": 2}, "chooses the records itself"),
    ],
)
def test_a_loader_refuses_what_its_transform_or_sampler_would_ignore(numbers, options, message):
    with pytest.raises(stoker.ConfigError, match=message):
        stoker.torch.Loader(numbers, **options)
