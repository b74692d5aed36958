"""Keeps a DataLoader Stoker's when accelerate prepares it.

accelerate does not wrap a loader. It makes PyTorch's own from the loader's attributes, by the name
`DataLoader` in one of its modules, and has no way to ask for another class. So when it first looks
at a loader of Stoker's, that name is given to a stand-in, which makes PyTorch's class for all but
the loaders that came from Stoker's.
"""

import sys
from typing import Any

import torch

from stoker import _workers


class _Marked(float):
    """A `timeout` that says which class its loader had. accelerate passes it on untouched."""

    kind: type


class _Either(type):
    def __call__(cls, *arguments: Any, **options: Any) -> Any:
        kind = getattr(options.get("timeout"), "kind", torch.utils.data.DataLoader)
        return kind(*arguments, **options)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, torch.utils.data.DataLoader)


def keep_class(loader: Any, kind: type) -> None:
    module = sys.modules.get("accelerate.data_loader")
    if module is None:
        return
    if getattr(module, "DataLoader", None) is torch.utils.data.DataLoader:
        module.DataLoader = _Either("DataLoader", (), {})  # type: ignore[attr-defined]
    loader.timeout = _Marked(loader.timeout)
    loader.timeout.kind = kind


def read_ahead(loader: Any) -> int:
    """How many more batches a prepared loader takes for a peek. It reads one step ahead, and where
    the data set is iterable one rank reads for all."""
    if not isinstance(loader.timeout, _Marked):
        return 0
    is_iterable = isinstance(loader.dataset, torch.utils.data.IterableDataset)
    return 2 * (_workers.choose(None, None).replicas if is_iterable else 1) - 1


def without_skipping(batch_sampler: Any) -> tuple[Any, int]:
    """Takes off what `skip_first_batches` has put around it, and returns how many that skips. A
    sample's random numbers follow from its place in the whole epoch."""
    skipped = 0
    while type(batch_sampler).__name__ == "SkipBatchSampler" and (
        type(batch_sampler).__module__ == "accelerate.data_loader"
    ):
        skipped += batch_sampler.skip_batches
        batch_sampler = batch_sampler.batch_sampler
    return batch_sampler, skipped
