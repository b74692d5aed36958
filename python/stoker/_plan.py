"""A pipeline as a list of steps, from which any number of runs can be built."""

import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from stoker import _core, _workers
from stoker._arguments import whole
from stoker._cursor import Place
from stoker._errors import ConfigError
from stoker._operator import Operator, OperatorStage, can_save
from stoker._stages import Stage, serve
from stoker._stream import OnSkip, Stream
from stoker._tokenizer import Encoder


class Build:
    """One run in the making."""

    chain: _core.Chain

    def __init__(self, trial: bool, place: Place) -> None:
        self.trial = trial
        self.place = place
        self.first_seed: int | None = None
        self.takes_a_share = False
        self._stages: list[object] = []
        self._threads: list[threading.Thread] = []

    def seed(self, given: int | None) -> int | None:
        """A stage's own seed, in this run's epoch."""
        if given is None:
            return None
        self.first_seed = given if self.first_seed is None else self.first_seed
        return self.place.seed(given)

    def worker(self, task: int | None, replicas: int | None) -> _workers.Worker:
        found = _workers.choose(task, replicas, for_now=self.trial)
        self.takes_a_share |= found.replicas > 1
        return _workers.Worker(
            whole("task", found.task), whole("worker_replicas", found.replicas, 1)
        )

    def add_thread(self, name: str, target: Callable[..., None], *arguments: object) -> None:
        thread = threading.Thread(target=target, args=arguments, name=f"stoker-{name}", daemon=True)
        self._threads.append(thread)

    def add_stage(self, stage: Stage, concurrency: int) -> None:
        channel = self.chain.call(stage.verb, concurrency, stage.name)
        self._stages.append(stage)
        for _ in range(concurrency):
            self.add_thread(stage.name, serve, channel, weakref.ref(stage))

    def tokenizer(self, encoder: Encoder | None) -> _core.Tokenizer | None:
        if encoder is None:
            return None
        native = encoder.native()
        self._stages.append(encoder)
        for _ in range(encoder.concurrency):
            self.add_thread("tokenize", serve, native.channel(), weakref.ref(encoder))
        return native

    def add_operator(self, make: Callable[[], Operator[Any, Any]], name: str) -> None:
        if self.trial:  # An operator may be costly to make, and a trial has no use for one.
            self.chain.through(True, name)
            return
        operator = make()
        if not isinstance(operator, Operator):
            raise ConfigError(f"through needs a stoker.Operator, and not {operator!r}")
        stage = OperatorStage(operator, name)
        self._stages.append(stage)
        self.add_thread(
            name, serve, self.chain.through(can_save(operator), name), weakref.ref(stage)
        )

    def start(self, state: str | None, on_skip: OnSkip | None) -> Stream[Any]:
        if state is not None and not (isinstance(state, str) and state and state.isascii()):
            raise ConfigError("the state is not one that Stoker saved")
        return Stream(self.chain, state or "", on_skip, self._stages, self._threads)


Step = Callable[[Build], None]


@dataclass(frozen=True)
class Plan:
    """Each step is tried at once, so a setting that cannot work raises where it was given."""

    source: Callable[[Build], _core.Chain]
    steps: tuple[Step, ...] = ()
    maps: tuple[Step, ...] = ()
    """The Python maps that follow the steps. A share can go before them, with the same result."""
    permutable: bool = False
    """Whether a shuffle would only permute the source, and so can go before the maps too."""
    is_endless: bool = False
    carry: Callable[[Place], Place] | None = None
    """See `Cursor`."""

    def build(self, place: Place) -> Build:
        return self._build(False, place)

    def takes_a_share(self) -> bool:
        """Whether it is one of several workers' parts."""
        return self._build(True, Place()).takes_a_share

    def add_to(self, build: Build) -> _core.Chain:
        """Makes its chain, whose threads start with those of `build`."""
        build.chain = self.source(build)
        for step in (*self.steps, *self.maps):
            step(build)
        return build.chain

    def then(self, step: Callable[[_core.Chain], None]) -> "Plan":
        return self.then_build(lambda build: step(build.chain))

    def then_build(self, step: Step) -> "Plan":
        steps = (*self.steps, *self.maps, step)
        return replace(self, steps=steps, maps=(), permutable=False)._tried()

    def before_maps(self, step: Step) -> "Plan":
        return replace(self, steps=(*self.steps, step))._tried()

    def then_call(self, stage: Stage, concurrency: int = 1) -> "Plan":
        if not callable(stage.function):
            raise ConfigError(f"{stage.verb} needs a function, and not {stage.function!r}")
        count = whole("concurrency", concurrency, 1, 4096)

        def step(build: Build) -> None:
            build.add_stage(stage, count)

        if stage.verb == "map":
            return replace(self, maps=(*self.maps, step))._tried()
        return self.then_build(step)

    def then_operator(self, make: Callable[[], Operator[Any, Any]], name: str) -> "Plan":
        if isinstance(make, Operator) or not callable(make):
            raise ConfigError(
                "each start needs an operator of its own, so through takes a function that makes "
                "one, such as the operator's class"
            )
        return self.then_build(lambda build: build.add_operator(make, name))

    def _tried(self) -> "Plan":
        self._build(True, Place())
        return self

    def _build(self, trial: bool, place: Place) -> Build:
        build = Build(trial, place)
        self.add_to(build)
        return build
