"""Masks, boxes and views by DALI's CPU operators.

DALI rewrites each `if` on a random value here into a split and a merge of the batch."""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from nvidia.dali import fn, pipeline_def, types

import labels
import recipes
from peers import measure
from workloads import BOXES, DEVIATION, MASKS, MEAN, VIEWS

SIZE = [recipes.SIDE, recipes.SIDE]
TO_YIQ = np.array([[0.299, 0.587, 0.114], [0.596, -0.274, -0.321], [0.211, -0.523, 0.311]])
DRAW = np.random.default_rng()


def chance(probability: float) -> Any:
    return fn.random.coin_flip(probability=probability, dtype=types.BOOL)


def read(paths: list[Path]) -> Any:
    """Readers with the same seed shuffle alike, which keeps photos and masks in step."""
    return fn.readers.file(files=[str(path) for path in paths], random_shuffle=True, seed=1)[0]


def normalized(images: Any, flip: Any) -> Any:
    mean, deviation = ([255 * value for value in each] for each in (MEAN, DEVIATION))
    return fn.crop_mirror_normalize(images, mean=mean, std=deviation, mirror=flip)


def masks(data_dir: Path) -> tuple[Any, ...]:
    photos = MASKS.photos(data_dir)
    jpegs, pngs = read(photos), read([labels.mask_of(photo) for photo in photos])
    # Both decoders draw the same crop from the same seed.
    crop = {"random_area": recipes.MASKS_AREA, "random_aspect_ratio": recipes.ASPECT, "seed": 2}
    images = fn.decoders.image_random_crop(jpegs, **crop)
    # The decoder cannot give a palette's indices, so the mask holds the greys of their colours.
    mask = fn.decoders.image_random_crop(pngs, output_type=types.GRAY, **crop)
    flip = fn.random.coin_flip()
    mask = fn.resize(mask, size=SIZE, interp_type=types.INTERP_NN, antialias=False)
    images = fn.resize(images, size=SIZE)
    return normalized(images, flip), fn.flip(mask, horizontal=flip)


def colour_matrices(brightness: Any, contrast: Any, saturation: Any, hue: Any) -> Any:
    """What `color_twist` does to each image, as a 3 x 4 matrix. `coord_transform` applies that a
    little faster, and can reorder the channels in the same pass. The hue is in turns."""
    cosine, sine = (saturation * wave(2 * np.pi * hue) for wave in (np.cos, np.sin))
    zero = np.zeros_like(hue)
    turn = np.array([[zero + 1, zero, zero], [zero, cosine, sine], [zero, -sine, cosine]])
    linear = np.linalg.inv(TO_YIQ) @ turn.transpose(2, 0, 1) @ TO_YIQ
    linear *= (brightness * contrast)[:, None, None]
    offset = np.repeat((128 * brightness * (1 - contrast))[:, None, None], 3, axis=1)
    return np.concatenate([linear, offset], axis=2).astype(np.float32)


def distortions() -> Any:
    """A batch of RandomPhotometricDistort's draws."""
    count = BOXES.batch_size

    def sometimes(limits: tuple[float, float], otherwise: float) -> Any:
        return np.where(DRAW.random(count) < 0.5, DRAW.uniform(*limits, count), otherwise)

    matrices = colour_matrices(
        sometimes(recipes.BRIGHTNESS, 1),
        sometimes(recipes.CONTRAST, 1),
        sometimes(recipes.SATURATION, 1),
        sometimes(recipes.HUE, 0),
    )
    return [DRAW.permutation(matrix) if DRAW.random() < 0.5 else matrix for matrix in matrices]


def jitters() -> Any:
    """A batch of draws of the jitter and of the grey, which is a saturation of 0."""
    count = VIEWS.batch_size
    jitter = DRAW.random(count) < recipes.JITTER_CHANCE
    coloured = DRAW.random(count) >= recipes.GREY_CHANCE
    changes = [jitter * DRAW.uniform(-most, most, count) for most in recipes.JITTER]
    return colour_matrices(1 + changes[0], 1 + changes[1], (1 + changes[2]) * coloured, changes[3])


def recoloured(images: Any, draws: Callable[[], Any]) -> Any:
    return fn.coord_transform(images, MT=fn.external_source(draws), dtype=types.UINT8)


def boxes(data_dir: Path) -> tuple[Any, ...]:
    jpegs, corners, classes = fn.readers.coco(
        file_root=str(data_dir / BOXES.data / "train"),
        annotations_file=str(BOXES.source(data_dir)),
        ltrb=True,
        ratio=True,
        shuffle_after_epoch=True,
    )
    images = recoloured(fn.decoders.image(jpegs), distortions)
    zoom = 1 + fn.random.coin_flip() * (fn.random.uniform(range=recipes.ZOOM) - 1)
    x, y = fn.random.uniform(range=(0, 1)), fn.random.uniform(range=(0, 1))
    corners = fn.bbox_paste(corners, ratio=zoom, paste_x=x, paste_y=y, ltrb=True)
    start, extent, corners, classes = fn.random_bbox_crop(
        corners,
        classes,
        bbox_layout="xyXY",
        thresholds=recipes.IOU_THRESHOLDS,
        scaling=recipes.IOU_SIDES,
        aspect_ratio=recipes.IOU_ASPECT,
        num_attempts=recipes.IOU_ATTEMPTS,
        all_boxes_above_threshold=False,
    )
    # The slice fills what lies outside the photo, so the whole canvas is never made.
    images = fn.slice(
        images,
        start * zoom - fn.stack(x, y) * (zoom - 1),
        extent * zoom,
        out_of_bounds_policy="pad",
        fill_values=recipes.FILL,
    )
    images = fn.resize(images, size=SIZE)
    flip = fn.random.coin_flip()
    images = fn.crop_mirror_normalize(images, std=[255.0], mirror=flip)
    return images, fn.bb_flip(corners, horizontal=flip, ltrb=True) * recipes.SIDE, classes


def one_view(photos: Any, view: recipes.View) -> Any:
    images = fn.random_resized_crop(
        photos,
        size=[view.side, view.side],
        random_area=view.area,
        random_aspect_ratio=recipes.ASPECT,
        interp_type=types.INTERP_CUBIC,
    )
    images = recoloured(images, jitters)
    if chance(view.blur_chance):
        sigma = fn.random.uniform(range=recipes.BLUR_SIGMA)
        images = fn.gaussian_blur(images, sigma=sigma, window_size=recipes.BLUR_KERNEL)
    if view.solarize_chance and chance(view.solarize_chance):
        values = [value if value < recipes.SOLARIZE_FROM else 255 - value for value in range(256)]
        images = fn.lookup_table(images, keys=list(range(256)), values=values, dtype=types.UINT8)
    return normalized(images, fn.random.coin_flip())


def views(data_dir: Path) -> tuple[Any, ...]:
    photos = fn.decoders.image(read(VIEWS.photos(data_dir)))
    return tuple([one_view(photos, view) for view in recipes.DINO_VIEWS])


GRAPHS = {MASKS: masks, BOXES: boxes, VIEWS: views}


def pipeline(args: argparse.Namespace) -> Any:
    define = pipeline_def(GRAPHS[args.workload], enable_conditionals=True)
    size = args.workload.batch_size
    return define(args.data_dir, batch_size=size, num_threads=args.workers, device_id=None)


def counts(built: Any) -> Iterator[int]:
    built.build()
    while True:
        yield len(built.run()[0])


if __name__ == "__main__":
    args = measure.parser(__doc__, workers=measure.CORES).parse_args()
    measure.report(counts(pipeline(args)), args.seconds)
