"""What masks and boxes hold, and how the peers find them. It needs only the standard library."""

import json
import random
from dataclasses import dataclass, field
from pathlib import Path

from workloads import COCO_FILE

Box = tuple[float, float, float, float]
MASK_CLASSES = 20
IGNORED = 255


def voc_colour(index: int) -> tuple[int, int, int]:
    """Pascal VOC's palette deals the index's bits to the channels, from their highest bit down."""
    red, green, blue = (
        sum((index >> (3 * place + channel) & 1) << (7 - place) for place in range(3))
        for channel in range(3)
    )
    return red, green, blue


def mask_of(photo: Path) -> Path:
    return photo.parent.parent / "masks" / f"{photo.stem}.png"


def random_boxes(width: int, height: int, draw: random.Random) -> list[Box]:
    """Left, top, width and height. There is at least one, about seven on average, and most are
    small."""
    boxes = []
    for _ in range(1 + min(int(draw.expovariate(1 / 6.5)), 59)):
        side, stretch = 0.04 * 20 ** draw.random(), 1.6 ** draw.uniform(-1, 1)
        across, down = width * min(side * stretch, 0.98), height * min(side / stretch, 0.98)
        left, top = draw.uniform(0, width - across - 1), draw.uniform(0, height - down - 1)
        boxes.append((round(left, 2), round(top, 2), round(across, 2), round(down, 2)))
    return boxes


@dataclass(frozen=True)
class AnnotatedPhoto:
    path: Path
    boxes: list[Box] = field(default_factory=list)  # Left, top, right and bottom.
    classes: list[int] = field(default_factory=list)


def read_coco(folder: Path) -> list[AnnotatedPhoto]:
    coco = json.loads((folder / COCO_FILE).read_text())
    photos = {i["id"]: AnnotatedPhoto(folder / "train" / i["file_name"]) for i in coco["images"]}
    for each in coco["annotations"]:
        left, top, width, height = each["bbox"]
        photos[each["image_id"]].boxes.append((left, top, left + width, top + height))
        photos[each["image_id"]].classes.append(each["category_id"])
    return list(photos.values())
