"""One PyTorch script, with either PyTorch's DataLoader or Stoker's. It loops over whole epochs."""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.utils.data
from PIL import Image, ImageOps
from torchvision import datasets, transforms

from peers.measure import CORES

BATCH_SIZE = 64


def invert(image: Image.Image) -> Image.Image:
    return ImageOps.invert(image)


def folder(path: Path, *more: Callable[[Any], Any]) -> Any:
    steps = [transforms.RandomResizedCrop(224), *more, transforms.RandomHorizontalFlip()]
    normalize = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    return datasets.ImageFolder(
        path, transforms.Compose([*steps, transforms.ToTensor(), normalize])
    )


class Busy:
    """Each sample takes `seconds` of its process's own time."""

    def __init__(self, count: int, seconds: float) -> None:
        self.count, self.seconds = count, seconds
        self.features = torch.zeros(32)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        # A short wait goes by the wall's clock, since the process's takes a system call to read.
        clock = time.thread_time if self.seconds > 1e-4 else time.perf_counter
        end = clock() + self.seconds
        while clock() < end:
            pass
        return self.features, index


# Each data set, with the workers that suit PyTorch best.
CASES: dict[str, tuple[Callable[[Path], Any], int]] = {
    "folder": (folder, CORES),
    "folder-python": (lambda path: folder(path, invert), CORES),
    "python-1ms": (lambda _: Busy(1024 * CORES, 1e-3), CORES),
    "python-10us": (lambda _: Busy(32768 * CORES, 1e-5), CORES),
    "tensors": (
        lambda _: torch.utils.data.TensorDataset(torch.rand(60000, 784), torch.arange(60000)),
        0,
    ),
}


def measure(loader: Any, seconds: float) -> dict[str, float]:
    """The time between epochs is what passes from one's last batch to the next one's first, beyond
    the time that one worker takes to make a batch. It is given in those batch times."""
    for _ in loader:
        pass
    started, samples = time.perf_counter(), 0
    epochs: list[list[float]] = []
    while len(epochs) < 2 or time.perf_counter() < started + seconds:
        epochs.append([])
        for batch in loader:
            samples += len(batch[0])
            epochs[-1].append(time.perf_counter())
    rate = samples / (time.perf_counter() - started)
    workers = max(loader.num_workers, 1)
    each = statistics.median((times[-1] - times[0]) / (len(times) - workers) for times in epochs)
    pause = statistics.median(epochs[i][0] - epochs[i - 1][-1] for i in range(1, len(epochs)))
    return {"samples_per_second": rate, "batches_between_epochs": pause / (each * workers) - 1}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=CASES)
    parser.add_argument("loader", choices=("pytorch", "stoker"))
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--seconds", type=float, required=True)
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()

    kind: Any = torch.utils.data.DataLoader
    if args.loader == "stoker":
        import stoker.torch

        kind = stoker.torch.DataLoader
    make, workers = CASES[args.case]
    workers = workers if args.workers is None else args.workers
    loader = kind(make(args.folder), BATCH_SIZE, shuffle=True, num_workers=workers)
    print(json.dumps(measure(loader, args.seconds)))


if __name__ == "__main__":
    main()
