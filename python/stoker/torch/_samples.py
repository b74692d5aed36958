"""Makes a batch sample by sample, in a worker or in the loop's own process."""

import array
import random
import zlib
from collections.abc import Callable, Iterator, MutableSequence, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import default_collate
from torch.utils.data._utils import collate, fetch

from stoker import _core
from stoker.torch._datasets import recognise
from stoker.torch._order import global_states
from stoker.torch._seeding import Seeder, seed_worker

Allocate = Callable[[Sequence[int], torch.dtype], torch.Tensor | None]
"""Gives a tensor in memory that needs no further copy, unless it is too small to be worth it."""

COLLATING = -1
"""In place of a row's number, where a job says how far it has come."""


class Task(NamedTuple):
    """One batch that is to be made."""

    seed: int
    """The loop's."""
    position: int
    """How many samples the loop has before it."""
    indices: Any

    def numbers(self) -> list[int] | None:
        """The indices, if all are whole numbers."""
        try:
            if getattr(self.indices[0], "ndim", 0) > 0:  # It may pass for a number.
                return None
            return array.array("q", self.indices).tolist()
        except (TypeError, OverflowError, LookupError):
            return None

    def seeds(self, numbers: list[int] | None, count: int) -> NDArray[np.uint64]:
        """One for each sample. They follow from the record too, so that ranks with one seed draw
        different numbers."""
        seeds = np.array(numbers or [0] * count, np.int64).view(np.uint64)
        _core.make_seeds(seeds, self.seed, self.position)
        seeds >>= 1  # A data set may put `torch.initial_seed()` into a tensor.
        return seeds


def _stacking_into(allocate: Allocate) -> Callable[[list[Any]], Any]:
    """In a worker, PyTorch's own collation would make new shared memory for each tensor."""

    def stack(tensors: Any, *, collate_fn_map: Any = None) -> Any:
        first = tensors[0]
        if first.layout != torch.strided or first.is_nested:
            return collate.collate_tensor_fn(tensors, collate_fn_map=collate_fn_map)
        is_plain = type(first) is torch.Tensor and first.is_cpu and first.is_contiguous()
        out = allocate((len(tensors), *first.shape), first.dtype) if is_plain else None
        if out is not None and any(x.dtype != out.dtype or x.requires_grad for x in tensors):
            out = None
        return torch.stack(tensors, out=out)

    kinds = {**collate.default_collate_fn_map, torch.Tensor: stack}
    return lambda samples: collate.collate(samples, collate_fn_map=kinds)


def collated(samples: Any, collate_fn: Callable[[Any], Any], allocate: Allocate | None) -> Any:
    if collate_fn is default_collate and allocate is not None:
        return _stacking_into(allocate)(samples)
    return collate_fn(samples)


@dataclass(frozen=True)
class Source:
    """What a DataLoader's batches are made of."""

    dataset: Any
    collate_fn: Callable[[Any], Any]
    is_batched: bool
    drop_last: bool
    needs_workers: bool
    """Whether a `worker_init_fn` may do something to how the samples are made."""


class Samples:
    """The job of a map-style data set."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.tree = recognise(source.dataset)
        self._is_python = self.tree.is_python
        self.seeder = Seeder()

    def __call__(
        self, task: Task, progress: MutableSequence[int], allocate: Allocate | None = None
    ) -> Any:
        """It notes the row that it is at in `progress[0]`."""
        source, seed = self.source, self.seeder.seed
        if not source.is_batched:
            task = task._replace(indices=[task.indices])
        numbers = task.numbers()
        seeds = task.seeds(numbers, max(len(task.indices), 1)).tolist()
        self.seeder.start()
        progress[0] = COLLATING
        if source.is_batched and self.tree.fetches_batches:
            seed(seeds[0])
            samples = source.dataset.__getitems__(task.indices)
        elif self._is_python or (located := self.tree.find(numbers)) is None:
            samples, dataset = [], source.dataset
            for row, index in enumerate(task.indices):
                progress[0] = row
                seed(seeds[row])
                samples.append(dataset[index])
        else:
            samples = []
            for row, (part, index) in enumerate(zip(*located, strict=True)):
                progress[0] = row
                seed(seeds[row])
                samples.append(self.tree.parts[part].sample(index, seeds[row]))
        progress[0] = COLLATING
        seed(seeds[0] ^ (2**63 - 1))
        return collated(samples if source.is_batched else samples[0], source.collate_fn, allocate)

    def describe(self, task: Task, row: int) -> str:
        """Names what it was making, for a message."""
        indices = list(task.indices) if self.source.is_batched else [task.indices]
        if row != COLLATING or len(indices) == 1:
            return self.tree.describe(indices[max(row, 0)])
        shown = ", ".join(map(str, indices[:8])) + ", …" * (len(indices) > 8)
        return f"the batch of the records {shown}"


def batches_of(source: Source, sizes: Iterator[Any], collate_fn: Any = None) -> Iterator[Any]:
    """The batches of an IterableDataset. An error leaves the iterator in use, as PyTorch's does."""
    collate_fn = collate_fn or source.collate_fn
    fetcher: Any = fetch._IterableDatasetFetcher
    return map(
        fetcher(source.dataset, source.is_batched, collate_fn, source.drop_last).fetch, sizes
    )


class Iteration(NamedTuple):
    """Asks a worker for the next batch of its copy of an IterableDataset."""

    loop: int
    open_loops: frozenset[int]
    size: int
    round: int
    """How many loops these workers have begun before."""


class Iterations:
    """The job of an IterableDataset. Persistent workers may serve several loops at once.

    Their later loops are seeded from their first state and the round, so a state can name them.
    """

    def __init__(self, source: Source) -> None:
        self._first_state = zlib.crc32(repr(global_states()).encode())
        self._source = source
        self._loops: dict[int, Iterator[Any]] = {}

    def __call__(self, task: Iteration, _: object, allocate: Allocate | None = None) -> Any:
        self._loops = {key: one for key, one in self._loops.items() if key in task.open_loops}
        if task.loop not in self._loops:
            if task.round > 0:
                seed_worker(task.round << 32 | self._first_state)
                torch.manual_seed(random.getrandbits(63))  # It heeds only a seed's low half.
            sizes = iter(lambda: [None] * task.size, None)
            self._loops[task.loop] = batches_of(self._source, sizes, lambda samples: samples)
        return collated(next(self._loops[task.loop]), self._source.collate_fn, allocate)
