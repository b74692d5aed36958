"""Finds the examples in a page of the manual."""

import re
from dataclasses import dataclass
from pathlib import Path

from manual import DOCS, ROOT
from manual.links import tokens_of

PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
RUN = ("python", "sh", "cpp", "c")
# A block in any other language is refused, so that `bash` or `py` cannot go untested by mistake.
SHOWN = ("text", "cmake", "json", "toml", "yaml")

_FILE_NAME = re.compile(r"(?:#|//|/\*) *(\w[\w./-]*\.[A-Za-z]\w*) *(?:\*/)?\n")
_NOT_RUN = re.compile(r"<!-- not run: \S.*-->\s*")


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    language: str
    code: str
    file_name: str | None
    """If it has one, the block is written to that file and not run."""

    def __str__(self) -> str:
        return f"{self.page.name}:{self.line}"


def blocks_in(page: Path) -> list[Block]:
    """Returns the blocks that are run or written, in their order."""
    blocks = []
    before = None
    for token in tokens_of(page.read_text()):
        is_excused = before and before.type == "html_block" and _NOT_RUN.fullmatch(before.content)
        before = token
        if token.type != "fence" or is_excused:
            continue
        name = _FILE_NAME.match(token.content)
        block = Block(page, token.map[0] + 1, token.info.strip(), token.content, name and name[1])
        if block.file_name or block.language in RUN:
            blocks.append(block)
        elif block.language not in SHOWN:
            known = ", ".join(RUN + SHOWN)
            raise ValueError(f"{block}: the language is '{block.language}'. Choose among {known}.")
    return blocks
