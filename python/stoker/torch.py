"""A stand-in for PyTorch's DataLoader."""

import contextlib
import importlib
from collections.abc import Callable, Iterable
from typing import Any, Self, Unpack

import numpy as np
import torch

from stoker import _flow, _workers
from stoker._arguments import Paths
from stoker._errors import ConfigError
from stoker._loader import BaseLoader
from stoker._option_types import Options
from stoker._stages import Stage
from stoker._stream import OnSkip, Stream

__all__ = ["Batch", "Loader"]


class Batch(tuple[torch.Tensor, ...]):
    """A tuple of tensors that also knows their names: `images, labels = batch`, or
    `batch["image"]`."""

    fields: tuple[str, ...]

    def __new__(cls, tensors: Iterable[torch.Tensor], fields: Iterable[str] = ()) -> Self:
        batch = super().__new__(cls, tensors)
        batch.fields = tuple(fields)
        return batch

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key not in self.fields:
            raise KeyError(f"the batch has no field {key!r}, only {', '.join(self.fields)}")
        return super().__getitem__(self.fields.index(key))

    def __contains__(self, key: object) -> bool:
        return key in self.fields if isinstance(key, str) else super().__contains__(key)


# So that tree_map, and the libraries that stand on it, reach the tensors. It is not public.
with contextlib.suppress(ImportError, AttributeError):
    importlib.import_module("torch.utils._pytree").register_pytree_node(
        Batch, lambda batch: (list(batch), batch.fields), Batch
    )


def _as_tensor(value: Any) -> Any:
    """What a function in `map` has added, and is no array of numbers, stays as it is."""
    if not isinstance(value, np.ndarray) or value.dtype.kind in "OSU":
        return value
    if value.dtype.kind == "V" and value.dtype.name == "bfloat16":
        return torch.from_numpy(value.view(np.int16)).view(torch.bfloat16)
    if min(value.strides, default=0) < 0:  # As after a flip. Tensors cannot run backwards.
        value = value.copy()
    return torch.from_numpy(value)


def _as_tensors(arrays: _flow.Batch) -> dict[str, Any]:
    if not isinstance(arrays, dict):
        raise ConfigError(
            f"a function in map must return a dictionary, not a {type(arrays).__name__}"
        )
    return {name: _as_tensor(array) for name, array in arrays.items()}


def _moved(arrays: _flow.Batch, move: Callable[[torch.Tensor], torch.Tensor]) -> dict[str, Any]:
    fields = _as_tensors(arrays).items()
    return {name: move(x) if isinstance(x, torch.Tensor) else x for name, x in fields}


def _as_array(tensor: torch.Tensor) -> Any:
    return (tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def _pinned(tensor: torch.Tensor) -> torch.Tensor:
    """NumPy copies on the calling thread. `pin_memory` would start a team of OpenMP threads, which
    take cores from the decoders, and `set_num_threads` reaches beyond the thread that calls it."""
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


class _Transfer:
    """Takes batches to a device: `begin` on a stage's thread, `end` on the loop's.

    After an interrupt, `end` gets the same batch again.
    """

    def __init__(self, device: torch.device, channels_last: bool) -> None:
        self._device = device
        self._channels_last = channels_last

    def begin(self, arrays: _flow.Batch) -> Any:
        return _moved(arrays, lambda tensor: tensor.to(self._device))

    def end(self, tensors: Any) -> Batch:
        if self._channels_last and "image" in tensors:
            tensors = tensors | {"image": tensors["image"].permute(0, 3, 1, 2)}
        if "image_shape" in tensors and "label" in tensors:  # The label stays second.
            tensors = {name: tensors[name] for name in tensors if name != "image_shape"} | tensors
        return Batch(tensors.values(), tensors)

    def in_place(self, arrays: _flow.Batch) -> Batch:
        return self.end(_as_tensors(arrays))


class _CudaTransfer(_Transfer):
    def __init__(self, device: torch.device, channels_last: bool) -> None:
        super().__init__(device, channels_last)
        self._side = _upload_stream(device)

    def begin(self, arrays: _flow.Batch) -> Any:
        # PyTorch keeps a pinned buffer out of its pool until the copy from it is over.
        with torch.cuda.device(self._device), torch.cuda.stream(self._side):
            tensors = _moved(arrays, lambda x: _pinned(x).to(self._device, non_blocking=True))
            return tensors, self._side.record_event()

    def end(self, begun: Any) -> Batch:
        tensors, copied = begun
        current = torch.cuda.current_stream(self._device)
        current.wait_event(copied)
        for tensor in tensors.values():
            if isinstance(tensor, torch.Tensor):
                # Or the side stream could get this memory again while the model still reads it.
                tensor.record_stream(current)
        return super().end(tensors)


class _Records:
    """What training scripts ask of `loader.dataset`."""

    def __init__(self, loader: "Loader") -> None:
        self._loader = loader

    def __len__(self) -> int:
        return self._loader.num_records

    @property
    def classes(self) -> list[str]:
        if names := self._loader.class_names:
            return names
        raise AttributeError("this data does not name its classes, as folders and a labels.txt do")

    @property
    def class_to_idx(self) -> dict[str, int]:
        return {name: label for label, name in enumerate(self.classes)}


class _Sampler:
    """And of `loader.sampler`."""

    def __init__(self, loader: "Loader") -> None:
        self._loader = loader

    def __len__(self) -> int:
        """The records of one epoch, over the number of workers."""
        return -(-self._loader.num_records // self._loader.worker_replicas)

    def set_epoch(self, epoch: int) -> None:
        self._loader.set_epoch(epoch)


class Loader(BaseLoader[Batch]):
    """Batches of tensors on a device. One loop is one epoch, unless it has `num_epochs`.

        loader = stoker.torch.Loader("flowers/", batch_size=64, device="cuda")
        for epoch in range(90):
            for images, labels in loader:
                step(images, labels)

    The other options are those of `stoker.Loader`. It takes its own rank's share, so it needs no
    DistributedSampler. With `channels_last`, images are NCHW in that memory format.
    """

    _one_epoch_by_default = True

    def __init__(
        self,
        data: Paths | None = None,
        batch_size: int | None = None,
        *,
        device: torch.device | str | int | None = None,
        drop_last: bool | None = None,
        origins: bool = False,
        on_skip: OnSkip | None = None,
        **options: Unpack[Options],
    ) -> None:
        self.device = torch.device("cpu" if device is None else device)
        if self.device.type == "cuda":
            if not torch.cuda.is_available():
                raise ConfigError(f"the device is {device!r}, but PyTorch has no GPU to use")
            if self.device.index is None:  # Each thread has a current device of its own.
                self.device = torch.device("cuda", torch.cuda.current_device())
        if drop_last is not None:
            options["drop_remainder"] = drop_last
        super().__init__(data, batch_size, origins=origins, on_skip=on_skip, **options)

    @property
    def dataset(self) -> _Records:
        """It has a length, `classes` and `class_to_idx`, and no more."""
        return _Records(self)

    @property
    def sampler(self) -> _Sampler:
        """It has a length and `set_epoch`, and no more."""
        return _Sampler(self)

    @property
    def drop_last(self) -> bool:
        return self._facts["drop_remainder"]

    def __iter__(self) -> Stream[Batch]:
        kind = _CudaTransfer if self.device.type == "cuda" else _Transfer
        transfer = kind(self.device, self._facts["channels_last"])
        if self.device.type == "cpu":
            stream = self._start()
            stream._convert = transfer.in_place
        else:
            stream = self._start(Stage("map", transfer.begin, False, "device_copy"))
            stream._convert = transfer.end
        return stream

    def _known_worker(self) -> _workers.Worker | None:
        if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
            return None
        return _workers.Worker(torch.distributed.get_rank(), torch.distributed.get_world_size())
