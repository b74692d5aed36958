"""A DataLoader's state: what its loops have delivered, and where the next one begins."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from stoker import _workers
from stoker._arguments import whole
from stoker._errors import ConfigError, StateMismatch
from stoker._frameworks import Reading
from stoker.torch._loop import Progress, mark_of
from stoker.torch._order import Draws, Samplers, States, drawing_from, global_mark, global_states

FORMAT = "stoker.torch.DataLoader"
VERSION = 1
_KEYS = ("shape", "rank", "first_seeds", "epochs", "samplers", "generators", "global_mark", "loop")


def check_format(state: object, keys: tuple[str, ...]) -> None:
    if not isinstance(state, Mapping) or state.get("format") != FORMAT:
        raise ConfigError(f"this is not a state that a {FORMAT} saved")
    if whole("the state's version", state.get("version")) > VERSION:
        raise ConfigError(f"a state of version {state['version']} needs a later Stoker")
    if missing := [key for key in keys if key not in state]:
        raise StateMismatch(
            f"the state has no {missing[0]!r}, so it is of another kind of data set"
        )


def _rank() -> int:
    return _workers.choose(None, None).task


@dataclass
class Beginning:
    """A loop between `iter` and its first batch."""

    samplers: Samplers
    progress: Progress
    seed: int = 0
    loaded: dict[str, Any] | None = None
    """The state that it goes on from."""
    mark: int | None = None
    """That of the last batch which the saved run delivered on this rank."""


class History:
    """A loop draws from the global generators exactly as PyTorch's does, and so has its order.

    After `load` they are not where the saved run had them, unless the script has seen to that. So
    the loader then borrows them, with states of its own, until the script seeds PyTorch again.
    """

    def __init__(self) -> None:
        self._loops: list[Progress] = []
        self._loaded: dict[str, Any] | None = None
        self._holds_epoch = False
        self._epochs_after_draw: list[int] | None = None
        self._borrowed: States = {}
        self._borrows_once = False
        self._seed_at_load = 0
        self._used: set[str] | None = None
        """The global generators that the loops draw from, once one has shown that."""

    def _last(self, wanted: Callable[[Progress], bool]) -> Progress | None:
        return max(filter(wanted, self._loops), key=lambda one: one.last_used, default=None)

    def _start(self, samplers: Samplers, shape: dict[str, Any]) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "version": VERSION,
            "shape": shape,
            "rank": _rank(),
            "first_seeds": samplers.first_seeds(),
            "epochs": samplers.epochs(),
            "samplers": samplers.save(),
        }

    def save(
        self,
        samplers: Callable[[], Samplers],
        shape: Callable[[], dict[str, Any]],
        reading: Reading,
    ) -> dict[str, Any]:
        loop = self._last(lambda one: one.counts or (one.is_open and one.handed > 0))
        if loop is None and self._loaded is not None:
            return dict(self._loaded)
        mark = {"global_mark": global_mark()}
        unused = 0 if loop is None else reading.unused_of(loop.handed)
        batches = 0 if loop is None else loop.batches - unused
        if loop is None or loop.has_ended or batches >= (reading.last_batch or math.inf):
            generators = global_states(self._used) | self._borrowing()
            return (
                self._start(samplers(), shape()) | {"generators": generators, "loop": None} | mark
            )
        last = None if loop.last is None or unused else mark_of(loop.last)
        done = {"batches": batches, "early": sorted(loop.early), "last": last}
        if (given := loop.replay.sum_without(unused)) is not None:
            done["given"] = given
        if reading.last_batch is not None and reading.last_batch < math.inf:
            done["until"] = int(reading.last_batch)
        return loop.start | {"loop": loop.start["loop"] | done} | mark

    def load(
        self, state: Mapping[str, Any], samplers: Samplers, shape: dict[str, Any], holds: bool
    ) -> None:
        """With `holds`, a position stays in force whatever epoch the sampler is given."""
        check_format(state, _KEYS)
        if state["loop"] is not None and state["shape"] != shape:
            raise StateMismatch(
                f"the state is from within a loop with {state['shape']}, but this has {shape}"
            )
        self._loaded, self._loops = dict(state), []
        self._holds_epoch, self._epochs_after_draw = holds, None
        self._seed_at_load = torch.initial_seed()
        samplers.set_epochs(state["epochs"])

    def _borrowing(self) -> States:
        return self._borrowed if torch.initial_seed() == self._seed_at_load else {}

    def _restore(self, state: dict[str, Any], samplers: Samplers) -> bool:
        """Returns whether the saved seed is this rank's. Ranks that were seeded apart, and that
        each draw for themselves, must not all draw what one of them did."""
        is_alike: bool = state["rank"] == _rank() or state["first_seeds"] == samplers.first_seeds()
        if samplers.epochs() == self._epochs_after_draw:  # A peek has moved a sampler's own count.
            samplers.set_epochs(state["epochs"])
        self._borrowed = {}
        if is_alike or samplers.divide_among_ranks:
            samplers.restore(state["samplers"])
            self._borrowed = dict(state["generators"])
        self._borrows_once = state["global_mark"] == global_mark()
        return is_alike

    def _new_seed(self, samplers: Samplers) -> int:
        self._borrowed = {} if self._borrows_once else self._borrowing()
        with drawing_from(self._borrowed):
            seed = torch.empty((), dtype=torch.int64, device="cpu")
            return int(seed.random_(generator=samplers.loaders_generator))

    def begin(self, loop: Beginning, draws_seed: bool) -> None:
        """For `iter`, which is where PyTorch draws a loop's seed."""
        counted = self._last(lambda one: one.counts)
        self._loops = [one for one in self._loops if one is counted or one.is_open]
        self._loops.append(loop.progress)
        if counted is not None:
            self._loaded = None
        state = loop.loaded = self._loaded
        is_alike = state is not None and self._restore(state, loop.samplers)
        if state is not None and state["loop"] is not None:
            own = state["loop"]["seed"] if is_alike else int(torch.randint(2**62, ()))
            loop.seed = whole("the state's seed", own)
        elif draws_seed:
            loop.seed = self._new_seed(loop.samplers)

    def settle(self, loop: Beginning, shape: dict[str, Any]) -> None:
        """For the first batch. A loaded position is dropped if the sampler is in another epoch."""
        state, progress = loop.loaded, loop.progress
        if state is not None and (position := state["loop"]) is not None:
            if self._holds_epoch:
                loop.samplers.set_epochs(state["epochs"])
            if state["epochs"] == loop.samplers.epochs():
                progress.batches = whole("the state's batches", position["batches"])
                progress.early = set(position["early"])
                progress.until = position.get("until", math.inf)
                loop.mark = position["last"] if state["rank"] == _rank() else None
                progress.saved_sum = position.get("given") if state["rank"] == _rank() else None
            else:
                loop.seed = self._new_seed(loop.samplers)
        generators = global_states({"torch", *(self._used or ())}) | self._borrowed
        progress.start = self._start(loop.samplers, shape)
        progress.start |= {"generators": generators, "loop": {"seed": loop.seed}}

    def watch(self, loop: Beginning, make: Callable[[], Iterator[Any]]) -> Iterator[Any]:
        """What `make` gives. Its first element shows which global generators it draws from."""
        samplers, generators = loop.samplers, loop.progress.start["generators"]

        def note(used: States) -> None:
            self._used = {"torch", *used, *self._borrowed, *(self._used or ())}
            self._epochs_after_draw = samplers.epochs()
            generators.update(used)

        # A sampler whose own state is from its last loop's end first finishes that loop.
        tries = 2 if loop.loaded is not None and samplers.have_states else 1
        return Draws(make, self._borrowed, samplers.draw_at_once, tries, note)
