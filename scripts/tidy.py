"""Runs clang-tidy on sources, and on the headers that they include: tidy.py SOURCE…

Most of a run goes on the headers of other libraries. So those are precompiled, and sources with
the same options are checked several at a time, as in a unity build.
"""

import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BUILD = Path("build-lint").resolve()
MOST_TOGETHER = 12

TENSORS = re.compile(
    r"^#include (<ATen|.*/(layers|model|policy_heads|resnet|optim/weights)\.h)", re.MULTILINE
)
# Some checks look for these only in the file that the command names.
ONLY_IN_MAIN_FILE = re.compile(
    r"^ *(using [\w:]+;|namespace \w+ =|#(if|define|include <(assert|ctype|errno|math|signal|std\w+"
    r"|string|time|limits|float|inttypes|locale|setjmp|wchar)\.h>))",
    re.MULTILINE,
)


def compiler_options() -> list[str]:
    """Clang has to be shown the standard library and the C headers that GCC compiles with.

    A precompiled header serves only sources with its own options, so those are made alike.
    """

    def ask(question: str) -> str:
        return subprocess.check_output([os.environ["CXX"], question], text=True).strip()

    return [
        "--no-default-config",
        f"--sysroot={ask('-print-sysroot') or '/'}",
        f"--gcc-install-dir={Path(ask('-print-libgcc-file-name')).parent}",
        *("-O0", "-fPIC", "-std=c++20", "-fno-openmp", "-fno-stack-protector", "-pthread"),
        *("-fvisibility=default", "-fvisibility-inlines-hidden", "-Wno-unknown-warning-option"),
        f"-isystem{BUILD / 'stoker-libtorch'}",
        f"-isystem{os.environ['CMAKE_PREFIX_PATH']}/include",
    ]


def headers_for(source: Path) -> str:
    """Which of cmake/precompiled suits it."""
    if TENSORS.search(source.read_text()):
        return "tensors"
    return {"tests": "tests", "cli": "json", "trainer": "json"}.get(source.parts[0], "standard")


def batches_of(sources: list[Path]) -> Iterator[list[Path]]:
    """Each begins with its main file."""
    # Up to the name of its target's folder.
    commands = {
        Path(entry["file"]).resolve(): entry["command"].split(".dir/")[0]
        for entry in json.loads((BUILD / "compile_commands.json").read_text())
    }
    alike = defaultdict(list)
    for source in sources:
        # The pipeline's folders are compiled apart, so their private names may be the same.
        folder = source.parts[:2] if source.parts[0] in ("pipeline", "tools") else ()
        alike[commands.get(source.resolve(), source), folder, headers_for(source)].append(source)
    for group in alike.values():
        mains = [source for source in group if ONLY_IN_MAIN_FILE.search(source.read_text())]
        ordered = mains + [source for source in group if source not in mains]
        count = max(len(mains), -(-len(group) // MOST_TOGETHER))
        yield from (ordered[first::count] for first in range(count))


def precompiling(name: str, options: list[str]) -> list[str]:
    header = ["-x", "c++-header", f"cmake/precompiled/{name}.h", "-o", f"{BUILD / name}.pch"]
    return [
        "clang++-22",
        *options,
        "-DNDEBUG",
        "-DFMT_SHARED",
        "-fpch-instantiate-templates",
        *header,
    ]


def checking(batch: list[Path], options: list[str]) -> list[str]:
    extra = [*options, "-include-pch", f"{BUILD / headers_for(batch[0])}.pch"]
    extra += [f"--include={source.resolve()}" for source in batch[1:]]
    arguments = [f"--extra-arg={argument}" for argument in extra]
    return ["clang-tidy", "-p", str(BUILD), "--quiet", *arguments, str(batch[0])]


def all_succeed(commands: Iterable[list[str]]) -> bool:
    jobs = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or len(os.sched_getaffinity(0)))
    with ThreadPoolExecutor(jobs) as pool:
        return not any(list(pool.map(subprocess.call, commands)))


def main() -> None:
    # Each run reads a whole precompiled header into new memory. Huge pages save a sixth of that.
    os.environ["GLIBC_TUNABLES"] = "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=67108864"
    sources = [Path(name) for name in sys.argv[1:]]
    options = compiler_options()
    # Largest first, so that no core idles at the end.
    batches = sorted(batches_of(sources), key=lambda batch: -sum(s.stat().st_size for s in batch))
    clean = all_succeed(
        precompiling(name, options) for name in set(map(headers_for, sources))
    ) and all_succeed(checking(batch, options) for batch in batches)
    sys.exit(0 if clean else 1)


if __name__ == "__main__":
    main()
