"""Writes docs/reference/python.md."""

from collections.abc import Iterator

from manual import REFERENCE, python_api
from manual.markup import fenced, is_one_paragraph, joined, link_to_heading, prose, table
from manual.python_api import Entry

PAGE = REFERENCE / "python.md"
MODULES = ["stoker", "stoker.torch", "stoker.jax", "stoker.image"]

HEAD = """\
# Python

This page has every public name of the package. A loader's `**options` are the
[input options](options.md)."""


def _declaration(entry: Entry) -> Iterator[str]:
    if entry.signatures:
        yield fenced("python", "\n".join(entry.signatures))
    yield prose(entry.doc, "python", PAGE)


def _section(module: str, entry: Entry) -> Iterator[str]:
    yield f"### `{module}.{entry.name}`"
    yield from _declaration(entry)
    if "TypedDict" in entry.bases:
        yield "Its keys are the [input options](options.md)."
        return
    if entry.bases:
        yield f"It derives from {' and '.join(f'`{base}`' for base in entry.bases)}."
    values = [each for each in entry.members if each.kind == "value" and is_one_paragraph(each.doc)]
    if values:
        rows = ([f"`{each.signatures[0]}`", prose(each.doc, "python", PAGE)] for each in values)
        yield table(["Attribute", "Meaning"], rows)
    for member in entry.members:
        if member not in values:
            yield f"#### `{entry.name}.{member.name}`"
            yield from _declaration(member)


def text() -> str:
    rows, blocks = [], []
    for module, doc, entries in python_api.read(MODULES):
        names = (link_to_heading(f"{module}.{e.name}", text=f"`{e.name}`") for e in entries)
        rows.append([link_to_heading(module), ", ".join(names)])
        blocks += [f"## `{module}`", prose(doc, "python", PAGE)]
        for entry in entries:
            blocks += _section(module, entry)
    return joined([HEAD, table(["Module", "Names"], rows), *blocks])
