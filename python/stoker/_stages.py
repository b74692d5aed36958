"""Runs users' functions and iterables, on threads of Python's own.

The pipeline's threads never enter the interpreter, and never wait for these once it is closed.
"""

import itertools
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np

from stoker import _core
from stoker._errors import add_note


@dataclass(frozen=True)
class Context:
    """What a function may know besides its element. No speed setting changes it."""

    seed: int
    """64 random bits, from the run's seed, the stage and the element."""
    epoch: int
    file: int
    record: int

    def random(self) -> np.random.Generator:
        """A new generator from `seed`."""
        return np.random.default_rng(self.seed)


def _not_an_end(error: BaseException) -> BaseException:
    if not isinstance(error, StopIteration):
        return error
    wrapped = RuntimeError("a function in the pipeline raised StopIteration")
    wrapped.__cause__ = error
    return wrapped


def located(
    error: BaseException, stage: str, value: object, context: Context | None
) -> BaseException:
    """Notes where an error was raised. Only an operator's flush has no context."""
    error = _not_an_end(error)
    place = value.location if isinstance(value, _core.Record) else None
    place = place or ("its flush" if context is None else f"record {context.record}")
    add_note(error, f"in Stoker's stage {stage!r}, at {place}")
    return error


class Served(Protocol):
    def work(self, job: _core.Job) -> None: ...


@dataclass(frozen=True)
class Stage:
    verb: Literal["map", "filter", "flat_map"]
    function: Callable[..., Any]
    with_context: bool
    name: str

    def work(self, job: _core.Job) -> None:
        for index in itertools.takewhile(job.wants, itertools.count()):
            value = None
            try:
                value = job.take(index)
                job.answer(index, self._outputs(value, job, index))
            except BaseException as error:  # Each reaches the consumer, SystemExit too.
                job.fail(index, located(error, self.name, value, Context(*job.context(index))))

    def _outputs(self, value: object, job: _core.Job, index: int) -> list[Any]:
        if self.with_context:
            result = self.function(value, Context(*job.context(index)))
        else:
            result = self.function(value)
        if self.verb == "map":
            return [result]
        if self.verb == "filter":
            return [value] if result else []
        return list(result)


def serve(channel: _core.Channel, reference: "weakref.ref[Served]") -> None:
    """The reference is weak, since the function may well refer to whatever owns the pipeline."""
    while (job := channel.next_job()) is not None:
        try:
            if (stage := reference()) is not None:
                stage.work(job)
        finally:
            stage = None
            job.finish()


def feed(inlet: _core.Inlet, values: Callable[[], Iterable[Any]]) -> None:
    try:
        for value in values():
            if not inlet.push(value):
                break
    except BaseException as error:
        inlet.fail(_not_an_end(error))
    else:
        inlet.close()
