"""Shared memory that takes one task to a worker, and its result back."""

import io
import math
import os
import pickle
import weakref
from collections.abc import Sequence
from multiprocessing.reduction import ForkingPickler
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from stoker import _core

_ALIGNMENT = 64
_HEADER = 64
_SMALL = 8 << 10
"""An array below this many bytes is copied out, so that to keep a batch's labels keeps no slot."""
_LONGEST_MESSAGE = 32 << 10

Span = tuple[int, int]


class Parcel(NamedTuple):
    """A pickled value, small enough for a socket. Its arrays are in a slot."""

    pickled: bytes | Span
    arrays: list[Span]
    end: int


def _tensor(buffer: Any, dtype: torch.dtype, shape: Any, strides: Any) -> torch.Tensor:
    return torch.frombuffer(buffer, dtype=dtype).as_strided(shape, strides)


def _empty(shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
    return torch.empty(shape, dtype=dtype, device="cpu")


class _Pickler(ForkingPickler):
    """Gives plain tensors as buffers, as NumPy does its arrays. PyTorch shares the others."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is not torch.Tensor or not value.is_cpu or value.layout != torch.strided:
            return NotImplemented
        if value.requires_grad or value.is_quantized or value.is_nested or value.__dict__:
            return NotImplemented
        if value.numel() == 0:
            return _empty, (tuple(value.shape), value.dtype)
        dense = value.resolve_conj().resolve_neg()
        dense = dense if dense.is_contiguous() else dense.clone()
        flat = dense.as_strided((dense.numel(),), (1,)).view(torch.uint8).numpy()
        return _tensor, (pickle.PickleBuffer(flat), dense.dtype, tuple(dense.shape), dense.stride())


class Slot:
    """One end of a file in memory, which grows as needed and is used again and again. New pages
    cost far more than a copy does, and a file like this is not limited by the size of /dev/shm.

    Invariant: from a task's message until its answer only the worker touches it, and otherwise only
    the loop's process. That sends no task while an array of the last result is alive.
    """

    def __init__(self, descriptor: int | None = None) -> None:
        self.descriptor = _core.memory_file() if descriptor is None else descriptor
        weakref.finalize(self, os.close, self.descriptor)
        self._mappings = [torch.empty(0, dtype=torch.uint8)]
        self._end = _HEADER
        self._lease: weakref.ref[NDArray[np.uint8]] | None = None
        self._map(_HEADER)
        self.progress: Any = memoryview(self._mappings[-1][:8].numpy()).cast("q")
        """Where the worker notes the row that it is at."""

    @property
    def is_lent(self) -> bool:
        return self._lease is not None and self._lease() is not None

    def _map(self, size: int) -> torch.Tensor:
        if size > len(self._mappings[-1]):
            whole = os.fstat(self.descriptor).st_size
            if whole < size:
                whole = max(2 * size, 1 << 16)  # Pages that are never written cost nothing.
                os.ftruncate(self.descriptor, whole)
            # Unlike Python's mmap this holds no descriptor, so any number of batches can be kept.
            path = f"/proc/self/fd/{self.descriptor}"
            self._mappings.append(
                torch.from_file(path, True, whole, dtype=torch.uint8, device="cpu")
            )
        return self._mappings[-1]

    def _reserve(self, size: int) -> Span:
        start = -(-self._end // _ALIGNMENT) * _ALIGNMENT
        self._end = start + size
        self._map(self._end)
        return start, self._end

    def allocate(self, shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor | None:
        size = math.prod(shape) * dtype.itemsize
        if size < _SMALL:
            return None
        start, end = self._reserve(size)
        return self._mappings[-1][start:end].view(dtype).view(shape)

    def _store(self, data: memoryview) -> Span:
        source = np.frombuffer(data, np.uint8)
        for mapping in self._mappings:
            start = source.ctypes.data - mapping.data_ptr()
            if 0 <= start <= len(mapping) - len(source):
                return start, start + len(source)
        start, end = self._reserve(len(source))
        self._mappings[-1].numpy()[start:end] = source
        return start, end

    def clear(self) -> None:
        self._end = _HEADER
        del self._mappings[:-1]

    def pack(self, value: object) -> Parcel:
        arrays: list[Span] = []

        def stays_in_band(buffer: pickle.PickleBuffer) -> bool:
            if (data := buffer.raw()).nbytes >= _SMALL:
                arrays.append(self._store(data))
            return data.nbytes < _SMALL

        file = io.BytesIO()
        _Pickler(file, 5, True, stays_in_band).dump(value)
        if file.tell() + 32 * len(arrays) <= _LONGEST_MESSAGE:
            return Parcel(file.getvalue(), arrays, self._end)
        both = self._store(memoryview(pickle.dumps((file.getvalue(), arrays))))
        return Parcel(both, [], self._end)

    def unpack(self, parcel: Parcel) -> Any:
        """The value's arrays are this slot's own memory. What is stored next goes after them."""
        self._end = parcel.end
        pickled, arrays = parcel.pickled, parcel.arrays
        if isinstance(pickled, bytes) and not arrays:
            return pickle.loads(pickled)
        lease = self._map(parcel.end).numpy()
        self._lease = weakref.ref(lease)
        if not isinstance(pickled, bytes):
            pickled, arrays = pickle.loads(lease[slice(*pickled)].data)
        return pickle.loads(pickled, buffers=[lease[slice(*span)] for span in arrays])
