"""Which epoch a loader or a flow is in, and where in it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from stoker import _core
from stoker._frameworks import Reading

# Epoch e runs under the seed plus e times this, so that no two small seeds share an epoch. Saved
# states depend on it.
_SEED_STEP = 0xD1342543DE82EF95


@dataclass(frozen=True)
class Place:
    """Where a loop begins, or how far it has come.

    Most loops are a run of their own. A mixture, and a worker's own files, have no epochs that
    would fit a loop, so all their loops are stretches of one run.
    """

    epoch: int = 0
    origin: int = 0
    """The epoch in which the run began, and whose seed it has."""
    position: str | None = None
    """The pipeline's state, or None at the run's start."""
    mixed_before: int = 0
    """How many records a mixture had given when the loop began."""
    rows: int | None = 0
    """How many the run has given this worker, if that is known."""
    task: int | None = None
    """The worker whose position it is, where each has its own."""
    batches: int = 0
    """How many the loop has given, for a framework that counts them."""

    @staticmethod
    def start_of(epoch: int) -> "Place":
        return Place(epoch, epoch)

    def seed(self, given: int) -> int:
        return (given + self.origin * _SEED_STEP) % 2**64


def unchanged(place: Place) -> Place:
    """The `carry` of an endless run."""
    return place


def with_longer_mix(place: Place) -> Place:
    """The `carry` of a mixture that has a length, which each loop adds to what has been given."""
    return replace(place, mixed_before=_core.delivered_by_mix(place.position or ""))


@dataclass(frozen=True)
class _Loop:
    start: Place
    running: _core.Running
    batch_rows: int
    read_ahead: int

    @property
    def counts(self) -> bool:
        return self.running.handed > 1 + self.read_ahead or self.running.ended

    def place(self, unused: int = 0) -> Place:
        running, start = self.running, self.start
        used = running.handed - unused
        rows = None if start.rows is None else start.rows + used * self.batch_rows
        return replace(
            start, position=running.save(unused), rows=rows, batches=start.batches + used
        )


class Cursor:
    """A loop counts as an epoch once it has given two batches, or has ended. Until then it may be a
    peek, which leaves no trace when it is dropped.

    `carry` is set where a loop goes on from the one before. It turns the place where that stopped
    into the place where this begins.
    """

    def __init__(self, place: Place | None = None, is_set: bool = False) -> None:
        self.carry: Callable[[Place], Place] | None = None
        self.latest: _core.Running | None = None
        self.moves = 0
        """How often the user has chosen another place."""
        self.told: list[int] = []
        """The epoch that the latest `set_epoch` was given, in a list that each call makes anew."""
        self._place = place or Place()
        self._is_set = is_set
        self._holds = False
        self._epoch_start: Place | None = None
        self._loops: list[_Loop] = []

    def _last(self, wanted: Callable[[_Loop], bool]) -> _Loop | None:
        return max(filter(wanted, self._loops), key=lambda one: one.running.last_used, default=None)

    def _after(self, epoch: int, stop: Callable[[], Place]) -> Place:
        if self.carry is None or (place := stop()).position is None:
            return Place.start_of(epoch)
        return replace(self.carry(place), epoch=epoch, batches=0)

    def next_place(self) -> Place:
        loop = self._last(lambda one: one.counts)
        if loop is None:
            return self._place
        if self._is_set:
            return self._epoch_start or Place.start_of(loop.start.epoch)
        return self._after(loop.start.epoch + 1, loop.place)

    def begin(
        self, place: Place, running: _core.Running, batch_rows: int = 1, read_ahead: int = 0
    ) -> None:
        counted = self._last(lambda one: one.counts)
        self._loops = [one for one in self._loops if one is counted or one.running.is_open]
        self._loops.append(_Loop(place, running, batch_rows, read_ahead))
        self.latest = running

    def move_to(self, place: Place, holds: bool = False) -> None:
        """With `holds`, the next `set_epoch` leaves it there."""
        self._holds = holds
        self._place, self._epoch_start, self._loops = place, None, []
        self.moves += 1

    def set_epoch(self, epoch: int) -> None:
        loop = self._last(lambda one: one.counts)
        now = self._place if loop is None else loop.start
        if epoch != now.epoch and not self._holds:
            stop = (lambda: now) if loop is None else loop.place
            start = self._after(epoch, stop) if epoch > now.epoch else Place.start_of(epoch)
            self.move_to(start)
            self._epoch_start = start
        self._is_set, self._holds, self.told = True, False, [epoch]

    def skip_to(self, epoch: int) -> None:
        """Moves on to that epoch if it lies ahead, and lets the loops go on from there."""
        if epoch > self.next_place().epoch:
            is_set = self._is_set
            self.set_epoch(epoch)
            self._is_set = is_set

    def saved(self, reading: Reading, length: float = math.inf) -> Place:
        """A loop that was left after all its `length` batches, as by `zip`, is over."""
        loop = self._last(
            lambda one: one.counts or (one.running.is_open and one.running.handed > 0)
        )
        if loop is None:
            return self._place
        if not loop.running.ended:
            place = loop.place(reading.unused_of(loop.running.handed))
            if place.batches < (
                reading.last_batch or (math.inf if loop.running.is_open else length)
            ):
                return place
        following = self._after(loop.start.epoch + 1, loop.place)
        stays = self._is_set and following.position is None and reading == Reading()
        return Place.start_of(loop.start.epoch) if stays else following

    def __reduce__(self) -> tuple[Any, ...]:
        return Cursor, (self.saved(Reading()), self._is_set)
