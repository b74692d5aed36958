"""A sampler's sequence, in a form that can be saved and drawn again.

A state holds no indices. It holds what the sampler started from: its epoch, its own state, and the
generators that it draws from. A resumed loop draws the same sequence, and skips what was delivered.
"""

import contextlib
import copy
import random
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import torch

States = dict[str, Any]


class _Generator(NamedTuple):
    get: Callable[[], Any]
    """Gives plain values, which `torch.load` accepts."""
    set: Callable[[Any], object]


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value.tolist() if isinstance(value, np.ndarray) else value


def _as_generator(value: Any) -> _Generator | None:
    if isinstance(value, torch.Generator):
        return _Generator(
            lambda: value.get_state().numpy().tobytes().hex(),
            lambda text: value.set_state(
                torch.frombuffer(bytearray.fromhex(text), dtype=torch.uint8)
            ),
        )
    if value is random or type(value) is random.Random:
        return _Generator(
            lambda: [list(x) if isinstance(x, tuple) else x for x in value.getstate()],
            lambda state: value.setstate((state[0], tuple(state[1]), state[2])),
        )
    if value is np.random or isinstance(value, np.random.RandomState):
        return _Generator(lambda: _plain(value.get_state(legacy=False)), value.set_state)
    if isinstance(value, np.random.Generator):
        bits = value.bit_generator
        return _Generator(lambda: _plain(bits.state), lambda state: setattr(bits, "state", state))
    return None


def _generators(named: dict[str, Any]) -> dict[str, _Generator]:
    return {name: one for name, value in named.items() if (one := _as_generator(value))}


_GLOBAL = _generators({"torch": torch.default_generator, "python": random, "numpy": np.random})


def global_states(names: Iterable[str] | None = None) -> States:
    return {name: _GLOBAL[name].get() for name in (_GLOBAL if names is None else names)}


def global_mark() -> int:
    """It shows whether a script has restored PyTorch's generator by itself."""
    return zlib.crc32(torch.get_rng_state().numpy().data)


@contextlib.contextmanager
def drawing_from(states: States) -> Iterator[None]:
    """The global generators have these states meanwhile, which move on in their place."""
    own = global_states(states)
    for name, state in states.items():
        _GLOBAL[name].set(state)
    try:
        yield
    finally:
        states.update(global_states(states))
        for name, state in own.items():
            _GLOBAL[name].set(state)


class Draws:
    """The elements of a sampler or an IterableDataset, which may draw from the global generators.

    The numbers that it gets follow from the generators' states at its start. If the loop draws from
    the same generator between two elements, the source goes on with a copy of its own.
    """

    def __init__(
        self,
        make: Callable[[], Iterator[Any]],
        borrowed: States,
        draws_at_once: bool,
        tries: int,
        note: Callable[[States], None],
    ) -> None:
        """It has the `borrowed` states in place of the true ones. `note` is told which others the
        first element has used, and what they were before."""
        self._make, self._note, self._tries = make, note, tries
        self._borrowed, self._draws_at_once = borrowed, draws_at_once
        self._source: Iterator[Any] | None = None
        self._left: States = {}

    def __iter__(self) -> Self:
        return self

    def _first(self) -> Any:
        before = global_states()
        try:
            with drawing_from(self._borrowed):
                for _ in range(self._tries):
                    self._source = self._make()
                    with contextlib.suppress(StopIteration):
                        return next(self._source)
            raise StopIteration
        finally:
            self._left = {key: now for key, now in global_states().items() if now != before[key]}
            self._note({name: before[name] for name in self._left})

    def __next__(self) -> Any:
        if self._source is None:
            return self._first()
        if self._draws_at_once or not (self._left or self._borrowed):
            return next(self._source)
        disturbed = {} if global_states(self._left) == self._left else self._left
        try:
            with drawing_from(self._borrowed), drawing_from(disturbed):
                return next(self._source)
        finally:
            self._left = disturbed or global_states(self._left)


class _Given(int):
    """An epoch that Stoker has set. A script's own `set_epoch` leaves a plain number."""


class Samplers:
    """A sampler and those that it wraps, or an IterableDataset."""

    def __init__(self, outermost: Any, generator: torch.Generator | None) -> None:
        self.loaders_generator = generator
        self._all = [outermost]
        for one in self._all:  # Lightning keeps a sampler that it divides in a data set.
            inner = [_attributes(one).get(name) for name in ("batch_sampler", "sampler")]
            inner.append(_attributes(_attributes(one).get("dataset")).get("_sampler"))
            self._all += [x for x in inner if x is not None and all(x is not y for y in self._all)]
        self._named = {"loader": generator} | {
            f"{depth}.{name}": value
            for depth, one in enumerate(self._all)
            for name, value in _attributes(one).items()
        }

    @property
    def divide_among_ranks(self) -> bool:
        names = ("num_replicas", "num_processes")
        return any(hasattr(one, name) for one in self._all for name in names)

    @property
    def draw_at_once(self) -> bool:
        """PyTorch's own samplers use no global generator after their first index."""
        own = ("torch.utils.data.sampler", "torch.utils.data.distributed")
        return all(type(one).__module__ in own for one in self._all)

    @property
    def have_states(self) -> bool:
        return bool(self._stateful())

    def first_seeds(self) -> list[int]:
        """Ranks that have the same were seeded alike."""
        own = [x for x in self._named.values() if isinstance(x, torch.Generator)]
        return [generator.initial_seed() for generator in (torch.default_generator, *own)]

    def _with_epochs(self) -> list[Any]:
        counts = [one for one in self._all if isinstance(getattr(one, "epoch", None), int)]
        return [one for one in counts if hasattr(one, "set_epoch")]

    def epochs(self) -> list[int]:
        return [int(one.epoch) for one in self._with_epochs()]

    def set_epochs(self, epochs: list[int]) -> None:
        for one, epoch in zip(self._with_epochs(), epochs, strict=False):
            one.set_epoch(epoch)

    def give_epoch(self, epoch: int) -> None:
        for one in self._with_epochs():
            one.set_epoch(_Given(epoch))

    def scripts_epoch(self) -> int | None:
        """The epoch that something else has set since `give_epoch`."""
        told = [one.epoch for one in self._with_epochs() if not isinstance(one.epoch, _Given)]
        return told[0] if told else None

    def _stateful(self) -> dict[str, Any]:
        return {
            str(depth): one
            for depth, one in enumerate(self._all)
            if hasattr(one, "state_dict") and hasattr(one, "load_state_dict")
            if not isinstance(one, torch.utils.data.IterableDataset)
        }

    def save(self) -> States:
        generators = {name: one.get() for name, one in _generators(self._named).items()}
        own = {name: copy.deepcopy(one.state_dict()) for name, one in self._stateful().items()}
        return generators | own

    def restore(self, saved: States) -> None:
        for name, generator in _generators(self._named).items():
            if name in saved:
                generator.set(saved[name])
        for name, one in self._stateful().items():
            if name in saved:
                one.load_state_dict(copy.deepcopy(saved[name]))

    @contextlib.contextmanager
    def seeded(self, seed: int) -> Iterator[None]:
        """Meanwhile what they draw follows from `seed` and from how they were made."""
        saved = {name: one.get() for name, one in _generators(self._named).items()}
        with drawing_from(global_states()):
            random.seed(seed)
            np.random.seed(divmod(seed, 2**32))
            torch.default_generator.manual_seed(seed)
            for value in self._named.values():
                if isinstance(value, torch.Generator):
                    value.manual_seed((value.initial_seed() + seed) % 2**64)
                elif type(value) is random.Random:
                    value.seed(value.getrandbits(64) + seed)
                elif isinstance(value, np.random.RandomState):
                    value.seed([value.randint(2**32), *divmod(seed, 2**32)])
                elif isinstance(value, np.random.Generator):
                    kind: Any = type(value.bit_generator)
                    value.bit_generator.state = kind([value.integers(2**63), seed]).state
            try:
                yield
            finally:
                self.restore(saved)


def _attributes(value: object) -> dict[str, Any]:
    return dict(getattr(value, "__dict__", {}))
