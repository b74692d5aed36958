"""What the machine has, and whether that is enough for the kit."""

import importlib.util
import json
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kit import KitError

OLDEST_TORCH = (2, 10)


@dataclass(frozen=True)
class Torch:
    version: str
    folder: str
    gpus: list[str]
    why_no_gpu: str | None
    cuda_folders: list[str]
    cxx_runtime: str


def numbers(version: str) -> tuple[int, ...]:
    """The first two, as (2, 10) of "2.10.0+cu128"."""
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def has_module(name: str) -> bool:
    return importlib.util.find_spec(name) is not None


def require_modules(*names: str) -> None:
    if missing := [name for name in names if not has_module(name)]:
        raise KitError(
            f"{sys.executable} has no {' and no '.join(missing)}. Activate the environment that "
            "has PyTorch, torchvision and pytest, or set PYTHON to its Python."
        )


def require_platform(manifest: Mapping[str, Any]) -> None:
    """The prebuilt files would otherwise fail with the loader's riddles."""
    library, version = platform.libc_ver()
    if platform.machine() != "x86_64" or library != "glibc":
        raise KitError(
            f"the kit is for x86-64 Linux with glibc, and this is {platform.platform()}."
        )
    if numbers(version) < numbers(manifest["glibc"]):
        raise KitError(
            f"this machine has glibc {version}, and the kit's libraries need {manifest['glibc']}. "
            "Run it in a container with a newer distribution, or make the kit on a machine that "
            "is as old as this one."
        )
    if sys.version_info[:2] != numbers(manifest["python"]):
        raise KitError(
            f"{sys.executable} is Python {platform.python_version()}, and the kit's wheels are for "
            f"{manifest['python']}. Set PYTHON to a Python {manifest['python']} that has PyTorch."
        )


def survey_torch() -> Torch:
    require_modules("torch")
    words = [sys.executable, "-P", "-m", "kit.torch_survey"]
    done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode != 0:
        raise KitError(f"PyTorch does not start in {sys.executable}:\n{done.stderr.strip()}")
    torch = Torch(**json.loads(done.stdout.splitlines()[-1]))
    if numbers(torch.version) < OLDEST_TORCH:
        raise KitError(
            f"{sys.executable} has PyTorch {torch.version}, and Stoker needs 2.10 or later. Set "
            "PYTHON to a Python that has one."
        )
    return torch


def find_program(name: str) -> str | None:
    """pip puts CMake and Ninja beside Python, in a folder that need not be on the PATH."""
    folders = [os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent)]
    return shutil.which(name, path=os.pathsep.join(folders))


def compiler() -> str | None:
    names = [os.environ["CXX"]] if os.environ.get("CXX") else ["c++", "g++", "clang++"]
    return next(filter(None, map(find_program, names)), None)


def physical_cores(
    allowed: Iterable[int], cpus: Path = Path("/sys/devices/system/cpu")
) -> list[int]:
    """One hardware thread of each core, socket by socket. Where a sandbox hides the topology, each
    thread counts as a core."""
    first: dict[tuple[int, int], int] = {}
    for cpu in sorted(allowed):
        topology = cpus / f"cpu{cpu}" / "topology"
        try:
            socket = int((topology / "physical_package_id").read_text())
            lowest_sibling = numbers((topology / "thread_siblings_list").read_text())[0]
        except (OSError, ValueError, IndexError):
            socket, lowest_sibling = 0, cpu
        first.setdefault((socket, lowest_sibling), cpu)
    return [first[core] for core in sorted(first)]
