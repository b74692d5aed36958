"""Masks, boxes and views by Albumentations and OpenCV, under PyTorch's DataLoader."""

import os
import random
from pathlib import Path
from typing import Any

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # Otherwise the import asks for the latest version.

import albumentations as alb
import cv2
import numpy as np
import torch
from PIL import Image

import labels
import recipes
from peers import float_batches, measure, ssd_window
from peers.float_batches import Sample
from workloads import BOXES, MASKS, VIEWS

SIZE = (recipes.SIDE, recipes.SIDE)


def read(path: Path) -> Any:
    return cv2.imdecode(np.frombuffer(path.read_bytes(), np.uint8), cv2.IMREAD_COLOR_RGB)


def planes(image: Any) -> torch.Tensor:
    """OpenCV puts the channels first several times as fast as a transposing copy does."""
    result = np.empty((3, *image.shape[:2]), np.uint8)
    cv2.split(image, list(result))
    return torch.from_numpy(result)


class Masks:
    def __init__(self, data_dir: Path) -> None:
        self.photos = MASKS.photos(data_dir)
        crop = alb.RandomResizedCrop(SIZE, recipes.MASKS_AREA, recipes.ASPECT)
        self.transform = alb.Compose([crop, alb.HorizontalFlip()])

    def __len__(self) -> int:
        return len(self.photos)

    def __getitem__(self, index: int) -> Sample:
        photo = self.photos[index]
        with Image.open(labels.mask_of(photo)) as file:  # OpenCV would give the palette's colours.
            mask = np.asarray(file)
        result = self.transform(image=read(photo), mask=mask)
        return [planes(result["image"]), torch.from_numpy(result["mask"])], None


def cut(image: Any, window: ssd_window.Window) -> Any:
    """Fills only the part of the canvas that the window shows."""
    left, top, right, bottom = window
    height, width = image.shape[:2]
    inside = image[max(top, 0) : bottom, max(left, 0) : right]
    borders = [max(0, each) for each in (-top, bottom - height, -left, right - width)]
    if not any(borders):
        return inside
    return cv2.copyMakeBorder(inside, *borders, cv2.BORDER_CONSTANT, value=recipes.FILL)


class Boxes:
    def __init__(self, data_dir: Path) -> None:
        self.photos = labels.read_coco(data_dir / BOXES.data)
        unchanged = {"brightness": (1, 1), "contrast": (1, 1), "saturation": (1, 1), "hue": (0, 0)}
        ranges = recipes.BRIGHTNESS, recipes.CONTRAST, recipes.SATURATION, recipes.HUE
        jitters = [
            alb.ColorJitter(**{**unchanged, name: limits}, p=0.5)
            for name, limits in zip(unchanged, ranges, strict=True)
        ]
        self.distort = alb.Compose([*jitters, alb.ChannelShuffle(p=0.5)])

    def __len__(self) -> int:
        return len(self.photos)

    def __getitem__(self, index: int) -> Sample:
        photo = self.photos[index]
        image = self.distort(image=read(photo.path))["image"]
        canvas = ssd_window.zoom_out(image.shape[1], image.shape[0])
        window = ssd_window.iou_crop(canvas, photo.boxes)
        image = cv2.resize(cut(image, window), SIZE)
        if flip := random.random() < 0.5:
            image = cv2.flip(image, 1)
        kept = ssd_window.moved_boxes(photo.boxes, window, flip)
        boxes = np.array(list(kept.values()), np.float32).reshape(-1, 4)
        return [planes(image)], (boxes, np.array([photo.classes[i] for i in kept], np.int64))


def view_steps(view: recipes.View) -> Any:
    size, kernel = (view.side, view.side), (recipes.BLUR_KERNEL, recipes.BLUR_KERNEL)
    chain = [
        alb.RandomResizedCrop(size, view.area, recipes.ASPECT, interpolation=cv2.INTER_CUBIC),
        alb.HorizontalFlip(),
        alb.ColorJitter(*recipes.JITTER, p=recipes.JITTER_CHANCE),
        alb.ToGray(p=recipes.GREY_CHANCE),
        alb.GaussianBlur(kernel, recipes.BLUR_SIGMA, p=view.blur_chance),
    ]
    if view.solarize_chance:
        chain.append(alb.Solarize((recipes.SOLARIZE_FROM / 255,) * 2, p=view.solarize_chance))
    return alb.Compose(chain)


class Views:
    def __init__(self, data_dir: Path) -> None:
        self.photos = VIEWS.photos(data_dir)
        self.transforms = [view_steps(view) for view in recipes.DINO_VIEWS]

    def __len__(self) -> int:
        return len(self.photos)

    def __getitem__(self, index: int) -> Sample:
        image = read(self.photos[index])
        return [planes(transform(image=image)["image"]) for transform in self.transforms], None


DATA_SETS = {MASKS: Masks, BOXES: Boxes, VIEWS: Views}

if __name__ == "__main__":
    args = measure.parser(__doc__, workers=measure.CORES).parse_args()
    cv2.setNumThreads(0)  # The workers already fill the cores.
    float_batches.report(DATA_SETS[args.workload](args.data_dir), args)
