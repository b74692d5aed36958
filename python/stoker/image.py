"""Recipes, which decode and preprocess images without Python, and the operations in them.

    Recipe(RandomResizedCrop(160), RandomFlip(), Standardize())

The order must be: geometry, torchvision's augmentation, operations on floats, RandomErasing.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from stoker import _core
from stoker._arguments import whole
from stoker._core import Recipe as Recipe
from stoker._errors import ConfigError

Size: TypeAlias = int | tuple[int, int]
"""A square's side, or height and width."""
Range: TypeAlias = tuple[float, float]
Filter: TypeAlias = Literal["antialiased", "tf1_bilinear", "bicubic", "nearest"]
Rounding: TypeAlias = Literal["down", "nearest"]


def named_recipe(name: str, *, image_size: int = 0, is_training: bool = True) -> Recipe:
    """One of the recipes below, by its name or a model's. The size 0 is the recipe's own."""
    return _core.named_recipe(name, whole("the size", image_size, most=2**16), is_training)


def imagenet_train(size: int = 224) -> Recipe:
    """torchvision's: random resized crop, flip, and ImageNet's means and deviations."""
    return named_recipe("imagenet", image_size=size)


def imagenet_eval(size: int = 224) -> Recipe:
    """Resizes the short side to size * 256 / 224, takes the centre, and normalises."""
    return named_recipe("imagenet", image_size=size, is_training=False)


def inception_train(size: int = 299) -> Recipe:
    """Slim's for Inception and MobileNet. Values run from -1 to 1."""
    return named_recipe("inception", image_size=size)


def inception_eval(size: int = 299) -> Recipe:
    return named_recipe("inception", image_size=size, is_training=False)


def vgg_train(size: int = 224) -> Recipe:
    """Slim's for VGG and its ResNets, which subtracts the means."""
    return named_recipe("vgg", image_size=size)


def vgg_eval(size: int = 224) -> Recipe:
    return named_recipe("vgg", image_size=size, is_training=False)


def cifarnet_train(size: int = 32) -> Recipe:
    """Slim's for CIFAR, which standardises each image."""
    return named_recipe("cifarnet", image_size=size)


def cifarnet_eval(size: int = 32) -> Recipe:
    return named_recipe("cifarnet", image_size=size, is_training=False)


def lenet(size: int = 28) -> Recipe:
    """Slim's for MNIST: crop or pad, and (x - 128) / 128."""
    return named_recipe("lenet", image_size=size)


def none() -> Recipe:
    """Decodes only: RGB, uint8, HWC."""
    return named_recipe("none")


class Operation:
    """The base of the operations below. It is not for deriving from."""


@dataclass(frozen=True)
class RandomResizedCrop(Operation):
    """torchvision's: a random box, resized."""

    size: Size
    area: Range = (0.08, 1)
    ratio: Range = (3 / 4, 4 / 3)
    filter: Filter = "antialiased"


@dataclass(frozen=True)
class DistortedBoxCrop(Operation):
    """TensorFlow's sample_distorted_bounding_box, with the whole image as the object."""

    area: Range = (0.05, 1)
    ratio: Range = (0.75, 1.33)
    min_covered: float = 0.1
    attempts: int = 100


@dataclass(frozen=True)
class CenterCrop(Operation):
    """The middle of the image. A smaller image is a DataError, or with `pads` gets black edges."""

    size: Size
    rounding: Rounding = "nearest"
    pads: bool = False


@dataclass(frozen=True)
class CentralFraction(Operation):
    """Keeps this share of each side."""

    fraction: float = 0.875


@dataclass(frozen=True)
class RandomCrop(Operation):
    """A box at a random place. A smaller image is a DataError."""

    size: Size


@dataclass(frozen=True)
class CropOrPad(Operation):
    """Centres the image on the size, cutting it or filling it with black."""

    size: Size


@dataclass(frozen=True)
class Pad(Operation):
    """Adds black pixels on every side."""

    pixels: int


@dataclass(frozen=True)
class Resize(Operation):
    """Stretches the image, whatever its aspect ratio."""

    size: Size
    filter: Filter = "antialiased"


@dataclass(frozen=True)
class ShrinkToFit(Operation):
    """Shrinks an image that does not fit into the size until it does, keeping its aspect ratio."""

    size: Size
    filter: Filter = "antialiased"


@dataclass(frozen=True)
class ResizeShortSide(Operation):
    """Scales the shorter side to `side`, or to a random length up to `max_side`."""

    side: int
    max_side: int = 0
    filter: Filter = "antialiased"
    rounding: Rounding = "down"


@dataclass(frozen=True)
class RandomFlip(Operation):
    """Swaps left and right."""

    probability: float = 0.5


@dataclass(frozen=True)
class ColorJitter(Operation):
    """torchvision's."""

    brightness: float = 0
    contrast: float = 0
    saturation: float = 0
    hue: float = 0


@dataclass(frozen=True)
class RandAugment(Operation):
    """torchvision's, with a magnitude from 0 to 30."""

    num_ops: int = 2
    magnitude: int = 9


@dataclass(frozen=True)
class TrivialAugmentWide(Operation):
    """torchvision's."""


@dataclass(frozen=True)
class RandomBrightness(Operation):
    """Adds one random number to every value."""

    max_delta: float = 32


@dataclass(frozen=True)
class RandomSaturation(Operation):
    """Multiplies the HSV saturation."""

    factor: Range = (0.5, 1.5)


@dataclass(frozen=True)
class RandomContrast(Operation):
    """Multiplies each value's distance from the mean of its channel."""

    factor: Range = (0.5, 1.5)


@dataclass(frozen=True)
class RandomHue(Operation):
    """Turns the HSV hue, where 1 is a full turn."""

    max_delta: float = 0.2


@dataclass(frozen=True)
class Clamp(Operation):
    """Limits the values."""

    low: float = 0
    high: float = 255


@dataclass(frozen=True)
class Grayscale(Operation):
    """Leaves one channel."""


@dataclass(frozen=True)
class Normalize(Operation):
    """(x - mean) / deviation for each of three channels, where x runs from 0 to 255."""

    mean: Sequence[float] = (0, 0, 0)
    deviation: Sequence[float] = (1, 1, 1)

    def __post_init__(self) -> None:
        if np.shape(self.mean) != (3,) or np.shape(self.deviation) != (3,):
            raise ConfigError("Normalize takes three means and three deviations, also for grey")
        if max(self.mean) <= 1 and max(self.deviation) < 1:
            warnings.warn(
                "these look like torchvision's numbers, for values from 0 to 1. Stoker's values "
                "run to 255, so multiply the means and the deviations by 255.",
                stacklevel=3,
            )


@dataclass(frozen=True)
class Standardize(Operation):
    """Gives each image the mean 0 and the deviation 1."""


@dataclass(frozen=True)
class RandomErasing(Operation):
    """torchvision's: sets a random box of the output to 0."""

    probability: float = 0.5
    area: Range = (0.02, 0.33)
    ratio: Range = (0.3, 3.3)
