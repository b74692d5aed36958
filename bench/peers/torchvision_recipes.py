"""Masks, boxes and views by torchvision's v2 transforms, under PyTorch's DataLoader."""

from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.io import decode_png, read_file
from torchvision.transforms import InterpolationMode, v2

import labels
import recipes
from peers import float_batches, measure
from peers.float_batches import Sample
from peers.torchvision_images import decoded
from workloads import BOXES, MASKS, VIEWS


def read(path: Path, pillow: bool) -> Any:
    return Image.open(path) if pillow else tv_tensors.Image(decoded(path.read_bytes()))


def pixels(image: Any) -> torch.Tensor:
    if isinstance(image, Image.Image):
        image = v2.functional.pil_to_tensor(image)
    return image.as_subclass(torch.Tensor)


class Masks:
    def __init__(self, data_dir: Path, pillow: bool) -> None:
        self.photos = MASKS.photos(data_dir)
        self.pillow = pillow
        crop = v2.RandomResizedCrop(recipes.SIDE, recipes.MASKS_AREA, recipes.ASPECT)
        self.transform = v2.Compose([crop, v2.RandomHorizontalFlip()])

    def __len__(self) -> int:
        return len(self.photos)

    def __getitem__(self, index: int) -> Sample:
        photo = self.photos[index]
        mask = tv_tensors.Mask(decode_png(read_file(str(labels.mask_of(photo)))))
        image, mask = self.transform(read(photo, self.pillow), mask)
        return [pixels(image), pixels(mask)[0]], None


class Boxes:
    def __init__(self, data_dir: Path, pillow: bool) -> None:
        self.photos = labels.read_coco(data_dir / BOXES.data)
        self.pillow = pillow
        self.transform = v2.Compose(
            [
                v2.RandomPhotometricDistort(),
                v2.RandomZoomOut(fill=recipes.FILL),
                v2.RandomIoUCrop(),
                v2.Resize((recipes.SIDE, recipes.SIDE)),
                v2.RandomHorizontalFlip(),
                v2.SanitizeBoundingBoxes(),
            ]
        )

    def __len__(self) -> int:
        return len(self.photos)

    def __getitem__(self, index: int) -> Sample:
        photo = self.photos[index]
        image = read(photo.path, self.pillow)
        size = v2.functional.get_size(image)
        boxes = tv_tensors.BoundingBoxes(photo.boxes, format="XYXY", canvas_size=size)
        target = {"boxes": boxes, "labels": torch.tensor(photo.classes)}
        image, target = self.transform(image, target)
        return [pixels(image)], (target["boxes"].numpy(), target["labels"].numpy())


def view_steps(view: recipes.View) -> v2.Compose:
    blur = v2.GaussianBlur(recipes.BLUR_KERNEL, recipes.BLUR_SIGMA)
    chain = [
        v2.RandomResizedCrop(view.side, view.area, recipes.ASPECT, InterpolationMode.BICUBIC),
        v2.RandomHorizontalFlip(),
        v2.RandomApply([v2.ColorJitter(*recipes.JITTER)], recipes.JITTER_CHANCE),
        v2.RandomGrayscale(recipes.GREY_CHANCE),
        v2.RandomApply([blur], view.blur_chance),
    ]
    if view.solarize_chance:
        chain.append(v2.RandomSolarize(recipes.SOLARIZE_FROM, view.solarize_chance))
    return v2.Compose(chain)


class Views:
    def __init__(self, data_dir: Path, pillow: bool) -> None:
        self.photos = VIEWS.photos(data_dir)
        self.pillow = pillow
        self.transforms = [view_steps(view) for view in recipes.DINO_VIEWS]

    def __len__(self) -> int:
        return len(self.photos)

    def __getitem__(self, index: int) -> Sample:
        image = read(self.photos[index], self.pillow)
        image = image if self.pillow else pixels(image)  # A plain tensor is dispatched faster.
        return [pixels(transform(image)) for transform in self.transforms], None


DATA_SETS = {MASKS: Masks, BOXES: Boxes, VIEWS: Views}

if __name__ == "__main__":
    parser = measure.parser(__doc__, workers=measure.CORES)
    parser.add_argument("--pillow", action="store_true", help="in place of tensors")
    args = parser.parse_args()
    float_batches.report(DATA_SETS[args.workload](args.data_dir, args.pillow), args)
