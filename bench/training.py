"""Whole training steps: `stoker train` beside PyTorch with its DataLoader."""

import functools
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping

from install import install
from loaders import script
from settings import ROOT, Settings
from trials import Command, Figures, MissingError, Results, Trial, run
from workloads import CPU_JOBS, GPU_JOBS, LEARNING_RATE, MOMENTUM, WEIGHT_DECAY, Job, Workload

# The process-wide settings that `stoker train` gives itself, which are as good for PyTorch.
TUNED = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1), "KMP_BLOCKTIME": "1"}
SLOWEST_STEP_SECONDS = 5


def train(s: Settings, steps: int, flags: Mapping[str, object]) -> Figures:
    """One run of `stoker train`, in a folder that is removed afterwards."""
    with tempfile.TemporaryDirectory(dir=s.scratch_dir) as train_dir:
        flags = {**flags, "max_number_of_steps": steps, "train_dir": train_dir}
        words = [str(s.program), "train", "--json"]
        words += (f"--{name}={value}" for name, value in flags.items())
        return run(Command(words, SLOWEST_STEP_SECONDS * steps))


def classifier_flags(model: str, workload: Workload, s: Settings) -> dict[str, object]:
    """The data and the optimizer that the PyTorch peers have too."""
    return {
        "data": workload.pattern(s.data_dir),
        "preprocessing_name": workload.recipe,
        "common_queue_min": workload.window,
        "model_name": model,
        "optimizer": "momentum",
        "momentum": MOMENTUM,
        "learning_rate": LEARNING_RATE,
        "weight_decay": WEIGHT_DECAY,
    }


def stoker(job: Job, s: Settings, clones: int) -> Figures:
    flags = classifier_flags(job.model, job.workload, s) | {
        "batch_size": job.batch_size // clones,
        "num_clones": clones,
        "clone_on_cpu": job.device == "cpu",
    }
    return train(s, job.steps(s.seconds), flags)


def pytorch(job: Job, s: Settings) -> Figures:
    environment = "pytorch" if job.device == "cpu" else "pytorch-cuda"
    if not s.pytorch and not install(environment):
        raise MissingError("it could not be installed")
    command = script(environment, "pytorch_training", f"--job={job.name}")(job.workload, s)
    words = [str(s.pytorch or command.words[0]), *command.words[1:]]
    seconds = SLOWEST_STEP_SECONDS * job.steps(s.seconds)
    return run(Command(words, seconds, {**command.environment, **TUNED}))


@functools.cache
def has_gpu() -> bool:
    variant = ROOT / "scripts" / "libtorch_variant.sh"
    return bool(shutil.which("nvidia-smi")) and b"cuda" in subprocess.check_output(variant)


def trial(job: Job, name: str, measure: Callable[[], Figures]) -> Trial:
    def where_possible(_: Results) -> Figures:
        if job.device != "cpu" and not has_gpu():
            raise MissingError("there is no GPU")
        return measure()

    return Trial(f"{job.name}/{name}", job.workload, where_possible)


def beside_pytorch(job: Job, s: Settings) -> list[Trial]:
    return [
        trial(job, "pytorch", lambda: pytorch(job, s)),
        trial(job, "stoker", lambda: stoker(job, s, clones=1)),
    ]


def training(s: Settings) -> list[Trial]:
    trials = []
    for job in CPU_JOBS:
        trials += beside_pytorch(job, s)
        trials.append(trial(job, "two-clones", functools.partial(stoker, job, s, clones=2)))
    return trials


def gpu(s: Settings) -> list[Trial]:
    return [each for job in GPU_JOBS for each in beside_pytorch(job, s)]
