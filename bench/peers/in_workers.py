"""Runs a loader on every core: in a DataLoader's worker processes, or on threads."""

import queue
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

# From a worker's number and the count of workers, to its batches of rows as NumPy arrays.
Batches = Callable[[int, int], Iterator[Any]]
# Each message between processes has a cost of its own, which is more than a batch's.
BATCHES_A_MESSAGE = 16


class Messages(IterableDataset):
    def __init__(self, batches: Batches) -> None:
        self.batches = batches

    def __iter__(self) -> Iterator[Any]:
        worker = get_worker_info()
        batches = self.batches(worker.id, worker.num_workers)
        while True:
            yield np.stack([next(batches) for _ in range(BATCHES_A_MESSAGE)])


def counts(batches: Batches, workers: int) -> Iterator[int]:
    """With no workers, the loader runs in this process."""
    if workers == 0:
        yield from map(len, batches(0, 1))
        return
    for message in DataLoader(Messages(batches), batch_size=None, num_workers=workers):
        yield from map(len, message)


def counts_on_threads(batches: Batches, workers: int) -> Iterator[int]:
    """For a loader that mostly runs without the GIL, which then need not copy its batches."""
    ready: queue.Queue[Any] = queue.Queue(2 * workers * BATCHES_A_MESSAGE)

    def produce(worker: int) -> None:
        try:
            for batch in batches(worker, workers):
                ready.put(batch)
        except Exception as error:
            ready.put(error)

    for worker in range(workers):
        threading.Thread(target=produce, args=(worker,), daemon=True).start()
    while not isinstance(batch := ready.get(), Exception):
        yield len(batch)
    raise batch
