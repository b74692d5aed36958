"""Shows whether an IterableDataset that is read again begins as it did when a state was saved."""

import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch

from stoker._errors import StateMismatch


def _values(batch: Any) -> Iterator[np.ndarray[Any, Any]]:
    if isinstance(batch, torch.Tensor):
        if batch.layout == torch.strided and not (batch.is_nested or batch.is_meta):
            yield (batch.double() if batch.is_floating_point() else batch).numpy(force=True)
    elif isinstance(batch, np.ndarray | np.generic | str | bytes | int | float):
        if not (values := np.asarray(batch)).dtype.hasobject:
            yield values
    elif isinstance(batch, Mapping | list | tuple):
        for item in batch.values() if isinstance(batch, Mapping) else batch:
            yield from _values(item)


def checked_mark(batch: Any, saved: int | None) -> int:
    """Labels, ids and text tell the records apart. Pixels and floats count only where it has none
    of those, since an augmentation may draw them afresh."""
    values = list(_values(batch))
    naming = [one for one in values if one.dtype.kind in "iuSU" and one.dtype != np.uint8]
    mark = 0
    for one in naming or values:
        mark = zlib.crc32(one.tobytes(), mark)
    if saved not in (None, mark):
        raise StateMismatch(
            "the IterableDataset does not begin as it did when the state was saved, so going on "
            "would lose and repeat samples. Use the same data and num_workers, and let it draw "
            "from a seeded generator."
        )
    return mark
