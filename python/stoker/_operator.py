"""A stage of the user's that keeps state from one element to the next."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, Generic, TypeVar

from stoker import _core
from stoker._errors import ConfigError, StateMismatch
from stoker._stages import Context, located

In = TypeVar("In", contravariant=True)
Out = TypeVar("Out", covariant=True)


class Operator(ABC, Generic[In, Out]):
    """The base of a stage that keeps state, such as one that packs tokens. See `Flow.through`.

    ```python
    class Pack(stoker.Operator):
        def __init__(self, size):
            self.size, self.row = size, []

        def process(self, tokens):
            self.row += tokens
            if len(self.row) >= self.size:
                yield from self.flush()

        def flush(self):
            row, self.row = self.row, []
            return [row] if row else []

        def save(self):
            return None if self.row else ""

        def restore(self, saved):
            pass


    rows = stoker.from_values([[1, 2], [3], [4, 5, 6]]).through(lambda: Pack(3))
    ```

    It sees the elements in order, on one thread. What it gives must follow from its input alone. A
    saved state holds no elements, only the string that `save` gave. Without `save` and `restore`,
    the pipeline runs but refuses to save.
    """

    @abstractmethod
    def process(self, value: In, /) -> Iterable[Out]:
        """Returns or yields any number of elements for one."""

    def flush(self) -> Iterable[Out]:
        """Gives up what is held back, after each epoch. After a mix it comes only at the end."""
        return ()

    def save(self) -> str | None:
        """The counters from which `restore` could go on here, or None while elements are held back.

        It is asked after every call. A restored pipeline replays its input from the last answer,
        and drops the outputs that were delivered before.
        """
        return None

    def restore(self, saved: str, /) -> None:
        """Takes what `save` returned, before any element."""
        raise NotImplementedError(f"{type(self).__name__} defines no restore")


def can_save(operator: Operator[Any, Any]) -> bool:
    saves = type(operator).save is not Operator.save
    if saves != (type(operator).restore is not Operator.restore):
        raise ConfigError(
            f"{type(operator).__name__} must define both save and restore, or neither"
        )
    return saves


class OperatorStage:
    """Calls one run's operator."""

    def __init__(self, operator: Operator[Any, Any], name: str) -> None:
        self._operator = operator
        self._name = name
        self._started = False

    def work(self, job: _core.Job) -> None:
        for index in itertools.takewhile(job.wants, itertools.count()):
            value = None
            try:
                self._start(job)
                value = job.take(index)
                made = self._operator.flush() if job.flushes() else self._operator.process(value)
                job.answer(index, list(made))
                job.note_state(index, self._saved())
            except BaseException as error:  # Each reaches the consumer, SystemExit too.
                context = None if job.flushes() else Context(*job.context(index))
                job.fail(index, located(error, self._name, value, context))

    def _start(self, job: _core.Job) -> None:
        if not self._started and (saved := job.restored()) is not None:
            try:
                self._operator.restore(saved)
            except Exception as error:  # As a DataError, it would be skipped.
                raise StateMismatch(f"the operator cannot restore its state: {error}") from error
        self._started = True

    def _saved(self) -> str | None:
        saved: object = self._operator.save()
        if saved is None or isinstance(saved, str):
            return saved
        raise TypeError(f"save must return a str or None, and not {type(saved).__name__}")
