"""From the pipeline's arrays to tensors on a device."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree

from stoker import _core, _flow
from stoker._errors import ConfigError
from stoker._plan import Build
from stoker.torch._batch import Batch


def as_tensor(value: Any) -> Any:
    """What a function in `map` has added, and is no array of numbers, stays as it is."""
    if not isinstance(value, np.ndarray) or value.dtype.kind in "OSU":
        return value
    if value.dtype.kind == "V" and value.dtype.name == "bfloat16":
        return torch.from_numpy(value.view(np.int16)).view(torch.bfloat16)
    if min(value.strides, default=0) < 0:  # As after a flip. Tensors cannot run backwards.
        value = value.copy()
    return torch.from_numpy(value)


def as_batch(arrays: _flow.Batch, channels_last: bool) -> Batch:
    """Its tensors are the arrays' own memory."""
    if not isinstance(arrays, dict):
        raise ConfigError(
            f"a function in map must return a dictionary, not a {type(arrays).__name__}"
        )
    tensors = {name: as_tensor(array) for name, array in arrays.items()}
    for name in tensors if channels_last else ():
        if re.fullmatch(r"image|view_\d+", name):
            tensors[name] = tensors[name].permute(0, 3, 1, 2)
    if "image_shape" in tensors and "label" in tensors:  # The label stays second.
        tensors["image_shape"] = tensors.pop("image_shape")
    return Batch(tensors.values(), tensors)


def _each_tensor(function: Callable[[torch.Tensor], Any], batch: Any) -> Any:
    return _pytree.tree_map_only(torch.Tensor, function, batch)


def _as_array(tensor: torch.Tensor) -> Any:
    return (tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def _pinned(tensor: torch.Tensor) -> torch.Tensor:
    """NumPy copies on the calling thread. `pin_memory` would start a team of OpenMP threads, which
    take cores from the decoders, and `set_num_threads` reaches beyond the thread that calls it."""
    if tensor.is_pinned():
        return tensor
    try:
        source = _as_array(tensor)
    except (TypeError, RuntimeError):  # A function in `map` made a tensor that NumPy cannot view.
        return tensor.pin_memory()
    pinned = torch.empty_like(tensor, pin_memory=True)
    np.copyto(_as_array(pinned), source)
    return pinned


# PyTorch reuses a GPU's memory only on the stream that it was allocated on. A new stream for each
# loop would strand the batches of the loop before, so all the loaders of a GPU share one.
_upload_streams: dict[torch.device, torch.cuda.Stream] = {}


def _upload_stream(device: torch.device) -> torch.cuda.Stream:
    if device not in _upload_streams:
        _upload_streams.setdefault(
            device, torch.cuda.Stream(device)
        )  # Another thread may be first.
    return _upload_streams[device]


class Transfer:
    """Takes batches to a device: `begin` on a stage's thread, `end` on the loop's.

    After an interrupt, `end` gets the same batch again.
    """

    def __init__(self, device: torch.device) -> None:
        self._device = device

    def prepare(self, build: Build) -> None:
        """Has the pipeline write its batches where they are best sent from."""

    def begin(self, batch: Any) -> Any:
        return _each_tensor(lambda tensor: tensor.to(self._device), batch)

    def end(self, begun: Any) -> Any:
        return begun


def _supply_pinned(memory: _core.PythonMemory, device: torch.device) -> None:
    with torch.cuda.device(device):
        while (size := memory.wanted()) is not None:
            try:
                memory.supply(torch.empty(size, dtype=torch.uint8, pin_memory=True).numpy())
            except RuntimeError:  # The copy stage then meets the same error, in its place.
                memory.supply(None)


class _CudaTransfer(Transfer):
    def __init__(self, device: torch.device) -> None:
        super().__init__(device)
        self._side = _upload_stream(device)

    def prepare(self, build: Build) -> None:
        build.add_thread(
            "pinning", _supply_pinned, _core.use_python_memory(build.chain), self._device
        )

    def begin(self, batch: Any) -> Any:
        with torch.cuda.device(self._device), torch.cuda.stream(self._side):
            sent = _each_tensor(lambda x: _pinned(x).to(self._device, non_blocking=True), batch)
            copied = torch.cuda.Event(blocking=True)
            copied.record(self._side)
        copied.synchronize()  # The pipeline writes to the batch's memory again once it is dropped.
        return sent

    def end(self, begun: Any) -> Any:
        current = torch.cuda.current_stream(self._device)
        # Or the side stream could get this memory again while the model still reads it.
        _each_tensor(lambda tensor: tensor.record_stream(current), begun)
        return begun


def transfer_to(device: torch.device) -> Transfer:
    return _CudaTransfer(device) if device.type == "cuda" else Transfer(device)
