"""Writes the photos as a file each, with made-up masks and boxes."""

import itertools
import json
import math
import random
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw

from labels import IGNORED, MASK_CLASSES, random_boxes, voc_colour
from workloads import COCO_FILE

# Each JPEG, with its label.
Photos = Iterable[tuple[bytes | memoryview, int]]
BOX_CLASSES = 80
RIM_PIXELS = 5


def write_photo(jpeg: bytes | memoryview, folder: Path, index: int) -> Path:
    folder.mkdir(exist_ok=True)
    path = folder / f"{index:04}.jpg"
    path.write_bytes(jpeg)
    return path


def size_of(path: Path) -> tuple[int, int]:
    with Image.open(path) as image:
        return image.width, image.height


def blob(width: int, height: int, draw: random.Random) -> list[tuple[float, float]]:
    """The closed outline of an ellipse with waves on it."""
    x, y = width * draw.uniform(0.15, 0.85), height * draw.uniform(0.15, 0.85)
    across, down = width * draw.uniform(0.06, 0.32), height * draw.uniform(0.06, 0.32)
    waves = [(n, draw.uniform(0, 0.4 / n), draw.uniform(0, math.tau)) for n in range(2, 12)]
    points = []
    for angle in (math.tau * step / 96 for step in range(97)):
        radius = 1 + sum(depth * math.sin(n * angle + phase) for n, depth, phase in waves)
        points.append((x + across * radius * math.cos(angle), y + down * radius * math.sin(angle)))
    return points


def random_mask(width: int, height: int, draw: random.Random) -> Image.Image:
    mask = Image.new("P", (width, height))
    mask.putpalette(list(itertools.chain.from_iterable(map(voc_colour, range(256)))))
    canvas = ImageDraw.Draw(mask)
    for _ in range(draw.randint(1, 5)):
        outline = blob(width, height, draw)
        canvas.polygon(outline, fill=draw.randint(1, MASK_CLASSES))
        canvas.line(outline, fill=IGNORED, width=RIM_PIXELS)
    return mask


def write_masks(photos: Photos, folder: Path) -> None:
    draw = random.Random(0)
    (folder / "masks").mkdir()
    for index, (jpeg, _) in enumerate(photos):
        path = write_photo(jpeg, folder / "images", index)
        random_mask(*size_of(path), draw).save(folder / "masks" / f"{path.stem}.png")


def write_boxes(photos: Photos, folder: Path) -> None:
    draw = random.Random(0)
    images = []
    objects: list[dict[str, Any]] = []
    for index, (jpeg, _) in enumerate(photos):
        path = write_photo(jpeg, folder / "train", index)
        width, height = size_of(path)
        images.append({"id": index + 1, "file_name": path.name, "width": width, "height": height})
        for box in random_boxes(width, height, draw):
            objects.append(
                {
                    "id": len(objects) + 1,
                    "image_id": index + 1,
                    "category_id": draw.randint(1, BOX_CLASSES),
                    "bbox": box,
                    "area": round(box[2] * box[3], 2),
                    "iscrowd": 0,
                }
            )
    categories = [{"id": n, "name": f"class {n}"} for n in range(1, BOX_CLASSES + 1)]
    file = folder / COCO_FILE
    file.parent.mkdir()
    coco = {"images": images, "annotations": objects, "categories": categories}
    file.write_text(json.dumps(coco))


def write_classes(photos: Photos, folder: Path) -> None:
    for index, (jpeg, label) in enumerate(photos):
        write_photo(jpeg, folder / str(label), index)
