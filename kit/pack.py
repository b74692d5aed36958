"""Writes the GPU kit: an archive that tests and measures Stoker on a machine with no network."""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from PIL import Image

from kit import ROOT, KitError, staging

# The benchmark shrinks its photographs to this before it cuts views from them.
PHOTO_SIDE = 2000
MAX_PHOTOS = 16


def parse_arguments() -> argparse.Namespace:
    # The script gives the options that are required here.
    usage = "./run gpu-kit [--output=FILE] [--photos=DIR [--credits=FILE]]"
    parser = argparse.ArgumentParser(prog="./run gpu-kit", usage=usage, description=__doc__)
    add = parser.add_argument
    add("--output", type=Path, metavar="FILE", default=ROOT / "build" / "gpu-kit.tar.gz")
    add("--photos", type=Path, metavar="DIR", required=True, help="JPEGs, in place of Debian's")
    add("--credits", type=Path, metavar="FILE", help="who took them, and their licences")
    add("--build", type=Path, metavar="DIR", default=ROOT / "build", help="has the pipeline")
    add(
        "--wheels", type=Path, metavar="FILE", nargs="+", required=True, help="Stoker's, and others"
    )
    return parser.parse_args()


def add_photographs(folder: Path, source: Path, credits_file: Path | None) -> None:
    paths = sorted(p for p in source.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg"))
    if not paths:
        raise KitError(f"there is no JPEG under {source}. Pass --photos a folder of photographs.")
    folder.mkdir()
    for number, path in enumerate(paths[:MAX_PHOTOS]):
        with Image.open(path) as file:
            photograph = file.convert("RGB")
        photograph.thumbnail((PHOTO_SIDE, PHOTO_SIDE))
        copy = folder / f"{number:02}-{path.stem}.jpg"
        photograph.save(copy, quality=92, subsampling="4:4:4", optimize=True)
    if credits_file:
        change = f"These copies were shrunk to {PHOTO_SIDE} pixels, compressed again and numbered."
        (folder / "CREDITS").write_text(f"{change}\n\n{credits_file.read_text()}")


def python_version(wheels: list[Path]) -> str:
    for wheel in wheels:
        if found := re.match(r"stoker-[^-]+-cp(\d)(\d+)-", wheel.name):
            return f"{found[1]}.{found[2]}"
    raise KitError("none of --wheels is Stoker's. `./run gpu-kit` builds it.")


def revision() -> str | None:
    """A source archive has none."""
    if not shutil.which("git"):
        return None
    words = ["git", "-C", str(ROOT), "describe", "--always", "--dirty"]
    return subprocess.run(words, capture_output=True, text=True).stdout.strip() or None


def copy_without_arrow(wheel: Path, copy: Path) -> None:
    """Arrow alone would fill the kit, which reads no table."""
    with zipfile.ZipFile(wheel) as whole, zipfile.ZipFile(copy, "w") as smaller:
        for member in whole.infolist():
            if not re.match(r"stoker/lib/lib(arrow|parquet|stoker_arrow)", member.filename):
                smaller.writestr(member, whole.read(member))


def pack(args: argparse.Namespace, folder: Path) -> None:
    python = python_version(args.wheels)
    staging.add_sources(folder)
    staging.add_prebuilt(folder, args.build)
    add_photographs(folder / "photographs", args.photos, args.credits)
    (folder / "wheels").mkdir()
    for wheel in args.wheels:
        copy_without_arrow(wheel, folder / "wheels" / wheel.name)
    manifest = {
        "revision": revision(),
        "optimised": staging.cache_entry(args.build, "CMAKE_BUILD_TYPE").startswith("Rel"),
        "glibc": staging.needed_glibc(folder),
        "python": python,
    }
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=1) + "\n")
    staging.write_archive(folder, args.output)
    print(
        f"Wrote {args.output} ({args.output.stat().st_size / 1e6:.1f} MB), for Python {python} and "
        f"glibc {manifest['glibc']} or later. On the GPU machine:\n"
        f"  tar -xzf {args.output.name} && {staging.NAME}/check"
    )


if __name__ == "__main__":
    arguments = parse_arguments()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, staging.NAME).mkdir()
            pack(arguments, Path(scratch, staging.NAME))
    except (KitError, OSError) as error:
        sys.exit(f"stoker: {error}")
