"""Checks that includes run one way, down to the runtime: check_includes.py FILE…"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# From the bottom up. A file may include its own layer and the rows above its own in this list, so
# the layers of one row know nothing of each other. A header that the manual shows keeps its path,
# and is named here beside the folder that it belongs to.
ROWS: list[list[list[str]]] = [
    [["runtime/"]],
    [["pipeline/core/", "pipeline/transform.h"]],
    [["pipeline/io/"]],
    [["pipeline/formats/"]],
    [["pipeline/layout/"]],
    [["pipeline/dataset/", "pipeline/dataset.h"]],
    [["pipeline/image/"], ["pipeline/text/"], ["pipeline/lc0/"], ["pipeline/arrow/"]],
    [["pipeline/features/", "pipeline/features.h"]],
    [["pipeline/input/", "pipeline/input.h"]],
    [
        [
            "tools/",
            "pipeline/benchmark.h",
            "pipeline/convert/",
            "pipeline/summary/",
            "pipeline/tuning.h",
            "pipeline/verdict.h",
        ]
    ],
    [["trainer/"]],
    [["cli/"], ["python/"], ["c/"]],
]
# Within the runtime. The headers at its top are its interface, which all of these may use.
RUNTIME_ROWS: list[list[list[str]]] = [
    [["runtime/state/"], ["runtime/queues/"]],
    [["runtime/scheduler/"]],
    [["runtime/stages/"]],
]
# A program that includes only dataset.h can name recipes and Mixup's options.
ALLOWED = {
    ("pipeline/dataset.h", "pipeline/image/mixing.h"),
    ("pipeline/dataset.h", "pipeline/image/recipe.h"),
}
PRODUCT = ("runtime/", "pipeline/", "tools/", "trainer/", "cli/", "python/", "c/")


def layer_of(path: str, rows: list[list[list[str]]]) -> tuple[int, int] | None:
    for height, row in enumerate(rows):
        for place, layer in enumerate(row):
            if path.startswith(tuple(layer)):
                return height, place
    return None


def runs_upwards(source: str, header: str, rows: list[list[list[str]]]) -> bool:
    own, other = layer_of(source, rows), layer_of(header, rows)
    return own is not None and other is not None and own != other and own[0] <= other[0]


def problems_of(source: str, text: str) -> Iterator[str]:
    if not source.startswith(PRODUCT):
        return
    if layer_of(source, ROWS) is None:
        yield f"{source}: it is in no layer. Move it, or add its folder to check_includes.py."
    for header in re.findall(r'^#include "stoker/(.*)"', text, re.MULTILINE):
        upwards = any(runs_upwards(source, header, rows) for rows in (ROWS, RUNTIME_ROWS))
        if upwards and (source, header) not in ALLOWED:
            yield f"{source}: it includes {header}, which is in no layer below its own."


def main() -> None:
    problems = [one for name in sys.argv[1:] for one in problems_of(name, Path(name).read_text())]
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
