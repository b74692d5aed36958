"""Finds the parts of a PyTorch data set whose samples can be made natively."""

import bisect
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from stoker import _core
from stoker.torch._transforms import Translation, translate

_FOLDER = "torchvision.datasets.folder.DatasetFolder"
_MNIST = "torchvision.datasets.mnist.MNIST"
_CIFAR = "torchvision.datasets.cifar.CIFAR10"
_TENSORS = "torch.utils.data.dataset.TensorDataset"
_SUBSET = "torch.utils.data.dataset.Subset"
_CONCAT = "torch.utils.data.dataset.ConcatDataset"


def _origin(function: object) -> str:
    if hasattr(function, "__wrapped__"):  # It has only borrowed its name.
        return ""
    return f"{getattr(function, '__module__', '')}.{getattr(function, '__qualname__', '')}"


def _kind(dataset: Any) -> str:
    """The class whose code makes its items, or nothing if that is more than one."""
    owner = _origin(getattr(type(dataset), "__getitem__", None)).removesuffix(".__getitem__")
    batched = getattr(dataset, "__getitems__", None)
    return owner if not batched or _origin(batched) == f"{owner}.__getitems__" else ""


class Part:
    """A data set that is not made of others. This one runs its own `__getitem__`."""

    def __init__(self, dataset: Any, why: str = "") -> None:
        self.dataset = dataset
        self._why = why

    def sample(self, index: Any, seed: int) -> Any:
        return self.dataset[index]

    def describe(self, index: Any) -> str:
        """What a message can say of a record besides its number."""
        if _kind(self.dataset) == _FOLDER:
            return str(self.dataset.samples[index][0])
        return ""

    def lines(self) -> list[str]:
        return [f"Python  {type(self.dataset).__name__}: {self._why}"]


class Tensors(Part):
    def lines(self) -> list[str]:
        return [f"native  {type(self.dataset).__name__}"]


class Images(Part):
    """One of torchvision's, whose images are decoded natively and taken through a recipe."""

    def __init__(self, dataset: Any, pixels: NDArray[Any] | None, targets: Sequence[Any]) -> None:
        super().__init__(dataset)
        channels = 3 if pixels is None else pixels.shape[3]
        self.translation: Translation = translate(dataset.transform, channels)
        self.decoder = _core.Decoder(self.translation.recipe(), channels, pixels)
        self._has_files = pixels is None
        self._targets = targets

    def sources(self, indices: Sequence[int]) -> list[str | int]:
        if not self._has_files:
            return list(indices)
        samples = self.dataset.samples
        return [os.fsdecode(samples[index][0]) for index in indices]

    def targets(self, indices: Sequence[int]) -> list[Any]:
        if self._has_files:
            samples = self.dataset.samples
            return [samples[index][1] for index in indices]
        targets = self._targets
        return [targets[index] for index in indices]

    def sample(self, index: Any, seed: int) -> Any:
        pixels = self.decoder.decode(self.sources([index])[0], seed)
        if pixels is None:
            return self.dataset[index]
        image, (target,) = self.translation.finish(pixels), self.targets([index])
        change = self.dataset.target_transform
        return image, target if change is None else change(target)

    def lines(self) -> list[str]:
        target = ["Python  target_transform"] * (self.dataset.target_transform is not None)
        return [f"native  {type(self.dataset).__name__}", *self.translation.lines(), *target]


def _reads_with_pillow(dataset: Any) -> bool:
    loader = _origin(dataset.loader).removeprefix("torchvision.datasets.folder.")
    if loader == "default_loader":
        return bool(sys.modules["torchvision"].get_image_backend() == "PIL")
    return loader == "pil_loader"


def _is_plain(tensor: Any) -> bool:
    return (
        type(tensor) is torch.Tensor
        and tensor.layout == torch.strided
        and not (tensor.is_nested or tensor.is_quantized)
    )


def _part(dataset: Any) -> Part:
    kind = _kind(dataset)
    if kind == _TENSORS:
        if all(map(_is_plain, dataset.tensors)):
            return Tensors(dataset)
        return Part(dataset, "it holds something else than plain tensors")
    if kind == _FOLDER:
        if _reads_with_pillow(dataset):
            return Images(dataset, None, ())
        return Part(dataset, "it has a loader of its own")
    if kind not in (_MNIST, _CIFAR):
        return Part(dataset, "its items are made by code of its own")
    data = dataset.data
    if kind == _MNIST:
        if _is_plain(data) and data.dtype == torch.uint8 and data.ndim == 3 and data.is_cpu:
            targets = torch.as_tensor(dataset.targets).long().tolist()
            return Images(dataset, data.numpy()[..., None], targets)
    elif isinstance(data, np.ndarray) and data.dtype == np.uint8 and data.shape[3:] == (3,):
        return Images(dataset, data, dataset.targets)
    return Part(dataset, "its data has been replaced by another kind")


Located = tuple[list[int], list[int]]
"""The number of each record's part, and its index there."""


@dataclass(frozen=True)
class Tree:
    """A data set as its parts, which `Subset` and `ConcatDataset` choose from and join."""

    parts: list[Part]
    locate: Callable[[list[int]], Located]
    """Raises IndexError for what is not the number of a record, from 0."""
    fetches_batches: bool
    """Whether PyTorch would hand whole batches to a part's `__getitems__`."""

    @property
    def is_python(self) -> bool:
        return all(type(part) is Part for part in self.parts)

    def find(self, numbers: list[int] | None) -> Located | None:
        """None for unusual indices, which are left to the data set itself."""
        try:
            return None if numbers is None else self.locate(numbers)
        except (LookupError, TypeError, AttributeError, ValueError):
            return None

    def describe(self, index: Any) -> str:
        """Names a record, for a message."""
        try:
            (part,), (inner,) = self.locate([index])
            detail = self.parts[part].describe(inner)
        except (LookupError, TypeError):
            detail = ""
        return f"record {index}" + f" ({detail})" * bool(detail)


def _leaf(number: int, dataset: Any) -> Callable[[list[int]], Located]:
    def locate(indices: list[int]) -> Located:
        if min(indices) < 0 or max(indices) >= len(dataset):
            raise IndexError
        return [number] * len(indices), indices

    return locate


def _subset(chosen: Any, inner: Callable[[list[int]], Located]) -> Callable[[list[int]], Located]:
    if isinstance(chosen, torch.Tensor):
        chosen = chosen.cpu().numpy()
    if isinstance(chosen, np.ndarray):
        return lambda indices: inner(chosen[indices].tolist())
    return lambda indices: inner([chosen[index].__index__() for index in indices])


def _concat(
    ends: list[int], inner: list[Callable[[list[int]], Located]]
) -> Callable[[list[int]], Located]:
    def locate(indices: list[int]) -> Located:
        parts, places = [], []
        for index in indices:
            which = bisect.bisect_right(ends, index)
            (part,), (place,) = inner[which]([index - (ends[which - 1] if which else 0)])
            parts.append(part)
            places.append(place)
        if min(indices) < 0:
            raise IndexError
        return parts, places

    return locate


def _fetches_batches(dataset: Any) -> bool:
    if _kind(dataset) == _SUBSET:
        return _fetches_batches(dataset.dataset)
    return bool(getattr(dataset, "__getitems__", None))


def recognise(dataset: Any) -> Tree:
    """It copies no list of files, so that each loop can look at the data set as it then is."""
    parts: list[Part] = []

    def walk(node: Any) -> Callable[[list[int]], Located]:
        kind = _kind(node)
        if kind == _SUBSET:
            return _subset(node.indices, walk(node.dataset))
        if kind == _CONCAT:
            return _concat(node.cumulative_sizes, [walk(child) for child in node.datasets])
        parts.append(_part(node))
        return _leaf(len(parts) - 1, node)

    return Tree(parts, walk(dataset), _fetches_batches(dataset))
