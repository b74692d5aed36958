"""Translates torchvision's transforms, v1 and v2, into a recipe, as far as they mean the same."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import torch
from numpy.typing import NDArray

from stoker import _core, image
from stoker._errors import ConfigError

_LEVELS = 255


class _UntranslatableError(Exception):
    """Its text says why, and perhaps what would help."""


@dataclass(frozen=True)
class Translation:
    """A transform as native operations, and the steps that follow them in Python."""

    channels: int
    operations: tuple[image.Operation, ...] = ()
    form: Literal["pil", "uint8", "float"] = "pil"
    """What torchvision would have made so far: Pillow's image, or a tensor."""
    is_scaled: bool = False
    """Whether the operations have divided by 255 yet, which they do as late as they can."""
    is_tv_image: bool = False
    has_targets: bool = False
    native: tuple[tuple[str, str], ...] = ()
    """The name of each translated step, and how its result differs."""
    rest: tuple[Callable[[Any], Any], ...] = ()
    obstacle: str = ""
    """Why the first step of the rest is not native."""

    def then(self, *operations: image.Operation) -> "Translation":
        return replace(self, operations=(*self.operations, *operations))

    def scaled(self) -> "Translation":
        if self.form != "float" or self.is_scaled:
            return self
        return replace(self.then(image.Normalize((0,) * 3, (_LEVELS,) * 3)), is_scaled=True)

    def recipe(self) -> image.Recipe:
        recipe = image.Recipe(*self.scaled().operations).keeping_grey()
        return recipe.with_layout("channels_last" if self.form == "pil" else "channels_first")

    def finish(self, pixels: NDArray[Any]) -> Any:
        """Takes the recipe's result through the rest."""
        sample: Any
        if self.form == "pil":
            import PIL.Image

            sample = PIL.Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        else:
            sample = torch.from_numpy(pixels)
        if self.is_tv_image:
            from torchvision import tv_tensors

            sample = tv_tensors.Image(sample)
        for step in self.rest:
            sample = step(sample)
        return sample

    def lines(self) -> list[str]:
        """For `explain`."""
        lines = [f"native  {name}" + f" ({note})" * bool(note) for name, note in self.native]
        why = [f": {self.obstacle}"] + [": it follows a step in Python"] * len(self.rest)
        return lines + [f"Python  {_name(step)}{why[i]}" for i, step in enumerate(self.rest)]


def _name(step: Any) -> str:
    return str(getattr(step, "__qualname__", type(step).__name__))


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise _UntranslatableError(otherwise)


def _is_black(fill: Any) -> bool:
    return fill is None or fill == 0 or (isinstance(fill, Sequence) and all(x == 0 for x in fill))


def _size(size: Any) -> tuple[int, int]:
    sides = [size] if isinstance(size, int) else list(size)
    return sides[0], sides[-1]


def _interpolation(step: Any) -> Any:
    """v2 keeps Pillow's numbers as they were given."""
    mode = getattr(step.interpolation, "value", step.interpolation)
    return {0: "nearest", 2: "bilinear", 3: "bicubic"}.get(mode, mode)


def _filter(step: Any, so_far: Translation) -> image.Filter:
    mode = _interpolation(step)
    if mode in ("nearest", "nearest-exact"):
        _require(so_far.form == "pil", "on a tensor, nearest takes other pixels than Pillow does")
        return "nearest"
    _require(mode in ("bilinear", "bicubic"), f"its interpolation, {mode}, has no native form")
    _require(so_far.form == "pil" or step.antialias, "on a tensor it needs antialias=True")
    # Only v2's way with bytes clamps between the two axes, as Pillow does.
    clamps = so_far.form == "pil" or (so_far.form == "uint8" and ".v2." in type(step).__module__)
    _require(clamps or mode == "bilinear", "put it before the change to a tensor")
    return "antialiased" if mode == "bilinear" else "bicubic"


def _random_resized_crop(step: Any, so_far: Translation) -> Translation:
    ranges = (tuple(step.scale), tuple(step.ratio))
    return so_far.then(image.RandomResizedCrop(_size(step.size), *ranges, _filter(step, so_far)))


def _resize(step: Any, so_far: Translation) -> Translation:
    _require(step.max_size is None, "max_size has no native form")
    if isinstance(step.size, int) or len(step.size) == 1:
        return so_far.then(image.ResizeShortSide(_size(step.size)[0], filter=_filter(step, so_far)))
    return so_far.then(image.Resize(_size(step.size), _filter(step, so_far)))


def _fill(step: Any, so_far: Translation) -> tuple[int, int, int]:
    """v2 may have a fill for each type. A mask's is always 255."""
    fill = step.fill
    if isinstance(fill, dict):
        own = [value for kind, value in fill.items() if getattr(kind, "__name__", "") == "Image"]
        fill = own[0] if own else fill.get("others")
    given = list(fill) if isinstance(fill, Sequence) else [fill or 0]
    _require(len(given) in (1, 3), "its fill does not suit the channels")
    levels = [value * (_LEVELS if so_far.form == "float" else 1) for value in given]
    _require(all(x == round(x) for x in levels), "only a fill of whole levels has a native form")
    red, green, blue = [round(level) for level in levels] * (3 // len(levels))
    return red, green, blue


def _pad(step: Any, so_far: Translation) -> Translation:
    sides = set(step.padding) if isinstance(step.padding, Sequence) else {step.padding}
    is_plain = len(sides) == 1 and step.padding_mode == "constant"
    _require(is_plain, "only constant padding, the same on all sides, has a native form")
    return so_far.then(image.Pad(sides.pop(), _fill(step, so_far)))


def _random_crop(step: Any, so_far: Translation) -> Translation:
    pads = step.pad_if_needed
    _require(not pads or step.padding_mode == "constant", "only constant padding has a native form")
    crop = image.RandomCrop(_size(step.size), pads, _fill(step, so_far) if pads else 0)
    return (_pad(step, so_far) if step.padding else so_far).then(crop)


def _is_bilinear(step: Any) -> bool:
    mode = _interpolation(step)
    _require(mode in ("nearest", "bilinear"), f"its interpolation, {mode}, has no native form")
    _require(getattr(step, "center", None) is None, "center has no native form")
    return bool(mode == "bilinear")


def _affine(step: Any, so_far: Translation) -> Translation:
    shear = [*(step.shear or ()), 0, 0, 0, 0]
    translate_x, translate_y = step.translate or (0, 0)
    return so_far.then(
        image.RandomAffine(
            tuple(step.degrees),
            translate_x,
            translate_y,
            tuple(step.scale or (1, 1)),
            (shear[0], shear[1]),
            (shear[2], shear[3]),
            _is_bilinear(step),
            _fill(step, so_far),
        )
    )


def _rotation(step: Any, so_far: Translation) -> Translation:
    bilinear, fill = _is_bilinear(step), _fill(step, so_far)
    return so_far.then(image.RandomRotation(tuple(step.degrees), step.expand, bilinear, fill))


def _perspective(step: Any, so_far: Translation) -> Translation:
    bilinear, fill = _is_bilinear(step), _fill(step, so_far)
    return so_far.then(image.RandomPerspective(step.distortion_scale, step.p, bilinear, fill))


def _iou_crop(step: Any, so_far: Translation) -> Translation:
    sides, ratio = (step.min_scale, step.max_scale), (step.min_aspect_ratio, step.max_aspect_ratio)
    return so_far.then(image.RandomIoUCrop(sides, ratio, tuple(step.options), step.trials))


def _on_levels(so_far: Translation, operation: image.Operation) -> Translation:
    _require(so_far.form != "float", "put it before the change to floats")
    return so_far.then(operation)


def _distort(step: Any, so_far: Translation) -> Translation:
    ranges = (
        tuple(getattr(step, name)) for name in ("brightness", "contrast", "saturation", "hue")
    )
    brightness, contrast, saturation, hue = ranges
    operation = image.RandomPhotometricDistort(brightness, contrast, saturation, hue, step.p)
    return _on_levels(so_far, operation)


def _blur(step: Any, so_far: Translation) -> Translation:
    _require(len(set(step.kernel_size)) == 1, "only a square kernel has a native form")
    return _on_levels(so_far, image.GaussianBlur(step.kernel_size[0], tuple(step.sigma)))


def _within(transform: Any, so_far: Translation) -> tuple[image.Operation, ...]:
    """The operations of a transform that may or may not be applied."""
    inner = replace(so_far, operations=())
    for step in _steps(transform):
        inner = _with_step(step, inner)
    _require(inner.form == so_far.form, "it changes the type of some images only")
    return inner.operations


def _apply(step: Any, so_far: Translation) -> Translation:
    operations = [one for part in step.transforms for one in _within(part, so_far)]
    return so_far.then(image.RandomApply(operations, step.p))


def _choice(step: Any, so_far: Translation) -> Translation:
    choices = [image.RandomApply(_within(part, so_far), 1) for part in step.transforms]
    return so_far.then(image.RandomChoice(choices, tuple(step.p or ())))


def _box_format(step: Any, so_far: Translation) -> Translation:
    _require(getattr(step.format, "name", step.format) == "XYXY", "boxes always come as XYXY")
    return so_far


def _color_jitter(step: Any, so_far: Translation) -> Translation:
    _require(so_far.form != "float", "put it before the change to floats")
    spreads = []
    for name in ("brightness", "contrast", "saturation", "hue"):
        centre = int(name != "hue")
        low, high = getattr(step, name) or (centre, centre)
        mirrored = 2 * centre - high
        is_even = math.isclose(low, max(mirrored, 0) if centre else mirrored, abs_tol=1e-9)
        _require(is_even, f"only a {name} that is given as one number has a native form")
        spreads.append(high - centre)
    return so_far.then(image.ColorJitter(*spreads))


def _policy(step: Any, so_far: Translation, operation: image.Operation) -> Translation:
    _require(so_far.form != "float", "put it before the change to floats")
    is_default = _interpolation(step) == "nearest" and _is_black(step.fill)
    _require(
        is_default and step.num_magnitude_bins == 31,
        "only the default interpolation, fill and num_magnitude_bins have a native form",
    )
    return so_far.then(operation)


def _random_erasing(step: Any, so_far: Translation) -> Translation:
    _require(so_far.form != "pil", "it needs a tensor")
    _require(step.value is not None and _is_black(step.value), "only value=0 has a native form")
    return so_far.scaled().then(image.RandomErasing(step.p, tuple(step.scale), tuple(step.ratio)))


def _normalize(step: Any, so_far: Translation) -> Translation:
    _require(so_far.form == "float" and not so_far.is_scaled, "it must follow the change to floats")
    settings = []
    for given in (step.mean, step.std):
        values = torch.as_tensor(given, dtype=torch.float64).flatten().tolist()
        _require(len(values) in (1, so_far.channels), "its numbers do not suit the channels")
        settings.append([value * _LEVELS for value in values] * (3 // len(values)))
    return replace(so_far.then(image.Normalize(*settings)), is_scaled=True)


def _to_tensor(so_far: Translation, form: Literal["uint8", "float"]) -> Translation:
    _require(so_far.form == "pil", "it is given a tensor")
    _require(form == "uint8" or torch.get_default_dtype() == torch.float32, "it gives no float32")
    return replace(so_far, form=form)


def _to_image(_: Any, so_far: Translation) -> Translation:
    return replace(so_far, form="uint8" if so_far.form == "pil" else so_far.form, is_tv_image=True)


def _to_dtype(step: Any, so_far: Translation) -> Translation:
    _require(so_far.form != "pil", "it is given no tensor")
    dtype = step.dtype
    if isinstance(dtype, dict):  # Masks stay uint8.
        own = [value for kind, value in dtype.items() if getattr(kind, "__name__", "") == "Image"]
        _require(own and so_far.is_tv_image, "its types have none for this image")
        dtype = own[0]
    if dtype == (torch.uint8 if so_far.form == "uint8" else torch.float32):
        return so_far
    scales = dtype == torch.float32 and getattr(step, "scale", True)
    _require(scales, "only float32 with scale=True has a native form")
    return replace(so_far, form="float")


def _rgb(_: Any, so_far: Translation) -> Translation:
    _require(so_far.channels == 3, "the images are grey")
    return so_far


def _classification_preset(step: Any, so_far: Translation) -> Translation:
    """What `weights.transforms()` gives."""
    _require(len(step.resize_size) == 1 and so_far.form != "float", "it has unusual settings")
    resize = image.ResizeShortSide(step.resize_size[0], filter=_filter(step, so_far))
    cropped = so_far.then(resize, image.CenterCrop(_size(step.crop_size), pads=True))
    return _normalize(step, replace(cropped, form="float"))


_RULES: dict[str, Callable[[Any, Translation], Translation]] = {
    "RandomResizedCrop": _random_resized_crop,
    "Resize": _resize,
    "CenterCrop": lambda step, so_far: so_far.then(image.CenterCrop(_size(step.size), pads=True)),
    "RandomCrop": _random_crop,
    "Pad": _pad,
    "RandomHorizontalFlip": lambda step, so_far: so_far.then(image.RandomFlip(step.p)),
    "RandomVerticalFlip": lambda step, so_far: so_far.then(image.RandomVerticalFlip(step.p)),
    "RandomShortestSize": lambda step, so_far: so_far.then(
        image.RandomShortestSize(tuple(step.min_size), step.max_size or 0, _filter(step, so_far))
    ),
    "ScaleJitter": lambda step, so_far: so_far.then(
        image.ScaleJitter(
            (step.target_size[1], step.target_size[0]),
            tuple(step.scale_range),
            _filter(step, so_far),
        )
    ),
    "RandomZoomOut": lambda step, so_far: so_far.then(
        image.RandomZoomOut(_fill(step, so_far), tuple(step.side_range), step.p)
    ),
    "RandomIoUCrop": _iou_crop,
    "RandomAffine": _affine,
    "RandomRotation": _rotation,
    "RandomPerspective": _perspective,
    "SanitizeBoundingBoxes": lambda step, so_far: so_far.then(
        image.DropSmallBoxes(step.min_size, step.min_area)
    ),
    "ClampBoundingBoxes": lambda _, so_far: so_far,
    "ConvertBoundingBoxFormat": _box_format,
    "RandomPhotometricDistort": _distort,
    "GaussianBlur": _blur,
    "RandomGrayscale": lambda step, so_far: _on_levels(so_far, image.RandomGrayscale(step.p)),
    "RandomSolarize": lambda step, so_far: _on_levels(
        so_far, image.RandomSolarize(step.threshold, step.p)
    ),
    "RandomApply": _apply,
    "RandomChoice": _choice,
    "ColorJitter": _color_jitter,
    "RandAugment": lambda step, so_far: _policy(
        step, so_far, image.RandAugment(step.num_ops, step.magnitude)
    ),
    "TrivialAugmentWide": lambda step, so_far: _policy(step, so_far, image.TrivialAugmentWide()),
    "RandomErasing": _random_erasing,
    "Normalize": _normalize,
    "ToTensor": lambda _, so_far: _to_tensor(so_far, "float"),
    "PILToTensor": lambda _, so_far: _to_tensor(so_far, "uint8"),
    "ToImage": _to_image,
    "ToDtype": _to_dtype,
    "ConvertImageDtype": _to_dtype,
    "ToPureTensor": lambda _, so_far: replace(so_far, is_tv_image=False),
    "RGB": _rgb,
    "Identity": lambda _, so_far: so_far,
    "ImageClassification": _classification_preset,
}


def _difference(step: Any, before: Translation) -> str:
    """How a step's pixels differ from torchvision's for the same random numbers."""
    name = type(step).__name__
    if name in ("RandomAffine", "RandomRotation", "RandomPerspective"):
        return "sampled as on a tensor, within 1 level of 255"
    if name in ("GaussianBlur", "RandomGrayscale"):
        return "within 1 level of 255"
    if name == "RandomPhotometricDistort":
        return "rounded as on Pillow's images, but the hue turns as on a tensor"
    if name in ("RandomApply", "RandomChoice"):
        inner = (_difference(one, before) for part in step.transforms for one in _steps(part))
        return "; ".join(dict.fromkeys(filter(None, inner)))
    if name in (
        "RandomResizedCrop",
        "Resize",
        "RandomShortestSize",
        "ScaleJitter",
        "ImageClassification",
    ):
        return "" if _filter(step, before) == "nearest" else "within 1 level of 255"
    if name == "ColorJitter" and step.hue and before.form == "pil":
        return "the hue turns as on a tensor, and is not rounded to Pillow's 8 bits"
    if name in ("ColorJitter", "RandAugment", "TrivialAugmentWide") and before.form != "pil":
        return "rounded as on Pillow's images"
    return ""


def _is_torchvisions(step: Any) -> bool:
    """A subclass is of another module, and may do anything."""
    return type(step).__module__.startswith("torchvision.transforms.")


def _steps(transform: Any) -> list[Any]:
    if transform is None:
        return []
    if type(transform) is torch.nn.Sequential:
        return [step for part in transform for step in _steps(part)]
    if _is_torchvisions(transform) and type(transform).__name__ == "Compose":
        return [step for part in transform.transforms for step in _steps(part)]
    return [transform]


def _with_step(step: Any, so_far: Translation) -> Translation:
    name = type(step).__name__
    _require(
        _is_torchvisions(step) and name != "Lambda",
        "it is code of your own, and the later it comes, the more is native",
    )
    _require(name in _RULES, "it has no native form, and the later it comes, the more is native")
    try:
        longer = _RULES[name](step, so_far)
        _core.check_recipe(longer.recipe(), so_far.channels, so_far.has_targets)
    except (ConfigError, TypeError) as error:
        raise _UntranslatableError(str(error).replace("the image recipe's", "a native")) from None
    keeps_type = ".v2." in type(step).__module__
    return replace(
        longer,
        native=(*longer.native, (name, _difference(step, so_far))),
        is_tv_image=longer.is_tv_image and keeps_type,
    )


def translate(transform: Any, channels: int, has_targets: bool = False) -> Translation:
    """For a transform that would be given Pillow's images of that many channels."""
    steps = _steps(transform)
    so_far = Translation(channels, has_targets=has_targets)
    for done, step in enumerate(steps):
        try:
            so_far = _with_step(step, so_far)
        except _UntranslatableError as reason:
            return replace(so_far, rest=tuple(steps[done:]), obstacle=str(reason))
    return so_far


def whole_recipe(transform: Any, channels: int) -> image.Recipe:
    """For targets and views, which no step in Python can follow."""
    if isinstance(transform, image.Recipe):
        return transform
    translation = translate(transform, channels, has_targets=True)
    if translation.rest:
        raise ConfigError(
            "with targets or views all of a transform must be native, and "
            f"{_name(translation.rest[0])} is not: {translation.obstacle}. A function in map can "
            "change whole batches."
        )
    return translation.recipe().with_layout("channels_first")
