"""Shows whether an IterableDataset that is read again gives what it gave in the saved run."""

import collections
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch

from stoker._errors import StateMismatch

# Of a larger array this many values count, evenly spread, so that a mark costs microseconds.
_MOST_VALUES = 4096
# A framework that saves a state has used all but fewer than this many of the batches it took.
_MOST_UNUSED = 4096


def _leaves(batch: Any) -> Iterator[Any]:
    if isinstance(batch, torch.Tensor):
        if batch.is_cpu and batch.layout == torch.strided and not batch.is_nested:
            yield batch
    elif isinstance(batch, np.ndarray | np.generic | str | bytes | int | float):
        if not (values := np.asarray(batch)).dtype.hasobject:
            yield values
    elif isinstance(batch, Mapping | list | tuple):
        for item in batch.values() if isinstance(batch, Mapping) else batch:
            yield from _leaves(item)


def _names_records(leaf: Any) -> bool:
    if isinstance(leaf, torch.Tensor):
        return leaf.dtype in (torch.int64, torch.int32, torch.int16, torch.uint16, torch.uint32)
    return leaf.dtype.kind in "iuSU" and leaf.dtype != np.uint8


def _some_bytes(leaf: Any) -> bytes:
    if isinstance(leaf, torch.Tensor):
        leaf = (leaf.float() if leaf.is_floating_point() else leaf).numpy(force=True)
    return bytes(leaf.flat[:: (leaf.size // _MOST_VALUES) | 1].tobytes())


def _mark_of(batch: Any) -> int:
    """Labels, ids and text tell the records apart. Pixels and floats count only where it has none
    of those, since an augmentation may draw them afresh."""
    leaves = list(_leaves(batch))
    mark = 0
    for leaf in list(filter(_names_records, leaves)) or leaves:
        mark = zlib.crc32(_some_bytes(leaf), mark)
    return mark


class Replay:
    """The sum of the marks of a loop's batches. As a sum it is the same in any order of batches,
    which workers change under `in_order=False`."""

    def __init__(self) -> None:
        self._sums = collections.deque([0], maxlen=_MOST_UNUSED)

    def add(self, batch: Any) -> None:
        self._sums.append((self._sums[-1] + _mark_of(batch)) % 2**32)

    def sum_without(self, unused: int) -> int | None:
        """The sum as it was before the last `unused` batches. None if there was no batch then."""
        return self._sums[-1 - unused] if unused + 1 < len(self._sums) else None

    def check(self, saved: int | None) -> None:
        """For when the batches that a saved run delivered have been read again."""
        if saved not in (None, self._sums[-1]):
            raise StateMismatch(
                "the IterableDataset has not given the samples that it gave before the state was "
                "saved, so going on would lose and repeat some. Use the same data and num_workers, "
                "and let it draw from a seeded generator."
            )
