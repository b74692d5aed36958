"""The consuming end of a running pipeline."""

import atexit
import json
import logging
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar

from stoker import _core
from stoker._errors import DataError, describe

T = TypeVar("T", covariant=True)
OnSkip = Callable[[DataError], object]

_MOST_SKIPS_LOGGED = 20
_streams: "weakref.WeakSet[Stream[Any]]" = weakref.WeakSet()
_workers: "weakref.WeakSet[threading.Thread]" = weakref.WeakSet()


class _Skips:
    def __init__(self, on_skip: OnSkip | None) -> None:
        self._on_skip = on_skip
        self._count = 0

    def add(self, error: DataError) -> None:
        self._count += 1
        if self._on_skip is not None:
            self._on_skip(error)
        elif self._count <= _MOST_SKIPS_LOGGED:
            more = " Further ones are only counted." * (self._count == _MOST_SKIPS_LOGGED)
            logging.getLogger("stoker").warning("Skipped %s%s", describe(error), more)


class Stream(Generic[T]):
    """An iterator over a running pipeline, from `Flow.start`. Any thread may use it.

    The pipeline stops at the end of the data, at an error, at `close`, or when the stream is
    dropped. An error is raised at its place in the order, and again by every later call. What was
    delivered stays valid for as long as it is referenced.

    Waiting releases the GIL. Ctrl-C raises `KeyboardInterrupt` within 50 ms and loses no element,
    so the stream can go on or be saved. It also ends the search for the data, while a loader is
    being made.
    """

    def __init__(
        self,
        chain: _core.Chain,
        state: str,
        on_skip: OnSkip | None,
        stages: list[object],
        threads: list[threading.Thread],
    ) -> None:
        self._skips = _Skips(on_skip)
        self._stages = stages
        self._convert: Callable[[Any], T] | None = None
        self._error: BaseException | None = None
        self._label = ""
        self._renewal: Callable[[], Stream[T] | None] | None = None
        report = weakref.WeakMethod(self._skips.add)
        self._running = chain.start(state, lambda error: (method := report()) and method(error))
        _streams.add(self)
        try:
            for thread in threads:
                thread.start()
                _workers.add(thread)
        except BaseException:
            self.close()
            raise

    def __iter__(self) -> Self:
        return self

    def next(self, timeout: float | None = None) -> T:
        """The next element. A TimeoutError after `timeout` seconds, or Ctrl-C, loses nothing."""
        if self._error is not None:
            raise self._error
        taken: list[T] = []
        try:
            if self._renewal is not None:
                self._renew()
            self._running.next(taken, timeout)
            return taken[0] if self._convert is None else self._convert(taken[0])
        except BaseException as error:
            if taken:
                # A second interrupt can be raised after any call, so none may come before this one.
                self._running.put_back(taken[0])
                taken.clear()
            elif self._running.failed:
                self._error = error
            del self  # Or a traceback that is kept, as in a notebook, would keep the pipeline.
            raise

    __next__ = next

    def save(self) -> str:
        """The position after the last element that was delivered, for `start(state=…)`."""
        return self._label + self._running.save(0)

    def statistics(self) -> dict[str, Any]:
        """The totals so far, with busy and waiting time for each of the `stages`."""
        return dict(json.loads(self._running.statistics()))

    def close(self) -> None:
        """Stops the pipeline, without waiting for a Python function that it is in."""
        self._running.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        if hasattr(self, "_running"):
            self.close()

    def _renew(self) -> None:
        """A loop starts its pipeline at once, but has the epoch that is set at its first batch."""
        renewal, self._renewal = self._renewal, None
        if renewal is not None and self._running.is_open and (fresh := renewal()) is not None:
            fresh._renewal = None
            self.__dict__, fresh.__dict__ = fresh.__dict__, self.__dict__
            fresh.close()


@atexit.register
def _close_all() -> None:
    """A thread that is inside a framework's native code as the interpreter ends can abort it."""
    for stream in list(_streams):
        stream.close()
    deadline = time.monotonic() + 1
    for thread in list(_workers):
        thread.join(max(deadline - time.monotonic(), 0))
