"""The work that every loader is given."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

FILES = 8
PHOTO_COUNT = 2048
SIZE = 224
MEAN = (0.485, 0.456, 0.406)
DEVIATION = (0.229, 0.224, 0.225)
ERASING = 0.25
SEQUENCE_LENGTH = 1024
EOS_TOKEN = 50256
TOKENIZER_FILE = "gpt2.json"  # In the data's folder.
COCO_FILE = "annotations/instances_train.json"  # In the workload's folder.


@dataclass(frozen=True)
class Workload:
    name: str
    data: str
    recipe: Literal["imagenet", "lenet", "lc0", "packing", "segmentation", "detection", "dino"]
    batch_size: int
    window: int
    gzipped: bool = False
    augmented: bool = False  # By TrivialAugment and random erasing.
    format: Literal["records", "parquet", "megatron", "jsonl", "folder", "coco"] = "records"

    def pattern(self, data_dir: Path) -> Path:
        return data_dir / self.data / "train-*"

    def source(self, data_dir: Path) -> Path:
        """What Stoker is given as its data."""
        if self.format == "coco":
            return data_dir / self.data / COCO_FILE
        return self.pattern(data_dir) if self.format == "records" else data_dir / self.data

    def files(self, data_dir: Path) -> list[Path]:
        if self.format in ("folder", "coco"):
            return sorted((data_dir / self.data).glob("*/*"))
        pattern = self.pattern(data_dir)
        return sorted(pattern.parent.glob(pattern.name))

    def photos(self, data_dir: Path) -> list[Path]:
        """The JPEGs of a workload that has a file for each."""
        return [path for path in self.files(data_dir) if path.suffix == ".jpg"]


PHOTOS = Workload("photos", "photos", "imagenet", 64, window=640)
AUGMENTED = Workload("photos-augmented", "photos", "imagenet", 64, window=640, augmented=True)
SMALL = Workload("small", "small", "lenet", 256, window=2560)
SMALL_GZ = Workload("small-gz", "small-gz", "lenet", 256, window=2560, gzipped=True)
LC0 = Workload("lc0", "lc0", "lc0", 4096, window=20_000, gzipped=True)
TABLE_PHOTOS = Workload("table-photos", "table-photos", "imagenet", 64, 640, format="parquet")
# These have a file for each photo, and are read by index. A sample of views is a photo.
MASKS = Workload("masks", "masks", "segmentation", 16, window=0, format="folder")
BOXES = Workload("boxes", "boxes", "detection", 16, window=0, format="coco")
VIEWS = Workload("views", "views", "dino", 32, window=0, format="folder")
IN_FOLDERS = (MASKS, BOXES, VIEWS)
# A sample is a packed row, and the window counts documents. Token files are read by index.
TOKENS = Workload("tokens", "tokens", "packing", 32, window=1024, format="parquet")
TOKEN_FILES = Workload("token-files", "token-files", "packing", 32, window=0, format="megatron")
TEXT = Workload("text", "text", "packing", 32, window=1024, format="jsonl")
PACKED = (TOKENS, TOKEN_FILES, TEXT)
WORKLOADS = {
    workload.name: workload
    for workload in (PHOTOS, TABLE_PHOTOS, AUGMENTED, *IN_FOLDERS, SMALL, SMALL_GZ, LC0, *PACKED)
}

# Only Stoker runs these.
TEN_TIMES = {
    once: replace(once, name=f"{once.name}-tenfold", data=f"{once.data}-tenfold")
    for once in (PHOTOS, TABLE_PHOTOS, *PACKED)
}
TENFOLD = TEN_TIMES[PHOTOS]
LARGE = Workload("photos-large", "photos-large", "imagenet", 16, window=160)
HUGE_PICTURES = Workload("huge-pictures", "huge-pictures", "imagenet", 16, 0, format="folder")
HUGE_MEMBERS = Workload("huge-members", "huge-members", "imagenet", 16, window=160)
MANY_RECORDS = Workload("many-records", "many-records", "lenet", 256, window=0)
MANY_CHUNKS = Workload("lc0-many", "lc0-many", "lc0", 32, window=1024, gzipped=True)


LEARNING_RATE = 0.01
MOMENTUM = 0.9
WEIGHT_DECAY = 0.00004


@dataclass(frozen=True)
class Job:
    """A model to train on a workload."""

    model: Literal["lenet", "resnet18"]
    workload: Workload
    device: Literal["cpu", "cuda"]
    batch_size: int
    # A guess, which only sets how many steps both sides take.
    steps_per_second: float

    @property
    def name(self) -> str:
        return f"{self.model}-{self.device}"

    def steps(self, seconds: float) -> int:
        """The first is not timed."""
        return 1 + max(2, round(self.steps_per_second * seconds))


CPU_JOBS = (Job("lenet", SMALL, "cpu", 128, 25), Job("resnet18", PHOTOS, "cpu", 32, 2))
GPU_JOBS = (Job("lenet", SMALL, "cuda", 256, 1000), Job("resnet18", PHOTOS, "cuda", 128, 50))
JOBS = {job.name: job for job in (*CPU_JOBS, *GPU_JOBS)}
