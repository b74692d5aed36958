"""Builds the trainer, its program and its tests against the machine's own libtorch."""

import json
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from kit import ROOT, KitError, environment, machine
from kit.context import Context
from kit.report import Part
from settings import BUILD, CORES
from targets import Verdict
from trials import Command, TrialError, run

TARGETS = ("stoker-trainer", "accelerator_test")
BYTES_PER_JOB = 3 * 2**30


def count_jobs() -> int:
    if asked := os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL"):
        return int(asked)
    free = re.search(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())
    return max(1, min(len(CORES), int(free[1]) * 1024 // BYTES_PER_JOB)) if free else len(CORES)


def find_tools() -> tuple[str, str, str]:
    cmake, ninja, cxx = (
        machine.find_program("cmake"),
        machine.find_program("ninja"),
        machine.compiler(),
    )
    if cmake and ninja and cxx:
        return cmake, ninja, cxx
    found = {"cmake": cmake, "ninja": ninja, os.environ.get("CXX") or "C++ compiler": cxx}
    missing = " and no ".join(name for name, path in found.items() if not path)
    raise KitError(
        f"there is no {missing} on the PATH. The build needs CMake 3.25, Ninja, and GCC 12 or "
        "later, which the variable CXX can name."
    )


def definitions(context: Context, jobs: int) -> dict[str, str]:
    _, ninja, cxx = find_tools()
    # Conda's is a link, and the headers and the libraries that it needs are beside its target.
    libtorch = Path(context.torch.folder, "lib", "libtorch_cpu.so").resolve()
    chosen = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_CXX_COMPILER": cxx,
        "CMAKE_MAKE_PROGRAM": ninja,
        "CMAKE_PREFIX_PATH": str(libtorch.parents[1]),
        # Large units cost the least in all, and small ones keep many cores busy.
        "CMAKE_UNITY_BUILD_BATCH_SIZE": "16" if jobs < 8 else "4",
        "STOKER_KIT_RPATH_FIRST": str(environment.CXX_RUNTIME),
        # Python preloads some of these for PyTorch, and a program has to find them by itself.
        "STOKER_KIT_RPATH_LAST": ";".join(context.torch.cuda_folders),
    }
    if not context.optimise_trainer:
        chosen["CMAKE_CXX_FLAGS_RELEASE"] = "-O0 -DNDEBUG"
    return chosen


def configure(context: Context, cmake: str, jobs: int) -> None:
    """Starts afresh when the kit has moved, or has another PyTorch or compiler to build with."""
    flags = [f"-D{name}={value}" for name, value in definitions(context, jobs).items()]
    lasting = [flag for flag in flags if "UNITY" not in flag]
    stamp, wanted = BUILD / "toolchain.stamp", json.dumps([context.torch.version, *lasting])
    if stamp.is_file() and stamp.read_text() == wanted:
        return
    shutil.rmtree(BUILD, ignore_errors=True)
    words = [cmake, "-S", ROOT / "kit", "-B", BUILD, "-G", "Ninja", *flags]
    context.require("configure", words, {"CMAKE_PREFIX_PATH": ""})
    stamp.write_text(wanted)


def gpu_problem(seen_by_pytorch: Sequence[str], faults: Sequence[str]) -> str | None:
    """The trainer falls back on the CPU, whose figures must not pass for a GPU's."""
    if not seen_by_pytorch:
        return None
    fault = faults[0] if faults else "it finds no GPU"
    return (
        f"PyTorch has {seen_by_pytorch[0]}, but the trainer cannot use it: {fault}"
        if fault
        else None
    )


def build(context: Context, part: Part) -> None:
    cmake, ninja, _ = find_tools()
    jobs = count_jobs()
    configure(context, cmake, jobs)
    context.require("build", [ninja, "-C", BUILD, "-j", jobs, *TARGETS], {})
    # It looks for the trainer beside itself.
    shutil.copy(ROOT / "bin" / "stoker", BUILD / "stoker.partial")
    (BUILD / "stoker.partial").replace(BUILD / "stoker")

    try:
        part.details = run(Command([str(BUILD / "stoker-trainer"), "probe", "--json"], 60))
    except TrialError as error:
        raise KitError(
            f"{BUILD / 'stoker-trainer'} was built, but does not start: {error}"
        ) from None
    if problem := gpu_problem(context.torch.gpus, part.details["faults"]):
        raise KitError(f"{problem}\n`{BUILD / 'stoker'} doctor` says more.")
    measured = f"against PyTorch {context.torch.version}"
    part.rows = [Verdict("The trainer and its tests", "Build and start", measured, "yes")]
