"""Recipes, which decode and preprocess images without Python, and the operations in them.

```python
recipe = Recipe(RandomResizedCrop(160), RandomFlip(), Standardize())
pixels = recipe("rose.jpg", seed=3)
moved = Recipe(RandomRotation((-30, 30)))("street.jpg", boxes=[[10, 20, 90, 70]], classes=[4])
masks = Recipe(Resize(512, filter="nearest")).with_decoding(palette_indices=True)
```

Operations apply in the order given. Geometry and torchvision's augmentation, which works on whole
levels, come first in any order. Then come the operations on floats, from `RandomBrightness` to
`Standardize`, and last `RandomErasing`. Geometry may also follow `Grayscale`, and a flip may follow
any operation on floats. `RandomSaturation` and `RandomHue` come before `Normalize` and
`Standardize`. Any other order is a `ConfigError` when the recipe is made.

Values run from 0 to 255 until `Normalize` or `Standardize`. By default a recipe with an operation
on floats gives float32 in CHW order, and any other gives uint8 in HWC order.

The C++ headers `pipeline/image/operations.h`, `recipe.h` and `preprocessor.h` define each
operation, the image formats, and how closely the pixels match torchvision's and TensorFlow's.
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
from stoker._picture import draw_samples as draw_samples

Size: TypeAlias = int | tuple[int, int]
"""A square's side, or height and width."""
Range: TypeAlias = tuple[float, float]
Colour: TypeAlias = int | tuple[int, int, int]
"""A grey level, or red, green and blue, from 0 to 255. Masks are filled with 255."""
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
    """A box at a random place. A smaller image is a DataError, or with `pads` gets edges."""

    size: Size
    pads: bool = False
    fill: Colour = 0


@dataclass(frozen=True)
class CropOrPad(Operation):
    """Centres the image on the size, cutting it or filling it with black."""

    size: Size


@dataclass(frozen=True)
class Pad(Operation):
    """Adds pixels on every side."""

    pixels: int
    fill: Colour = 0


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
class RandomVerticalFlip(Operation):
    """Swaps top and bottom."""

    probability: float = 0.5


@dataclass(frozen=True)
class Letterbox(Operation):
    """Scales the image until it just fits, with its aspect ratio kept, and fills the rest."""

    size: Size
    fill: Colour = 114
    centred: bool = True
    filter: Filter = "antialiased"


@dataclass(frozen=True)
class PadToMultiple(Operation):
    """Adds rows at the bottom and columns at the right, until both sides are multiples."""

    multiple: int = 32
    fill: Colour = 0


@dataclass(frozen=True)
class RandomShortestSize(Operation):
    """torchvision's: the shorter side becomes one of `sides`, within `max_side` for the longer."""

    sides: Sequence[int]
    max_side: int = 0
    filter: Filter = "antialiased"


@dataclass(frozen=True)
class ScaleJitter(Operation):
    """torchvision's: scales by the factor that fits the image into the size, times a random one."""

    size: Size
    factor: Range = (0.1, 2)
    filter: Filter = "antialiased"


@dataclass(frozen=True)
class RandomZoomOut(Operation):
    """torchvision's: puts the image anywhere on a larger canvas."""

    fill: Colour = 0
    factor: Range = (1, 4)
    probability: float = 0.5


@dataclass(frozen=True)
class RandomIoUCrop(Operation):
    """torchvision's: a window that overlaps some box enough. It is for samples with boxes."""

    sides: Range = (0.3, 1)
    ratio: Range = (0.5, 2)
    thresholds: Sequence[float] = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)
    attempts: int = 40


@dataclass(frozen=True)
class RandomAffine(Operation):
    """torchvision's. Angles are in degrees, and shifts are shares of the sides."""

    degrees: Range = (0, 0)
    translate_x: float = 0
    translate_y: float = 0
    scale: Range = (1, 1)
    shear_x: Range = (0, 0)
    shear_y: Range = (0, 0)
    bilinear: bool = False
    fill: Colour = 0


@dataclass(frozen=True)
class RandomRotation(Operation):
    """torchvision's. With `expands`, the result is large enough for the whole image."""

    degrees: Range
    expands: bool = False
    bilinear: bool = False
    fill: Colour = 0


@dataclass(frozen=True)
class RandomPerspective(Operation):
    """torchvision's: moves each corner inwards."""

    distortion: float = 0.5
    probability: float = 0.5
    bilinear: bool = True
    fill: Colour = 0


@dataclass(frozen=True)
class Mosaic(Operation):
    """YOLO's: four images on a canvas of twice `side` each way. It must come first."""

    side: int = 640
    probability: float = 1
    fill: Colour = 114


@dataclass(frozen=True)
class DropSmallBoxes(Operation):
    """torchvision's SanitizeBoundingBoxes."""

    min_side: float = 1
    min_area: float = 1


@dataclass(frozen=True)
class RandomPhotometricDistort(Operation):
    """torchvision's."""

    brightness: Range = (0.875, 1.125)
    contrast: Range = (0.5, 1.5)
    saturation: Range = (0.5, 1.5)
    hue: Range = (-0.05, 0.05)
    probability: float = 0.5


@dataclass(frozen=True)
class GaussianBlur(Operation):
    """torchvision's, with one odd size for both axes."""

    kernel_size: int = 9
    sigma: Range = (0.1, 2)


@dataclass(frozen=True)
class RandomGrayscale(Operation):
    """Makes the channels equal, and keeps their number."""

    probability: float = 0.1


@dataclass(frozen=True)
class RandomSolarize(Operation):
    """Inverts the levels from `threshold` up."""

    threshold: float = 128
    probability: float = 0.5


@dataclass(frozen=True)
class RandomApply(Operation):
    """Applies all of its operations, or none. They are geometry, or work on whole levels."""

    operations: Sequence[Operation]
    probability: float = 0.5


@dataclass(frozen=True)
class RandomChoice(Operation):
    """Applies one of its operations. Without `weights` each is as likely."""

    operations: Sequence[Operation]
    weights: Sequence[float] = ()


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
