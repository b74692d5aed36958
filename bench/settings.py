"""Where the programs and the data are, and how long a run takes."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from trials import Command
from workloads import EOS_TOKEN, ERASING, SEQUENCE_LENGTH, Workload

BENCH = Path(__file__).resolve().parent
ROOT = BENCH.parent
BUILD = ROOT / "build"
PROGRAMS = BUILD / "bench"
CORES = sorted(os.sched_getaffinity(0))
# Of lc0, the window holds a third of an epoch, and drains at each one's end: a few seconds would
# catch more or less of that burst. A run that ends within its warm-up is measured from its start.
WHOLE_EPOCHS = ("--num_epochs=3", "--warm_up_epochs=3")


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = f"{len(CORES)} core{'s' * (len(CORES) > 1)}"
    return f"{cores} ({model[1]})" if model else cores


def recipe_flags(workload: Workload) -> tuple[str, ...]:
    if workload.recipe == "lc0":
        return WHOLE_EPOCHS
    if workload.recipe == "packing":
        return f"--sequence_length={SEQUENCE_LENGTH}", f"--eos_token={EOS_TOKEN}"
    return (f"--preprocessing_name={workload.recipe}",)


@dataclass(frozen=True)
class Settings:
    program: Path
    data_dir: Path
    scratch_dir: Path
    seconds: float
    long_run_seconds: float | None = None
    # In place of the one that would be installed, for training.
    pytorch: Path | None = None

    def dump(self, workload: Workload, *flags: str) -> Command:
        """Makes batches without timing them, and writes nothing."""
        timed = self.stoker(workload, "--num_epochs=endless", *flags).words
        words = [word for word in timed[2:] if not word.startswith("--seconds=")]
        return Command([str(self.program), "dump", *words], self.seconds)

    def stoker(
        self,
        workload: Workload,
        *flags: str,
        seconds: float | None = None,
        environment: Mapping[str, str] | None = None,
        cores: set[int] | None = None,
        url: str | None = None,
    ) -> Command:
        seconds = seconds or self.seconds
        augmentation = ["--auto_augment=trivial_augment", f"--random_erasing={ERASING}"]
        words = [
            str(self.program),
            "bench",
            f"--data={url or workload.source(self.data_dir)}",
            *recipe_flags(workload),
            f"--batch_size={workload.batch_size}",
            *([f"--common_queue_min={workload.window}"] if workload.window else []),
            *(augmentation if workload.augmented else []),
            f"--seconds={seconds}",
            "--json",
            *flags,
        ]
        return Command(words, seconds, environment or {}, cores)
