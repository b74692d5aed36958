"""Decoding and preprocessing by torchvision's v2 transforms."""

import io
import warnings

import torch
from PIL import Image
from torchvision.io import ImageReadMode, decode_jpeg
from torchvision.transforms import v2

from tfrecord import LabelledImages
from workloads import DEVIATION, ERASING, MEAN, SIZE, Workload

# Decoding only reads its input.
warnings.filterwarnings("ignore", message="The given buffer is not writable")


class Photos:
    """A map-style data set. Pixels stay uint8 until the last step, as torchvision advises.

    With `as_bytes` that step is left to the device, and an image is height x width x channels.
    """

    def __init__(
        self, workload: Workload, records: LabelledImages, pillow: bool, as_bytes: bool = False
    ) -> None:
        self.records = records
        self.pillow = pillow
        self.transform = steps(workload, pillow, as_bytes)

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        jpeg, label = self.records[index]
        if self.pillow:
            image = Image.open(io.BytesIO(jpeg))
            image = image if image.mode == "RGB" else image.convert("RGB")
        else:
            image = decoded(jpeg)
        return self.transform(image), label


def decoded(jpeg: bytes | memoryview) -> torch.Tensor:
    return decode_jpeg(torch.frombuffer(jpeg, dtype=torch.uint8), ImageReadMode.RGB)


def steps(workload: Workload, pillow: bool, as_bytes: bool = False) -> v2.Compose:
    chain = [v2.RandomResizedCrop(SIZE, antialias=True), v2.RandomHorizontalFlip()]
    if workload.augmented:
        chain.append(v2.TrivialAugmentWide())
    if pillow:
        chain.append(v2.PILToTensor())
    chain.append(channels_last if as_bytes else normalized)
    if workload.augmented:
        chain.append(v2.RandomErasing(ERASING, inplace=True))
    return v2.Compose(chain)


def channels_last(pixels: torch.Tensor) -> torch.Tensor:
    """The decoder leaves them so in memory, and a batch is then stacked by plain copies."""
    return pixels.permute(1, 2, 0)


SHIFT = 255 * torch.tensor(MEAN).view(3, 1, 1)
SCALE = 1 / (255 * torch.tensor(DEVIATION).view(3, 1, 1))


def normalized(pixels: torch.Tensor) -> torch.Tensor:
    """Faster than ToDtype and Normalize, which are slow while the channels are last in memory."""
    return pixels.to(torch.float32, memory_format=torch.contiguous_format).sub_(SHIFT).mul_(SCALE)
