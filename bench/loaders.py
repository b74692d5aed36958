"""What is compared. A loader is a command that prints its figures as one JSON object."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import chunks
from install import python
from settings import BENCH, CORES, PROGRAMS, Settings
from trials import Command, Trial, run
from workloads import (
    AUGMENTED,
    IN_FOLDERS,
    LC0,
    PHOTOS,
    SMALL,
    SMALL_GZ,
    TABLE_PHOTOS,
    TEXT,
    TOKEN_FILES,
    TOKENS,
    Workload,
)

Launch = Callable[[Workload, Settings], Command]
Kind = Literal["stoker", "peer", "limit"]


@dataclass(frozen=True)
class Loader:
    name: str
    title: str
    workloads: tuple[Workload, ...]
    launch: Launch
    installation: str | None = None
    kind: Kind = "peer"
    antialiases: bool = True

    def trial_name(self, workload: Workload) -> str:
        return f"{workload.name}/{self.name}"

    def label(self, workload: Workload) -> str:
        does_less = workload.recipe in ("imagenet", "detection", "dino") and not self.antialiases
        return f"{self.title}, no antialiasing" if does_less else self.title

    def trial(self, workload: Workload, settings: Settings) -> Trial:
        name = self.trial_name(workload)
        return Trial(name, workload, lambda _: run(self.launch(workload, settings)))


def script(environment: str, module: str, *flags: str) -> Launch:
    def launch(workload: Workload, settings: Settings) -> Command:
        words = [str(python(environment)), "-m", f"peers.{module}", workload.name, *flags]
        words += [f"--data_dir={settings.data_dir}", f"--seconds={settings.seconds}"]
        variables = {"PYTHONPATH": str(BENCH), "PYTHONNOUSERSITE": "1"}
        if environment == "spdl":  # Its wheel looks for FFmpeg there.
            variables["LD_LIBRARY_PATH"] = str(python(environment).parent.parent / "lib")
        if environment == "tables":  # The files are local, and no request should be timed.
            variables |= {"HF_HUB_OFFLINE": "1", "AWS_EC2_METADATA_DISABLED": "true"}
        return Command(words, settings.seconds, variables)

    return launch


def libtorch(workload: Workload, settings: Settings) -> Command:
    words = [PROGRAMS / "stoker_libtorch_peer", settings.seconds, workload.batch_size, len(CORES)]
    words += workload.files(settings.data_dir)
    return Command([str(word) for word in words], settings.seconds)


def limit(workload: Workload, settings: Settings) -> Command:
    if workload is LC0:
        return chunks.limit(settings, chunks.DOWN_SAMPLE)
    library = "deflate" if workload.gzipped else "jpeg"
    pattern = workload.pattern(settings.data_dir)
    words = [str(PROGRAMS / "stoker_limits"), library, str(settings.seconds), str(pattern)]
    return Command(words, settings.seconds)


def in_tables(
    name: str, title: str, workloads: tuple[Workload, ...], command: str, kind: Kind = "peer"
) -> Loader:
    """A script in the environment `tables`. `command` is its module, and any flags."""
    installation = "wheel-in-tables" if kind == "stoker" else "tables"
    return Loader(name, title, workloads, script("tables", *command.split()), installation, kind)


PLAIN = (PHOTOS, SMALL, SMALL_GZ)
STOKER = Loader(
    "stoker",
    "Stoker",
    (*PLAIN, AUGMENTED, *IN_FOLDERS, LC0, TABLE_PHOTOS, TOKENS, TOKEN_FILES),
    lambda w, s: s.stoker(w),
    kind="stoker",
)
# The tokenizer is a Python object, so the command line cannot run this one.
STOKER_ON_TEXT = in_tables("stoker", "Stoker from Python", (TEXT,), "stoker_text", "stoker")
# In the order of running: Stoker stands between its closest rivals.
LOADERS = [
    Loader("libjpeg-turbo", "libjpeg-turbo alone, crops only", (PHOTOS,), limit, kind="limit"),
    Loader("libdeflate", "libdeflate alone", (SMALL_GZ, LC0), limit, kind="limit"),
    in_tables("arrow", "Arrow alone", (TOKENS,), "arrow_alone", "limit"),
    in_tables("tokenizer", "The tokenizer alone", (TEXT,), "tokenizer_alone", "limit"),
    in_tables(
        "tokenizer-ids", "The tokenizer, ids taken out", (TEXT,), "tokenizer_alone --ids", "limit"
    ),
    STOKER,
    STOKER_ON_TEXT,
    Loader(
        "python",
        "Stoker from Python",
        (PHOTOS, SMALL),
        script("python", "stoker_python"),
        "python",
        kind="stoker",
    ),
    Loader(
        "tf.data",
        "tf.data",
        PLAIN,
        script("tensorflow", "tf_data"),
        "tensorflow",
        antialiases=False,
    ),
    Loader(
        "tf.data-antialiased",
        "tf.data",
        (PHOTOS,),
        script("tensorflow", "tf_data", "--antialias"),
        "tensorflow",
    ),
    Loader(
        "queue-runners",
        "TF1 queue runners",
        PLAIN,
        script("tensorflow", "queue_runners"),
        "tensorflow",
        antialiases=False,
    ),
    Loader(
        "pytorch",
        "PyTorch DataLoader",
        (PHOTOS, AUGMENTED),
        script("pytorch", "pytorch"),
        "pytorch",
    ),
    Loader("dali", "DALI, CPU", (PHOTOS,), script("dali", "dali"), "dali"),
    Loader(
        "albumentations",
        "Albumentations",
        IN_FOLDERS,
        script("albumentations", "albumentations_recipes"),
        "albumentations",
        antialiases=False,
    ),
    Loader("dali", "DALI, CPU", IN_FOLDERS, script("dali", "dali_recipes"), "dali"),
    Loader(
        "pytorch", "torchvision v2", IN_FOLDERS, script("pytorch", "torchvision_recipes"), "pytorch"
    ),
    Loader(
        "turboloader",
        "TurboLoader",
        (PHOTOS,),
        script("turboloader", "turbo"),
        "turboloader",
        antialiases=False,
    ),
    Loader(
        "turboloader-antialiased",
        "TurboLoader",
        (PHOTOS,),
        script("turboloader", "turbo", "--antialias"),
        "turboloader",
    ),
    Loader("spdl", "SPDL", (PHOTOS,), script("spdl", "spdl"), "spdl"),
    Loader("libtorch", "libtorch DataLoader", (PHOTOS,), libtorch, "libtorch"),
    in_tables("datasets", "datasets", (TABLE_PHOTOS,), "datasets_photos"),
    in_tables(
        "datasets-pillow",
        "datasets, decoding by Pillow",
        (TABLE_PHOTOS,),
        "datasets_photos --pillow",
    ),
    in_tables("datasets", "datasets, streaming", (TOKENS, TEXT), "datasets_tokens"),
    in_tables("grain", "Grain, from memory", (TOKENS, TEXT), "grain_tokens"),
    in_tables("zephon", "Zephon", (TOKENS, TEXT), "zephon_tokens"),
    in_tables("memmap", "DataLoader on a memmap", (TOKEN_FILES,), "memmap"),
    in_tables("memmap-slices", "DataLoader, slices of a memmap", (TOKEN_FILES,), "memmap --slices"),
]
