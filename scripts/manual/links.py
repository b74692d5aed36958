"""Finds the links and the anchors of a Markdown file, as GitHub reads it."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt
from markdown_it.token import Token

_PARSER = MarkdownIt("commonmark").enable("table")


@dataclass(frozen=True)
class Link:
    """A link or a picture within the project."""

    written: str
    line: int
    target: Path
    anchor: str


def tokens_of(text: str) -> list[Token]:
    return list(_PARSER.parse(text))


def anchor_of(heading: str) -> str:
    """Takes a heading's text without its markup."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def anchors_in(text: str) -> set[str]:
    anchors: set[str] = set()
    tokens = tokens_of(text)
    for index, token in enumerate(tokens):
        if token.type != "heading_open":
            continue
        parts = tokens[index + 1].children or []
        words = "".join(part.content for part in parts if part.type in ("text", "code_inline"))
        # GitHub and MkDocs number a repeated heading in different ways, so only the first counts.
        anchors.add(anchor_of(words))
    return anchors


class _HtmlAddresses(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.found: list[str] = []
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.found += [value for name, value in attrs if name in ("href", "src") and value]


def _addresses(token: Token) -> Iterator[str]:
    if token.type in ("html_block", "html_inline"):
        yield from _HtmlAddresses(token.content).found
    yield from (str(token.attrs[name]) for name in ("href", "src") if name in token.attrs)
    for child in token.children or []:
        yield from _addresses(child)


def links_in(page: Path) -> Iterator[Link]:
    """Leaves out the links to other sites. A link's line is the first of its paragraph."""
    line = 1
    for token in tokens_of(page.read_text()):
        line = token.map[0] + 1 if token.map else line
        for address in _addresses(token):
            parts = urlsplit(address)
            if parts.scheme or parts.netloc:
                continue
            target = os.path.normpath(page.parent / unquote(parts.path)) if parts.path else page
            yield Link(address, line, Path(target), unquote(parts.fragment))
