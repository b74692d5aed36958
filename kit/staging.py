"""Puts a kit's sources and prebuilt libraries in a folder, and packs the folder."""

import re
import shutil
import subprocess
import tarfile
from pathlib import Path

from kit import ROOT, KitError

NAME = "gpu-kit"
MAX_BYTES = 30_000_000
# Whole folders, so that no list of sources has to follow the project's.
FOLDERS = (
    *("bench", "cli", "cmake", "examples", "kit"),
    *("pipeline", "runtime", "tests", "tools", "trainer"),
)


def cache_entry(build: Path, name: str) -> str:
    cache = build / "CMakeCache.txt"
    if not cache.is_file():
        raise KitError(f"{build} is not a build folder. `./run build` makes one.")
    found = re.search(rf"^{name}:\w+=(.*)$", cache.read_text(), re.MULTILINE)
    return found[1] if found else ""


def add_sources(folder: Path) -> None:
    for name in FOLDERS:
        shutil.copytree(
            ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", ".*")
        )
    shutil.copy(ROOT / "LICENSE", folder)
    shutil.move(folder / "kit" / "check", folder)


def add_prebuilt(folder: Path, build: Path) -> None:
    words = [cache_entry(build, "CMAKE_COMMAND"), "--install", str(build), "--component=gpu_kit"]
    done = subprocess.run([*words, "--prefix", str(folder)], capture_output=True, text=True)
    if done.returncode != 0:
        raise KitError(f"the libraries of {build} could not be copied:\n{done.stderr.strip()}")
    if not (folder / "bin" / "stoker").is_file():
        raise KitError(f"{build} was configured without the tests. Pass -DSTOKER_BUILD_TESTS=ON.")


def newest_symbol_version(file: Path, family: str) -> tuple[int, ...]:
    """The highest version, such as GLIBC_2.34, that a binary defines or asks for."""
    found = re.findall(rb"\0%b_(\d[\d.]*)(?=\0)" % family.encode(), file.read_bytes())
    return max((tuple(map(int, version.split(b"."))) for version in found), default=())


def needed_glibc(folder: Path) -> str:
    binaries = [folder / "bin" / "stoker", *(folder / "lib").rglob("*.so*")]
    return ".".join(map(str, max(newest_symbol_version(file, "GLIBC") for file in binaries)))


def write_archive(folder: Path, output: Path, max_bytes: int = MAX_BYTES) -> None:
    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    partial = output.with_name(f"{output.name}.partial")
    try:
        with tarfile.open(partial, "w:gz", compresslevel=9) as archive:
            archive.add(folder, NAME, filter=anonymous)
        if (size := partial.stat().st_size) >= max_bytes:
            raise KitError(
                f"{output} would have {size / 1e6:.1f} MB, and must stay under "
                f"{max_bytes / 1e6:g} MB. Pass --photos a folder with fewer photographs."
            )
        partial.replace(output)
    finally:
        partial.unlink(missing_ok=True)
