"""One loop over a DataLoader: it draws tasks from the sampler, and hands their batches over."""

import collections
import contextlib
import itertools
import math
import os
import warnings
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Self

from stoker._errors import Error, StateMismatch
from stoker.torch._makers import InProcess, InWorkers, Order
from stoker.torch._replay import Replay
from stoker.torch._samples import Task

_turns = itertools.count(1)


@dataclass
class Progress:
    """What a loop has delivered. It outlives the loop, for the loader's state."""

    start: dict[str, Any] = field(default_factory=dict)
    """What the loop's order follows from."""
    batches: int = 0
    """All that come before this one are done with."""
    early: set[int] = field(default_factory=set)
    """So are these later ones, which `in_order=False` has let through."""
    last: Any = None
    """The indices of the last of `batches`."""
    replay: Replay = field(default_factory=Replay)
    """What an IterableDataset has given so far."""
    saved_sum: int | None = None
    """What `replay` came to in the saved run that this loop goes on from."""
    handed: int = 0
    most_peeked: int = 1
    until: float = math.inf
    """The number of batches after which a framework ends the loop."""
    last_used: int = 0
    is_open: bool = True
    has_ended: bool = False

    @property
    def counts(self) -> bool:
        """Otherwise it may be a peek."""
        return self.handed > self.most_peeked or self.has_ended or self.batches >= self.until

    def note(self, number: int, indices: Any) -> None:
        self.handed += 1
        self.last_used = next(_turns)
        if number == self.batches and not self.early:
            self.batches, self.last = number + 1, indices
            return
        self.early.add(number)
        self.last = None
        while self.batches in self.early:
            self.early.remove(self.batches)
            self.batches += 1


def mark_of(indices: Any) -> int | None:
    """It shows whether a sampler has drawn a batch again, where that is of whole numbers."""
    numbers = Task(0, 0, indices if hasattr(indices, "__len__") else [indices]).numbers()
    return (numbers and zlib.crc32(repr(numbers).encode())) or None


def orders_of(
    batches: Iterator[Any], seed: int, is_batched: bool, progress: Progress, mark: int | None
) -> Iterator[Order]:
    """The sampler's batches that are still to be delivered."""
    position, done, early = 0, progress.batches, set(progress.early)
    number = -1
    for number, indices in enumerate(batches):
        if is_batched and not hasattr(indices, "__len__"):
            indices = list(indices)
        if number == done - 1:
            progress.last = indices
            if mark not in (None, mark_of(indices)):
                raise StateMismatch(_OTHER_ORDER)
        if number >= done and number not in early:
            # A sampler may hand out one list again and again, and change it meanwhile.
            own = indices.copy() if type(indices) is list else indices
            yield Order(number, Task(seed, position, own))
        position += len(indices) if is_batched else 1
    if number < done - 1 and mark is not None:
        raise StateMismatch(_OTHER_ORDER)


_OTHER_ORDER = (
    "the sampler has not drawn the batches that it had when the state was saved. Use the same data "
    "set, batch size and number of ranks. A sampler of your own must draw from a generator that it "
    "holds, or have state_dict and load_state_dict."
)


class Loop:
    """The iterator of a DataLoader. It starts at its first batch, so a sampler's epoch that is set
    until then still counts.

    An error in one batch leaves it in use for the next. Dropping it stops its workers.
    """

    def __init__(
        self,
        progress: Progress,
        start: Callable[[], Iterator[Any]],
        length: Callable[[], int],
    ) -> None:
        self._progress = progress
        self._start = start
        self._length = length
        self._batches: Iterator[Any] | None = None
        self._owner = os.getpid()

    def __iter__(self) -> Self:
        return self

    def __len__(self) -> int:
        return self._length()

    def __next__(self) -> Any:
        progress = self._progress
        if not progress.is_open:
            raise StopIteration
        if self._batches is None:
            self._batches = self._start()
        try:
            return next(self._batches)
        except StopIteration:
            progress.has_ended, progress.last_used = True, next(_turns)
            self.close()
            raise

    def close(self) -> None:
        progress = self._progress
        progress.is_open = False
        batches, self._batches = self._batches, None
        is_sampled = type(batches) is Made  # An IterableDataset's length may be a guess.
        if is_sampled and progress.counts and not progress.has_ended:
            # `zip` leaves a loop after its last batch.
            with contextlib.suppress(TypeError, NotImplementedError):
                progress.has_ended = progress.batches >= self._length()
        if isinstance(batches, Made) and os.getpid() == self._owner:
            batches.maker.close()

    __del__ = close

    def __getstate__(self) -> None:
        raise NotImplementedError("a DataLoader's iterator cannot be pickled. Save its state_dict.")


class Made:
    """The batches that a maker makes of some orders."""

    def __init__(self, maker: InProcess, orders: Iterator[Order], progress: Progress) -> None:
        self.maker = maker
        self._orders = orders
        self._progress = progress
        self._given: collections.deque[Order] = collections.deque()
        self._error: Exception | None = None
        self._is_torn = False

    def __iter__(self) -> Self:
        return self

    def _give_one(self) -> bool:
        """The sampler's error is kept until the batches before it have been delivered."""
        try:
            order = next(self._orders, None)
            if order is None:
                return False
            self.maker.submit(order)
        except Exception as error:
            self._error, self._orders = error, iter(())
            return False
        self._given.append(order)
        return True

    def _take(self) -> Order:
        """An interrupt that comes while it waits loses nothing. One that comes while it draws or
        gives a task may have lost that, so the loop then refuses to go on."""
        if self._is_torn:
            raise Error(
                "this loop was interrupted while it gave out its tasks. To go on from its last "
                "batch, call load_state_dict(state_dict()) on the loader, and start a new loop."
            )
        maker, given = self.maker, self._given
        self._is_torn = True
        while (not given or maker.wants_more(given)) and self._give_one():
            pass
        self._is_torn = False
        if not given:
            try:
                raise self._error or StopIteration
            finally:
                self._error = None
        order = maker.wait(given)
        self._is_torn = True
        given.remove(order)
        while maker.wants_more(given) and self._give_one():
            pass
        return order

    def _finish(self, order: Order) -> Any:
        try:
            return self.maker.finish(order)
        except BaseException as error:
            if not (self.maker.works_ahead or isinstance(error, Exception)):
                self._given.appendleft(order)  # After Ctrl-C the batch is still due.
            self._is_torn = self.maker.works_ahead and not isinstance(error, Exception)
            raise

    def __next__(self) -> Any:
        order = self._take()
        try:
            batch = self._finish(order)
        except StopIteration as error:
            raise RuntimeError("the data set raised StopIteration for an index") from error
        except Exception:
            self._progress.note(order.number, order.task.indices)
            raise
        self._progress.note(order.number, order.task.indices)
        self._is_torn = False
        return batch


class Iterated(Made):
    """The batches of an IterableDataset's workers, which take turns until all have ended."""

    def __init__(
        self, maker: InWorkers, ask: Callable[[], Any], progress: Progress, length: int | None
    ) -> None:
        tasks = itertools.takewhile(lambda _: not maker.is_exhausted, itertools.repeat(None))
        super().__init__(maker, (Order(0, ask()) for _ in tasks), progress)
        self._to_skip = progress.batches
        self._length = length

    def __next__(self) -> Any:
        while True:
            try:
                order = self._take()
            except StopIteration:
                if self._to_skip > 0:
                    self._progress.replay.check(self._progress.saved_sum)
                raise
            try:
                batch = self._finish(order)
            except StopIteration:
                continue
            self._is_torn = False
            self._progress.replay.add(batch)
            if self._to_skip == 0:
                self._progress.note(self._progress.batches, None)
                self._check_length()
                return batch
            if self._to_skip == 1:
                self._progress.replay.check(self._progress.saved_sum)
            self._to_skip -= 1

    def _check_length(self) -> None:
        if self._length is not None and self._progress.batches > self._length:
            warnings.warn(
                f"the IterableDataset has the length {self._length}, but {self._progress.batches} "
                "samples have been fetched. For multiprocessing data-loading, this means that each "
                "worker gives all of them. Divide them by torch.utils.data.get_worker_info().",
                stacklevel=4,
            )


def counted(batches: Iterator[Any], progress: Progress) -> Iterator[Any]:
    """The batches that an IterableDataset in this process is still to deliver."""
    for batch in itertools.islice(batches, progress.batches):
        progress.replay.add(batch)
    progress.replay.check(progress.saved_sum)

    def note(batch: Any) -> Any:
        progress.replay.add(batch)
        progress.note(progress.batches, None)
        return batch

    return map(note, batches)
