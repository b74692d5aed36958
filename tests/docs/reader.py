"""Gives a process the surroundings of a reader who has installed Stoker in ~/stoker."""

import os
import shlex
import shutil
import sys
from pathlib import Path

LAUNCHERS = ("RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID", "TF_CONFIG")


def set_before_imports() -> None:
    """The pages run side by side, so each gets one thread of PyTorch's, and no GPU."""
    os.environ.update(CUDA_VISIBLE_DEVICES="", JAX_PLATFORMS="cpu", OMP_NUM_THREADS="1")
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    os.environ.setdefault("HF_HOME", str(cache / "huggingface"))
    for name in (*LAUNCHERS, "XDG_CACHE_HOME", "CMAKE_CXX_COMPILER_LAUNCHER"):
        os.environ.pop(name, None)
    # Ranks meet on this machine alone, also in a container that has only root and few cores.
    os.environ.update(
        GLOO_SOCKET_IFNAME="lo",
        PET_LOCAL_ADDR="127.0.0.1",
        OMPI_MCA_btl="self,sm",
        OMPI_ALLOW_RUN_AS_ROOT="1",
        OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
        PRTE_MCA_rmaps_default_mapping_policy=":oversubscribe",
    )
    # A cloud's SDK would otherwise look for real keys, and ask the network for them.
    os.environ.update(
        AWS_ACCESS_KEY_ID="example",
        AWS_SECRET_ACCESS_KEY="example",
        AWS_REGION="us-east-1",
        AWS_ENDPOINT_URL="http://127.0.0.1:9",
        AWS_EC2_METADATA_DISABLED="true",
    )


def _prepend(variable: str, *folders: Path) -> None:
    paths = [*map(str, folders), os.environ.get(variable, "")]
    os.environ[variable] = os.pathsep.join(filter(None, paths))


def move_in(home: Path, installation: Path) -> None:
    (home / "bin").mkdir(parents=True)
    (home / "stoker").symlink_to(installation)
    # conda's compilers have long names.
    for variable, names in {"CC": ("cc", "gcc"), "CXX": ("c++", "g++")}.items():
        if compiler := shutil.which(os.environ.get(variable, names[0])):
            for name in names:
                (home / "bin" / name).write_text(f'#!/bin/sh\nexec {shlex.quote(compiler)} "$@"\n')
                (home / "bin" / name).chmod(0o755)
    os.environ["HOME"] = str(home)
    _prepend("PATH", installation / "bin", home / "bin", Path(sys.executable).parent)
    _prepend("CMAKE_PREFIX_PATH", installation)
    _prepend("PKG_CONFIG_PATH", *installation.glob("lib*/pkgconfig"))
