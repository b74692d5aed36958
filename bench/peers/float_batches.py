"""Runs a data set of uint8 images under PyTorch's DataLoader, and makes batches of float32.

The default collation takes fresh shared memory for each batch, whose page faults cost as much as
decoding does. Here each worker converts its samples straight into shared buffers that it reuses."""

import argparse
import ctypes
import itertools
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils.data import DataLoader, RandomSampler, get_worker_info

from peers import measure
from workloads import BOXES, DEVIATION, MEAN, Workload

# The pixels: images of channels x height x width, or masks of height x width. Then any boxes.
Sample = tuple[list[torch.Tensor], Any]
PREFETCH = 2
SLOTS = PREFETCH + 1  # Of each worker. The consumer holds one.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    """Otherwise malloc hands an image's pages back, and the next image faults them in again."""
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_THRESHOLD, 2**25)
    libc.mallopt(M_TRIM_THRESHOLD, 2**30)


class SharedBatches:
    def __init__(self, workload: Workload, like: list[torch.Tensor], workers: int) -> None:
        normalizes = workload is not BOXES
        deviation = torch.tensor(DEVIATION if normalizes else (1.0, 1.0, 1.0)).view(3, 1, 1)
        self.scale = 1 / (255 * deviation)
        self.shift = torch.tensor(MEAN).view(3, 1, 1) / deviation if normalizes else None
        self.slots = itertools.cycle(range(SLOTS))
        self.buffers = [
            torch.empty(
                (workers, SLOTS, workload.batch_size, *pixels.shape),
                dtype=torch.float32 if pixels.ndim == 3 else torch.uint8,
            ).share_memory_()
            for pixels in like
        ]

    def touch(self, worker: int) -> None:
        """Takes a worker's page faults at its start, so that none falls into the timing."""
        for buffer in self.buffers:
            buffer[worker].zero_()

    def collate(self, samples: list[Sample]) -> tuple[tuple[int, int], list[Any]]:
        """Returns where the pixels are, and the boxes."""
        place = get_worker_info().id, next(self.slots)
        for index, buffer in enumerate(self.buffers):
            for (pixels, _), output in zip(samples, buffer[place], strict=True):
                output.copy_(pixels[index])
                if output.is_floating_point():
                    output.mul_(self.scale)
                    if self.shift is not None:
                        output.sub_(self.shift)
        return place, [boxes for _, boxes in samples]


def batches(data: Any, workload: Workload, workers: int) -> Iterator[tuple[list[Any], list[Any]]]:
    """A batch's pixels are valid until the next is asked for."""
    shared = SharedBatches(workload, data[0][0], workers)
    loader = DataLoader(
        data,
        workload.batch_size,
        sampler=RandomSampler(data, num_samples=len(data) * 10**6),
        num_workers=workers,
        collate_fn=shared.collate,
        worker_init_fn=shared.touch,
        prefetch_factor=PREFETCH,
    )
    for place, boxes in loader:
        yield [buffer[place] for buffer in shared.buffers], boxes


def report(data: Any, args: argparse.Namespace) -> None:
    keep_freed_memory()
    torch.set_num_threads(1)
    counts = (len(pixels[0]) for pixels, _ in batches(data, args.workload, args.workers))
    measure.report(counts, args.seconds)
