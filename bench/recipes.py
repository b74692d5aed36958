"""The settings of the workloads masks, boxes and views, which all their peers share."""

from dataclasses import dataclass

SIDE = 512  # Of the output of masks and boxes.
ASPECT = (3 / 4, 4 / 3)
MASKS_AREA = (0.25, 1.0)

# The defaults of torchvision's RandomPhotometricDistort, RandomZoomOut and RandomIoUCrop.
BRIGHTNESS = (0.875, 1.125)
CONTRAST = SATURATION = (0.5, 1.5)
HUE = (-0.05, 0.05)
ZOOM = (1.0, 4.0)
IOU_THRESHOLDS = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9)
IOU_SIDES = (0.3, 1.0)
IOU_ASPECT = (0.5, 2.0)
IOU_ATTEMPTS = 40
FILL = (124, 116, 104)

# Brightness, contrast, saturation and hue.
JITTER = (0.4, 0.4, 0.2, 0.1)
JITTER_CHANCE = 0.8
GREY_CHANCE = 0.2
BLUR_KERNEL = 9
BLUR_SIGMA = (0.1, 2.0)
SOLARIZE_FROM = 128


@dataclass(frozen=True)
class View:
    side: int
    area: tuple[float, float]
    blur_chance: float
    solarize_chance: float = 0


DINO_VIEWS = (
    View(224, (0.32, 1.0), blur_chance=1),
    View(224, (0.32, 1.0), blur_chance=0.1, solarize_chance=0.2),
    *[View(96, (0.05, 0.32), blur_chance=0.5)] * 8,
)
