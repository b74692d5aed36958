"""PyTorch data sets for the tests of the DataLoader, and ways to compare their batches."""

import pickle
import random
import struct

import numpy as np
import PIL.Image
import torch
import torchvision


class Draws:
    """Each sample has its index, and numbers from all three global generators."""

    def __init__(self, count=23):
        self.count = count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        numbers = [random.random(), random.gauss(), np.random.rand(), np.random.randn()]
        return index, torch.tensor([*numbers, torch.rand(()).item(), torch.randn(()).item()])


class Counting(torch.utils.data.IterableDataset):
    """Its workers divide the numbers unevenly."""

    def __iter__(self):
        info = torch.utils.data.get_worker_info()
        return iter(range(11) if info is None else range(100 * info.id, 103 * info.id + 4))


def picture(height, width, seed=0):
    """Smooth, with some noise."""
    noise = np.random.default_rng(seed).integers(0, 256, (5, 5, 3), np.uint8)
    smooth = np.array(PIL.Image.fromarray(noise).resize((width, height), 3), np.int64)
    grain = np.random.default_rng(seed).integers(-9, 9, smooth.shape)
    return PIL.Image.fromarray((smooth + grain).clip(0, 255).astype(np.uint8))


def write_folder(root, count=12):
    """JPEGs and PNGs of several sizes, in three classes."""
    for number in range(count):
        file = root / "abc"[number % 3] / f"{number}.{'png' if number % 4 == 0 else 'jpg'}"
        file.parent.mkdir(parents=True, exist_ok=True)
        picture(40 + 3 * number, 70 - 2 * number, number).save(file)
    return root


def mnist(root, transform):
    pixels = np.random.default_rng(0).integers(0, 256, (20, 28, 28), np.uint8)
    raw = root / "MNIST" / "raw"
    raw.mkdir(parents=True, exist_ok=True)
    for name in ("train", "t10k"):
        images = struct.pack(">4I", 0x803, *pixels.shape) + pixels.tobytes()
        (raw / f"{name}-images-idx3-ubyte").write_bytes(images)
        labels = struct.pack(">2I", 0x801, 20) + bytes(number % 10 for number in range(20))
        (raw / f"{name}-labels-idx1-ubyte").write_bytes(labels)
    return torchvision.datasets.MNIST(root, transform=transform)


class Cifar(torchvision.datasets.CIFAR10):
    """torchvision's own reading, of a file that has not its checksum."""

    def __init__(self, root, transform):
        rows = np.random.default_rng(0).integers(0, 256, (20, 3072), np.uint8)
        (root / self.base_folder).mkdir(parents=True, exist_ok=True)
        content = pickle.dumps({"data": rows, "labels": [number % 10 for number in range(20)]})
        (root / self.base_folder / "test_batch").write_bytes(content)
        super().__init__(root, train=False, transform=transform)

    def _check_integrity(self):
        return True

    def _load_meta(self):
        pass


def epochs(loader, count=2, seed=0):
    torch.manual_seed(seed)
    return [list(loader) for _ in range(count)]


def assert_same(found, expected, atol=0):
    torch.testing.assert_close(found, expected, rtol=0, atol=atol)
