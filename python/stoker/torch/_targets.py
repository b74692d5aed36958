"""A batch of objects, as torchvision's detectors take it."""

from typing import Any

import torch

_NAMES = {"instance_masks": "masks", "keypoints": "keypoints", "crowd": "iscrowd"}


def as_targets(batch: Any) -> tuple[list[torch.Tensor], list[dict[str, Any]]]:
    """The images, and a dictionary for each, without their padding: `model(*as_targets(batch))`.

    torchvision keeps the label 0 for the background, so `labels` are the `classes` plus 1.
    """
    images, targets = list(batch["image"]), []
    sizes = batch["image_shape"][:, 1:].tolist() if "image_shape" in batch else None
    ids = batch["image_id"].tolist()
    for row, (count, _) in enumerate(batch["boxes_shape"].tolist()):
        target = {
            "boxes": batch["boxes"][row, :count],
            "labels": batch["classes"][row, :count] + 1,
            "image_id": ids[row],
        }
        target |= {new: batch[old][row, :count] for old, new in _NAMES.items() if old in batch}
        if sizes is not None:
            height, width = sizes[row]
            images[row] = images[row][:, :height, :width]
            if "masks" in target:
                target["masks"] = target["masks"][:, :height, :width]
        targets.append(target)
    return images, targets
