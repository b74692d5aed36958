"""A flow as a DataLoader's data set."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch.utils.data._utils.pin_memory import pin_memory

from stoker._arguments import whole
from stoker._cursor import Place
from stoker._errors import ConfigError
from stoker._flow import Flow
from stoker._stream import Stream
from stoker.torch._history import FORMAT, VERSION, check_format

_NUMBERS = ("epoch", "origin", "mixed_before")


class FlowDataset(torch.utils.data.IterableDataset[Any]):
    """It keeps the epoch and the position, so they last when a framework makes the loader anew."""

    def __init__(self, flow: Flow[Any]) -> None:
        self.flow = flow

    def __iter__(self) -> Iterator[Any]:
        return iter(self.flow)

    def set_epoch(self, epoch: int) -> None:
        self.flow.set_epoch(epoch)

    def batches(
        self, size: int | None, drop_last: bool, collate_fn: Callable[[Any], Any], pins: bool
    ) -> Stream[Any]:
        flow = self.flow
        whole_flow = (
            flow if size is None else flow.batch(size, drop_remainder=drop_last, collate=list)
        )
        stream = flow._loop(whole_flow._plan)
        stream._convert = (lambda x: pin_memory(collate_fn(x))) if pins else collate_fn
        return stream

    def save(self, unused: int) -> dict[str, Any]:
        try:
            place = self.flow._cursor.saved(unused)
        except ConfigError:  # Frameworks ask every loader, and a live source has no position.
            place = Place()
        numbers = {name: getattr(place, name) for name in _NUMBERS}
        return {"format": FORMAT, "version": VERSION, "position": place.position} | numbers

    def load(self, state: Mapping[str, Any]) -> None:
        check_format(state, ("position", *_NUMBERS))
        epoch, origin, before = (whole(f"the state's {name}", state[name]) for name in _NUMBERS)
        self.flow._cursor.move_to(Place(epoch, origin, state["position"], before))
