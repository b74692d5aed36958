"""Writes docs/reference/cpp/, from the headers that are installed."""

from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from manual import REFERENCE, ROOT, cpp_header
from manual.cpp_header import Declaration
from manual.markup import fenced, is_one_paragraph, joined, link_to_heading, prose, relative, table

FOLDER = REFERENCE / "cpp"


@dataclass(frozen=True)
class Topic:
    """A header goes to the first topic that has a pattern for it, in the order of the patterns."""

    name: str
    title: str
    summary: str
    patterns: tuple[str, ...]


TOPICS = (
    Topic(
        "input",
        "Reading data",
        "These headers turn files into batches. Link `stoker::pipeline`.",
        (
            *("pipeline/input.h", "pipeline/dataset.h", "pipeline/dataset/*"),
            *("pipeline/features.h", "pipeline/transform.h", "pipeline/core/batch.h"),
            *("pipeline/core/array.h", "pipeline/core/defaulted.h"),
        ),
    ),
    Topic(
        "formats",
        "Formats and storage",
        "These headers find and open data, and let you add a format. Link `stoker::pipeline`.",
        ("pipeline/core/catalog.h", "pipeline/core/*", "pipeline/formats/*", "pipeline/io/*"),
    ),
    Topic(
        "images",
        "Images",
        "These headers decode and augment images. Link `stoker::pipeline`.",
        ("pipeline/image/recipe.h", "pipeline/image/operations.h", "pipeline/image/*"),
    ),
    Topic(
        "text",
        "Tokens",
        "These headers tokenize text and pack the tokens into rows. Link `stoker::pipeline`.",
        ("pipeline/text/packing.h", "pipeline/text/*"),
    ),
    Topic(
        "lc0",
        "Leela Chess Zero",
        "These headers read Lc0's games, and train its networks. Link `stoker::pipeline`, or "
        "`stoker::trainer` for those in `trainer/`.",
        ("pipeline/lc0/*", "trainer/lc0/*"),
    ),
    Topic(
        "queues",
        "Queues",
        "These queues work between any threads, with no pipeline. Link `stoker::runtime`.",
        ("runtime/queues/queue.h", "runtime/queues/*"),
    ),
    Topic(
        "runtime",
        "Flows and streams",
        "These headers build and run a pipeline over any type. Link `stoker::runtime`.",
        ("runtime/flow.h", "runtime/stream.h", "runtime/sources.h", "runtime/*.h"),
    ),
    Topic(
        "trainer",
        "The trainer",
        "These headers train a libtorch model. Link `stoker::trainer`.",
        ("trainer/tensors.h", "trainer/trainer.h", "trainer/module_task.h", "trainer/*"),
    ),
    Topic(
        "tools",
        "Tools",
        "These headers do the work of `bench`, `tune`, `convert`, `inspect` and the other "
        "commands, and write TensorBoard's files. Link `stoker::pipeline`.",
        ("pipeline/*", "tools/*"),
    ),
    Topic("c", "The C interface", "This header serves C. Link `stoker::c`.", ("c/*",)),
)

INDEX = """\
# C++ and C

These pages have the public declarations of every header that Stoker installs. A name in a `detail`
namespace is not for users, and is left out."""


def _runs(declarations: list[Declaration]) -> list[list[Declaration]]:
    """A comment speaks for the functions or the values that follow its own with no empty line."""
    runs: list[list[Declaration]] = []
    for each in declarations:
        first = runs[-1][0] if runs else None
        if first and each.follows_closely and each.kind == first.kind == "function":
            runs[-1].append(each)
        else:
            runs.append([each])
    return runs


def _values(values: list[Declaration], head: str, page: Path) -> str:
    if not any(each.comment for each in values):
        return fenced("cpp", "\n".join(each.code for each in values))
    rows = ([f"`{each.code.rstrip(';')}`", prose(each.comment, "cpp", page)] for each in values)
    return table([head, "Meaning"], rows)


def _heading(run: list[Declaration], owner: str) -> str:
    """The `stoker` namespace is taken for granted."""
    scope = owner or run[0].namespace.removeprefix("stoker").removeprefix("::")
    names = list(dict.fromkeys(each.name or each.kind for each in run))
    return ", ".join([f"{scope}::{names[0]}" if scope else names[0], *names[1:]])


def _blocks(declarations: list[Declaration], page: Path, owner: str = "") -> Iterator[str]:
    language = "c" if page.stem == "c" else "cpp"
    # A type's short values come first, in a table, so that no function's heading stands over them.
    values = [
        each
        for each in declarations
        if owner and each.kind == "value" and is_one_paragraph(each.comment)
    ]
    if values:
        yield _values(values, "Member", page)
    for run in _runs([each for each in declarations if each not in values]):
        first = run[0]
        if first.kind != "note":
            heading = _heading(run, owner)
            yield f"{'####' if owner else '###'} `{heading}`"
            yield fenced(language, "\n".join(each.code for each in run))
        yield prose(first.comment, language, page)
        if first.members:
            yield from _blocks(first.members, page, heading)


def _public_headers(installation: Path) -> dict[str, list[Declaration]]:
    """The installation says which headers are public, and the checkout has their newest text."""
    folder = installation / "include" / "stoker"
    names = sorted(str(path.relative_to(folder)) for path in folder.glob("*/**/*.h"))
    if not names:
        raise FileNotFoundError(f"{folder} has no headers, so it is no installation of Stoker")
    headers = {name: cpp_header.read(ROOT / name) for name in names}
    return {name: found for name, found in headers.items() if any(each.code for each in found)}


def _contents(headers: dict[str, list[Declaration]], page: str = "") -> str:
    def names(declarations: list[Declaration]) -> str:
        headings = (_heading(run, "") for run in _runs(declarations) if run[0].name)
        return ", ".join(link_to_heading(heading, page) for heading in dict.fromkeys(headings))

    rows = ([link_to_heading(name, page), names(found)] for name, found in headers.items())
    return table(["Header", "Declares"], rows)


def texts(installation: Path) -> dict[Path, str]:
    left = _public_headers(installation)
    pages = {}
    index = [INDEX]
    for topic in TOPICS:
        page = FOLDER / f"{topic.name}.md"
        names = [name for pattern in topic.patterns for name in left if fnmatch(name, pattern)]
        headers = {name: left.pop(name) for name in dict.fromkeys(names)}
        index += [f"## [{topic.title}]({page.name})", topic.summary, _contents(headers, page.name)]
        blocks = [f"# {topic.title}", topic.summary, _contents(headers)]
        for name, declarations in headers.items():
            source = f'[`#include "stoker/{name}"`]({relative(ROOT / name, page)})'
            blocks += [f"## `{name}`", source, *_blocks(declarations, page)]
        pages[page] = joined(blocks)
    if left:
        raise ValueError(f"{', '.join(left)} must be given a topic in {__file__}")
    return {FOLDER / "index.md": joined(index), **pages}
