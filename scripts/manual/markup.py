"""Writes Markdown that GitHub and MkDocs read alike."""

import os
import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from manual import ROOT
from manual.links import anchor_of, tokens_of

_CODE_OR_LINK = re.compile(r"(``.+?``|`[^`]+`|\[[^\]]*\]\([^)]*\))", re.DOTALL)
_PAGE_NAME = re.compile(r"(?<![\w/])docs/([\w/-]+\.md)(#[\w-]+)?")


def joined(blocks: Iterable[str]) -> str:
    return "\n\n".join(block for block in blocks if block)


def fenced(language: str, code: str) -> str:
    return f"```{language}\n{code.rstrip()}\n```"


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        flat = (" ".join(cell.split()).replace("|", "\\|") for cell in cells)
        return f"| {' | '.join(flat)} |"

    return "\n".join([line(head), "|---" * len(head) + "|", *map(line, rows)])


def link_to_heading(heading: str, page: str = "", text: str = "") -> str:
    return f"[{text or f'`{heading}`'}]({page}#{anchor_of(heading)})"


def relative(target: Path, page: Path) -> str:
    return os.path.relpath(target, page.parent)


def outside_code(text: str, change: Callable[[str], str]) -> str:
    """Applies `change` to all but the code spans and the links."""
    parts = _CODE_OR_LINK.split(text)
    return "".join(part if index % 2 else change(part) for index, part in enumerate(parts))


def inline(text: str, page: Path) -> str:
    """Keeps `<T>` from being taken for HTML, and makes a link of a name like docs/data.md."""

    def link(name: re.Match[str]) -> str:
        return f"[{name[1]}]({relative(ROOT / 'docs' / name[1], page)}{name[2] or ''})"

    return outside_code(text, lambda part: _PAGE_NAME.sub(link, part.replace("<", "&lt;")))


def prose(comment: str, language: str, page: Path) -> str:
    """Fits a comment or a docstring into `page`. Its indented blocks are code in `language`."""
    lines = comment.splitlines()
    blocks = []
    for token in tokens_of(comment):
        if token.level > 0 or token.map is None:
            continue
        text = "\n".join(lines[slice(*token.map)]).rstrip()
        if token.type == "code_block":
            blocks.append(fenced(language, textwrap.dedent(text)))
        elif token.type == "fence":
            blocks.append(text)
        elif token.type == "heading_open":
            blocks.append(f"**{text.lstrip('# ')}**")
        else:
            blocks.append(inline(text, page))
    return joined(blocks)


def is_one_paragraph(comment: str) -> bool:
    """Whether it fits in a cell of a table. An empty one does."""
    return [token.type for token in tokens_of(comment)][::3] in ([], ["paragraph_open"])
