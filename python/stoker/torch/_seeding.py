"""Seeds Python's, NumPy's and PyTorch's global generators for each sample."""

import contextlib
import ctypes
import functools
import random
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from stoker import _core

_WORDS = 624
_PYTHONS: random.Random = random.seed.__self__  # type: ignore[attr-defined]


def _state_at(address: int) -> NDArray[np.uint32]:
    return np.ctypeslib.as_array((ctypes.c_uint32 * (_WORDS + 1)).from_address(address))


def _pythons_state() -> NDArray[np.uint32] | None:
    """Its position and then its words, if they lie where CPython has always kept them."""
    start = object.__basicsize__
    if type(_PYTHONS).__basicsize__ < start + 4 * (_WORDS + 1):
        return None
    state = _state_at(id(_PYTHONS) + start)
    return state if np.roll(state, -1).tolist() == list(_PYTHONS.getstate()[1]) else None


class Seeder:
    """`random.seed` and `numpy.random.seed` take longer than a quick sample does. Both generators
    are Mersenne Twisters, so it fills their states with random words instead. NumPy's global
    functions are given a twister of its own for that."""

    def __init__(self) -> None:
        self._numpys = np.random.MT19937(0)
        self._state = _pythons_state()
        self._seed_torch = torch.default_generator.manual_seed
        self._seed_python: Any = random.seed
        if self._state is not None:
            self._seed_python = _core.Twister(self._state[1:], self._state[:1], 1).seed
        state = _state_at(self._numpys.ctypes.state_address)
        self._seed_numpy = _core.Twister(state[:_WORDS], state[_WORDS:], 2).seed

    def seed(self, seed: int) -> None:
        self._seed_torch(seed)
        # Each keeps the second of a pair of normal numbers for later, which must be dropped.
        if self._seed_python(seed):
            _PYTHONS.gauss_next = None  # type: ignore[attr-defined]
        if self._seed_numpy(seed):
            self._drop_numpys_spare()

    def start(self) -> None:
        """Comes before the first `seed`, and after anything else has used the generators."""
        _PYTHONS.gauss_next = None  # type: ignore[attr-defined]
        self._drop_numpys_spare()

    def _drop_numpys_spare(self) -> None:
        np.random.set_bit_generator(self._numpys)  # type: ignore[attr-defined]

    def _keep_python(self) -> Callable[[], object]:
        if (state := self._state) is None:
            return functools.partial(random.setstate, random.getstate())
        words, spare = state.copy(), _PYTHONS.gauss_next  # type: ignore[attr-defined]

        def restore() -> None:
            state[:], _PYTHONS.gauss_next = words, spare  # type: ignore[attr-defined]

        return restore

    @contextlib.contextmanager
    def borrowing(self) -> Iterator[None]:
        """Leaves the generators as it found them, so that the loop's own draws are not touched."""
        numpys = np.random.get_bit_generator()  # type: ignore[attr-defined]
        torchs, restore_python = torch.default_generator.get_state(), self._keep_python()
        numpys_state = np.random.get_state(legacy=False)
        try:
            yield
        finally:
            torch.default_generator.set_state(torchs)
            restore_python()
            np.random.set_bit_generator(numpys)  # type: ignore[attr-defined]
            if numpys_state["has_gauss"]:
                np.random.set_state(numpys_state)


def seed_worker(seed: int) -> None:
    """For what a worker does outside its samples, and for an IterableDataset."""
    random.seed(seed)
    torch.manual_seed(seed)
    np.random.seed(np.random.SeedSequence(seed).generate_state(4))
