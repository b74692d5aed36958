"""Runs a page's blocks in order, as a reader would. It takes over the process that calls it."""

import os
import re
import subprocess
import sys
import time
import types
from pathlib import Path

from blocks import Block, blocks_in

PROGRAMS = Path(__file__).parent / "programs"
ALONE = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def _python(block: Block) -> None:
    # The padding makes a traceback show the page's own lines.
    code = compile("\n" * block.line + block.code, str(block.page), "exec", dont_inherit=True)
    exec(code, vars(sys.modules["__main__"]))


def _shell(block: Block) -> None:
    # These launchers listen on every interface, so where that is allowed they get only loopback.
    has_ranks = re.search("torchrun|mpirun|--worker_replicas", block.code)
    is_alone = (
        has_ranks and subprocess.call(["env", *ALONE, "true"], stderr=subprocess.DEVNULL) == 0
    )
    subprocess.run([*(ALONE if is_alone else []), "bash", "-e", "-c", block.code], check=True)


def _program(block: Block, build: Path) -> None:
    uses_libtorch = re.search(r'#include [<"](torch|stoker/trainer)/', block.code)
    component = "c" if block.language == "c" else "trainer" if uses_libtorch else "pipeline"
    source = build.parent / f"line{block.line}.{block.language}"
    source.write_text(f'#line {block.line + 1} "{block.page}"\n{block.code}')
    settings = ["-GNinja", f"-DSOURCE={source}", f"-DCOMPONENT={component}"]
    subprocess.run(
        ["cmake", "-S", PROGRAMS, "-B", build, *settings], check=True, stdout=subprocess.DEVNULL
    )
    subprocess.run(["cmake", "--build", build], check=True)
    subprocess.run([build / "example"], check=True)


def run_page(page: Path, scratch: Path) -> None:
    """The folder above `scratch` is the page's too, for what a reader would not see."""
    os.chdir(scratch)
    sys.path.insert(0, str(scratch))
    sys.argv = [""]
    sys.modules["__main__"] = types.ModuleType("__main__")
    for block in blocks_in(page):
        print(f"--- {block}, {block.file_name or block.language}", flush=True)
        start = time.monotonic()
        if block.file_name:
            Path(block.file_name).parent.mkdir(parents=True, exist_ok=True)
            Path(block.file_name).write_text(block.code)
            continue
        if block.language == "python":
            _python(block)
        elif block.language == "sh":
            _shell(block)
        else:
            _program(block, scratch.parent / "build")
        print(f"--- It took {time.monotonic() - start:.1f} s.", flush=True)
