"""torchvision's RandomZoomOut and RandomIoUCrop as one window, for a peer that lacks them."""

import random
from collections.abc import Sequence

from labels import Box
from recipes import IOU_ASPECT, IOU_ATTEMPTS, IOU_SIDES, IOU_THRESHOLDS, SIDE, ZOOM

# Left, top, right and bottom in the photo's pixels. It may reach outside the photo.
Window = tuple[int, int, int, int]


def holds_centre(window: Window, box: Box) -> bool:
    return (
        window[0] < (box[0] + box[2]) / 2 < window[2]
        and window[1] < (box[1] + box[3]) / 2 < window[3]
    )


def area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def clipped(box: Box, to: Window) -> Box:
    return max(box[0], to[0]), max(box[1], to[1]), min(box[2], to[2]), min(box[3], to[3])


def iou(window: Window, box: Box) -> float:
    """The two must overlap."""
    shared = area(clipped(box, window))
    return shared / (area(window) + area(box) - shared)


def zoom_out(width: int, height: int) -> Window:
    zoom = random.uniform(*ZOOM) if random.random() < 0.5 else 1
    across, down = int(width * zoom), int(height * zoom)
    left, top = -int((across - width) * random.random()), -int((down - height) * random.random())
    return left, top, left + across, top + down


def iou_crop(canvas: Window, boxes: Sequence[Box]) -> Window:
    width, height = canvas[2] - canvas[0], canvas[3] - canvas[1]
    while (threshold := random.choice((*IOU_THRESHOLDS, None))) is not None:
        # Most attempts fail, so boxes too small to pass with any window are set aside first.
        smallest = int(width * IOU_SIDES[0]) * int(height * IOU_SIDES[0])
        large = [box for box in boxes if area(box) >= threshold * smallest]
        for _ in range(IOU_ATTEMPTS if large else 0):
            across = int(width * random.uniform(*IOU_SIDES))
            down = int(height * random.uniform(*IOU_SIDES))
            if not IOU_ASPECT[0] <= across / down <= IOU_ASPECT[1]:
                continue
            left = canvas[0] + int((width - across) * random.random())
            top = canvas[1] + int((height - down) * random.random())
            window = left, top, left + across, top + down
            if any(holds_centre(window, box) and iou(window, box) >= threshold for box in large):
                return window
    return canvas


def moved_boxes(boxes: Sequence[Box], window: Window, flip: bool) -> dict[int, Box]:
    """The boxes that remain, by their index, in the pixels of the output."""
    across, down = SIDE / (window[2] - window[0]), SIDE / (window[3] - window[1])
    kept = {}
    for index, box in enumerate(boxes):
        left, top, right, bottom = clipped(box, window)
        left, right = (left - window[0]) * across, (right - window[0]) * across
        top, bottom = (top - window[1]) * down, (bottom - window[1]) * down
        if holds_centre(window, box) and right - left >= 1 and bottom - top >= 1:
            left, right = (SIDE - right, SIDE - left) if flip else (left, right)
            kept[index] = left, top, right, bottom
    return kept
