"""A recipe on one picture, and a batch as pictures to look at."""

import os
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stoker import _core
from stoker._arguments import whole
from stoker._errors import ConfigError

_DRAWN = ("label", "mask", "boxes", "classes", "instance_masks", "keypoints")


def _pixels(picture: Any, is_mask: bool = False) -> NDArray[np.uint8]:
    """A file's bytes, or pixels with a height, a width and channels."""
    if isinstance(picture, str | os.PathLike):
        picture = Path(picture).read_bytes()
    if isinstance(picture, bytes | bytearray | memoryview):
        return np.frombuffer(picture, np.uint8)
    if hasattr(picture, "convert") and not is_mask:
        picture = picture.convert("RGB")
    array = np.asarray(picture)
    if is_mask and array.dtype.kind in "biu" and np.array_equal(array, array.astype(np.uint8)):
        array = array.astype(np.uint8)
    if array.dtype != np.uint8 or array.ndim not in (2, 3):
        raise ConfigError(
            "a picture is a path, a file's bytes, Pillow's image, or uint8 in HWC order, and not "
            f"{array.dtype} of the shape {array.shape}"
        )
    return np.ascontiguousarray(array[..., None] if array.ndim == 2 else array)


def apply_recipe(
    recipe: _core.Recipe,
    picture: Any,
    *,
    seed: int | None = None,
    mask: Any = None,
    boxes: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    keypoints: ArrayLike | None = None,
    flip_joints: Sequence[int] = (),
) -> Any:
    """`Recipe.__call__`."""
    corners = None if boxes is None else np.asarray(boxes, np.float64)
    points = None if keypoints is None else np.asarray(keypoints, np.float64)
    if corners is not None and corners.size > 0 and corners.shape[1:] != (4,):
        raise ConfigError(f"boxes need the shape [objects, 4], and not {corners.shape}")
    if points is not None and (points.ndim != 3 or points.shape[2] not in (2, 3)):
        raise ConfigError(
            f"key points need the shape [objects, joints, 2 or 3], not {points.shape}"
        )
    if classes is not None and (corners is None or np.shape(classes) != corners.shape[:1]):
        raise ConfigError("classes need boxes, and one value for each")
    moved = _core.apply_recipe(
        recipe,
        _pixels(picture),
        random.getrandbits(64) if seed is None else whole("the seed", seed),
        None if mask is None else _pixels(mask, is_mask=True),
        None if corners is None else corners.ravel().tolist(),
        [] if points is None else points.ravel().tolist(),
        [0, 3] if points is None else list(points.shape[1:]),
        list(flip_joints),
    )
    kept = moved.pop("kept")
    if classes is not None:
        moved["classes"] = np.asarray(classes)[kept]
    return moved if len(moved) > 1 else moved["image"]


def draw_samples(
    batch: Any, class_names: Sequence[str] = (), *, field: str = "image"
) -> NDArray[np.uint8]:
    """A batch's images as RGB in NHWC order, with their labels, boxes and masks drawn on them.

    It takes any loader's batch. TensorBoard's `add_images` shows them with dataformats="NHWC".
    """

    def as_array(value: Any) -> NDArray[Any]:
        if hasattr(value, "cpu"):
            value = value.detach().cpu()
            value = value.float() if value.is_floating_point() else value
        array = np.asarray(value)
        return np.ascontiguousarray(array, np.uint8 if array.dtype == np.uint8 else np.float32)

    fields = {name: as_array(batch[name]) for name in _DRAWN if name in batch}
    return _core.draw_samples(fields | {"image": as_array(batch[field])}, list(class_names))
