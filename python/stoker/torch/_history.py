"""A DataLoader's state: what its loops have delivered, and where the next one begins."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

from stoker import _workers
from stoker._arguments import whole
from stoker._errors import ConfigError, StateMismatch
from stoker._lightning import Reading
from stoker.torch._loop import Progress, drawn_from, mark_of
from stoker.torch._order import Samplers, States, drawing_from, global_mark, global_states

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


class History:
    """A loop draws from the global generators exactly as PyTorch's does, and so has its order.

    After `load` they are not where the saved run had them, unless the script has seen to that. So
    the loader then borrows them, with states of its own, until the script seeds PyTorch again.
    """

    def __init__(self) -> None:
        self._loops: list[Progress] = []
        self._loaded: dict[str, Any] | None = None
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
        batches = 0 if loop is None else max(loop.batches - reading.unused, 0)
        if loop is None or loop.has_ended or batches >= (reading.last_batch or math.inf):
            generators = global_states(self._used) | self._borrowing()
            return (
                self._start(samplers(), shape()) | {"generators": generators, "loop": None} | mark
            )
        last = None if loop.last is None or reading.unused else mark_of(loop.last)
        done = {"batches": batches, "early": sorted(loop.early), "last": last}
        return loop.start | {"loop": loop.start["loop"] | done} | mark

    def load(self, state: Mapping[str, Any], samplers: Samplers, shape: dict[str, Any]) -> None:
        check_format(state, _KEYS)
        if state["loop"] is not None and state["shape"] != shape:
            raise StateMismatch(
                f"the state is from within a loop with {state['shape']}, but this has {shape}"
            )
        self._loaded, self._loops = dict(state), []
        self._seed_at_load = torch.initial_seed()
        samplers.set_epochs(state["epochs"])

    def _borrowing(self) -> States:
        return self._borrowed if torch.initial_seed() == self._seed_at_load else {}

    def _restore(self, state: dict[str, Any], samplers: Samplers) -> bool:
        """Returns whether the saved seed is this rank's. Ranks that were seeded apart, and that
        each draw for themselves, must not all draw what one of them did."""
        is_alike: bool = state["rank"] == _rank() or state["first_seeds"] == samplers.first_seeds()
        self._borrowed = {}
        if is_alike or samplers.divide_among_ranks:
            samplers.restore(state["samplers"])
            self._borrowed = dict(state["generators"])
        self._borrows_once = state["global_mark"] == global_mark()
        return is_alike

    def begin(
        self, samplers: Samplers, generator: torch.Generator | None, draws_seed: bool
    ) -> "Beginning":
        """For `iter`, which is where PyTorch draws a loop's seed."""
        counted = self._last(lambda one: one.counts)
        self._loops = [one for one in self._loops if one is counted or one.is_open]
        if counted is not None:
            self._loaded = None
        state = self._loaded
        is_alike = state is not None and self._restore(state, samplers)
        resumed = state if state is not None and state["loop"] is not None else None
        if resumed is None:
            self._borrowed = {} if self._borrows_once else self._borrowing()
        self._loops.append(progress := Progress())

        def draw_seed() -> int:
            with drawing_from(self._borrowed):
                return int(
                    torch.empty((), dtype=torch.int64, device="cpu").random_(generator=generator)
                )

        seed = 0
        if resumed is not None:
            own = int(torch.randint(2**62, ())) if not is_alike else resumed["loop"]["seed"]
            seed = whole("the state's seed", own)
        elif draws_seed:
            seed = draw_seed()
        return Beginning(self, samplers, progress, resumed, seed, draw_seed)


class Beginning:
    """A loop between `iter` and its first batch."""

    def __init__(
        self,
        history: History,
        samplers: Samplers,
        progress: Progress,
        resumed: dict[str, Any] | None,
        seed: int,
        draw_seed: Callable[[], int],
    ) -> None:
        self._history, self._samplers, self._draw_seed = history, samplers, draw_seed
        self._resumed = resumed
        self.progress, self.seed = progress, seed
        self.mark: int | None = None
        """That of the last batch which the saved run delivered on this rank."""

    def settle(self, shape: dict[str, Any]) -> None:
        """For the first batch. A loaded position is dropped if the sampler is in another epoch."""
        history, progress, resumed = self._history, self.progress, self._resumed
        if resumed is not None and resumed["epochs"] != self._samplers.epochs():
            history._borrowed = {} if history._borrows_once else history._borrowing()
            resumed, self.seed = None, self._draw_seed()
        if resumed is not None:
            progress.batches = whole("the state's batches", resumed["loop"]["batches"])
            progress.early = set(resumed["loop"]["early"])
            self.mark = resumed["loop"]["last"] if resumed["rank"] == _rank() else None
        generators = global_states({"torch", *(history._used or ())}) | history._borrowed
        progress.start = history._start(self._samplers, shape)
        progress.start |= {"generators": generators, "loop": {"seed": self.seed}}

    def watch(self, make: Callable[[], Iterator[Any]]) -> Iterator[Any]:
        """What `make` gives. Its first element shows which global generators it draws from."""
        history = self._history
        before = global_states()
        with drawing_from(history._borrowed):
            source = make()
        source = drawn_from(source, history._borrowed)

        def first(_: object) -> Any:
            try:
                return next(source)
            finally:
                used = [name for name, state in global_states().items() if state != before[name]]
                history._used = {"torch", *used, *history._borrowed, *(history._used or ())}
                self.progress.start["generators"].update({name: before[name] for name in used})

        return itertools.chain(map(first, [None]), source)
