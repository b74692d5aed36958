"""Fits the kit's wheels and its C++ runtime to this machine. Nothing outside the kit changes."""

import os
import shutil
import subprocess
import zipfile
from collections.abc import Iterable
from pathlib import Path

from kit import ROOT, machine
from kit.staging import newest_symbol_version

CXX_RUNTIME = ROOT / ".env" / "cxx"
WHEELS = ROOT / ".env" / "wheels"


def link_newest_runtime(candidates: Iterable[Path], folder: Path) -> None:
    """A process has one libstdc++, and the newest serves what any older compiler has built."""
    existing = (path for path in candidates if path.is_file())
    newest = max(existing, key=lambda path: newest_symbol_version(path, "GLIBCXX"))
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "libstdc++.so.6").symlink_to(newest)
    if (unwinder := newest.with_name("libgcc_s.so.1")).is_file():
        (folder / unwinder.name).symlink_to(unwinder)


def choose_runtime(torch: machine.Torch) -> None:
    candidates = [ROOT / "lib" / "stoker" / "cxx" / "libstdc++.so.6", Path(torch.cxx_runtime)]
    if compiler := machine.compiler():
        words = [compiler, "-print-file-name=libstdc++.so.6"]
        named = subprocess.run(words, capture_output=True, text=True).stdout.strip()
        candidates.append(Path(named).resolve())
    link_newest_runtime(candidates, CXX_RUNTIME)


def unpack_wheel(wheel: Path, folder: Path) -> None:
    """The machine may have no pip."""
    partial = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            path = Path(archive.extract(member, partial))
            path.chmod(path.stat().st_mode | member.external_attr >> 16 & 0o111)
    shutil.rmtree(folder, ignore_errors=True)
    partial.rename(folder)


def unpack_wheels(source: Path, destination: Path) -> list[Path]:
    """Returns the folders to import from. Stoker is always the kit's. Of the others, a package
    that the machine has is left to it, since its JAX may need that version."""
    folders = []
    for wheel in sorted(source.glob("*.whl")):
        name = wheel.name.partition("-")[0]
        if name == "stoker" or not machine.has_module(name):
            folders.append(destination / name)
            unpack_wheel(wheel, folders[-1])
    return folders


def prepended(variable: str, folders: Iterable[Path]) -> str:
    return os.pathsep.join(filter(None, [*map(str, folders), os.environ.get(variable)]))


def prepare(torch: machine.Torch) -> dict[str, str]:
    """Returns the variables for a Python that uses the kit's wheels."""
    choose_runtime(torch)
    return {
        "PYTHONPATH": prepended("PYTHONPATH", unpack_wheels(ROOT / "wheels", WHEELS)),
        "LD_LIBRARY_PATH": prepended("LD_LIBRARY_PATH", [CXX_RUNTIME]),
    }
