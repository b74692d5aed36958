"""A flow as a DataLoader's data set."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch.utils.data._utils.pin_memory import pin_memory

from stoker._arguments import whole
from stoker._cursor import Place
from stoker._errors import ConfigError
from stoker._flow import Batch, Flow, Rows
from stoker._frameworks import Reading
from stoker.torch._history import FORMAT, VERSION, check_format

_NUMBERS = ("epoch", "origin", "mixed_before")


def _apart(rows: Batch) -> list[Batch]:
    return [dict(zip(rows, row, strict=True)) for row in zip(*rows.values(), strict=True)]


class FlowDataset(torch.utils.data.IterableDataset[Any]):
    """It keeps the epoch and the position, so they last when a framework makes the loader anew, and
    are apart from those of the flow's other loaders."""

    def __init__(self, flow: Flow[Any], shuffles: bool, generator: torch.Generator | None) -> None:
        self._given = flow
        self._told: list[int] = []
        self._cannot_peek = False
        seed = None if generator is None else generator.initial_seed()
        self._own = flow.shuffle(seed=seed) if shuffles else Flow(flow._plan)

    @property
    def flow(self) -> Flow[Any]:
        """It follows the `set_epoch` of the one that was given."""
        if (told := self._given._cursor.told) is not self._told:
            self._told = told
            for epoch in told:
                self._own.set_epoch(epoch)
        return self._own

    def refuse_a_share(self) -> None:
        if self._own._plan.takes_a_share():
            raise ConfigError(
                "accelerate divides the batches among the ranks itself, and this flow has only one "
                "rank's share. Use batch in place of batch_share, and leave shard_files out."
            )

    def __iter__(self) -> Iterator[Any]:
        return iter(self.flow)

    def set_epoch(self, epoch: int) -> None:
        """For accelerate, which does not count a loop that was left early."""
        self.flow._cursor.skip_to(epoch)

    def batches(
        self,
        size: int | None,
        drop_last: bool,
        collate_fn: Callable[[Any], Any],
        pins: bool,
        read_ahead: int,
    ) -> Iterator[Any]:
        if self._cannot_peek:
            read_ahead, self._cannot_peek = -1, False
        lists = self.flow
        if size is not None and isinstance(self._given, Rows):
            lists = Rows(lists._plan).batch(size, drop_remainder=drop_last).map(_apart)
        elif size is not None:
            lists = lists.batch(size, drop_remainder=drop_last, collate=list)
        batches = map(collate_fn, self.flow._loop(lists._plan, read_ahead))
        return map(pin_memory, batches) if pins else batches

    def save(self, reading: Reading) -> dict[str, Any]:
        state = {"format": FORMAT, "version": VERSION}
        try:
            place = self.flow._cursor.saved(reading)
        except ConfigError as error:  # Frameworks ask every loader, whether or not they resume.
            place, state["problem"] = Place(), str(error)
        return state | {name: getattr(place, name) for name in (*_NUMBERS, "position", "batches")}

    def load(self, state: Mapping[str, Any], cannot_peek: bool) -> None:
        """With `cannot_peek` the next loop counts, though it may have only one batch left."""
        check_format(state, (*_NUMBERS, "position", "batches"))
        if "problem" in state:
            warnings.warn(f"the flow starts afresh, since {state['problem']}", stacklevel=3)
        epoch, origin, before = (whole(f"the state's {name}", state[name]) for name in _NUMBERS)
        batches = whole("the state's batches", state["batches"])
        self.flow._cursor.move_to(Place(epoch, origin, state["position"], before, batches=batches))
        self._cannot_peek = cannot_peek
