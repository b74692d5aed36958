"""Writes docs/reference/commands.md."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from manual import REFERENCE, command_help
from manual.command_help import Command, Flag
from manual.markup import fenced, inline, joined, link_to_heading, outside_code, table

PAGE = REFERENCE / "commands.md"
OPTIONS = REFERENCE / "options.md"

FLAGS = """\
## Flags

A flag can be written as `--batch_size=64`, `--batch_size 64` or `--batch-size=64`. A switch such as
`--shuffle` is turned off by `--noshuffle` or `--shuffle=false`.

`--config=FILE` reads flags from a YAML file in UTF-8, and the command line overrides it. Paths in
the file are relative to the working folder, and may start with `~/`.

```yaml
data: [photos/train-*, more/train@8]
batch_size: 64
shuffle: true
```

The commands that read data share the [input options](options.md). The tables below repeat one of
those only where a command gives it another meaning or default. Every command takes these flags:"""


def _sentences(plain: str) -> str:
    """A terminal's text has few backticks, and its stars are those of globs."""
    flag = re.compile(r"(?<![\w-])--\w[\w-]*(?:=[^\s,;)]*[^\s,;).:])?")
    text = outside_code(plain, lambda part: flag.sub(r"`\g<0>`", part))
    return inline(outside_code(text, lambda part: part.replace("*", "\\*")), PAGE)


def _description(plain: str) -> Iterator[str]:
    """Its indented lines are examples, or columns that must stay aligned."""
    for paragraph in plain.split("\n\n"):
        for is_indented, lines in groupby(paragraph.splitlines(), lambda line: line[:1] == " "):
            text = textwrap.dedent("\n".join(lines))
            language = "sh" if text.startswith("stoker ") else "text"
            yield fenced(language, text) if is_indented else _sentences(text)


def _flag_table(flags: list[Flag]) -> str:
    def row(flag: Flag) -> list[str]:
        meaning = re.sub(r" \[([^\[\]]+)\]$", r" The default is `\1`.", flag.help)
        return [f"`{flag.usage}`", _sentences(meaning)]

    return table(["Flag", "Meaning"], map(row, flags))


def _option_groups() -> dict[str, list[str]]:
    sections = re.split(r"^## (.*)$", OPTIONS.read_text(), flags=re.MULTILINE)[1:]
    return {
        heading: re.findall(r"^### `(\w+)`$", body, re.MULTILINE)
        for heading, body in zip(sections[::2], sections[1::2], strict=True)
    }


def _input_options(command: Command, options: set[Flag], groups: dict[str, list[str]]) -> str:
    def links(names: list[str]) -> str:
        return ", ".join(link_to_heading(name, OPTIONS.name) for name in names)

    own = {flag.name for flag in command.flags}
    usual = {flag.name for flag in command.flags if flag in options}
    items = []
    for heading, names in groups.items():
        taken = [name for name in names if name in usual]
        lacking = [name for name in names if name not in own]
        group = link_to_heading(heading, OPTIONS.name, heading)
        if not taken:
            continue
        if not lacking:
            items.append(f"- {group}")
        elif len(lacking) < len(taken):
            items.append(f"- {group}, without {links(lacking)}")
        else:
            items.append(f"- {group}, only {links(taken)}")
    if all(name in own for names in groups.values() for name in names):
        return "It takes all the [input options](options.md)."
    return joined(["It also takes these groups of input options:", "\n".join(items)])


def _section(
    command: Command, shared: set[Flag], options: set[Flag], groups: dict[str, list[str]]
) -> Iterator[str]:
    yield f"## `stoker {command.name}`"
    yield fenced("text", command.usage)
    yield from _description(command.description)
    for heading, flags in command.groups.items():
        if own := [flag for flag in flags if flag not in shared | options]:
            yield f"**{_sentences(heading)}**"
            yield _flag_table(own)
    if options.intersection(command.flags):
        yield _input_options(command, options, groups)


def text(installation: Path) -> str:
    commands, notes = command_help.read(installation / "bin" / "stoker")
    groups = _option_groups()
    counts = Counter(flag for command in commands for flag in command.flags)
    shared = [flag for flag, count in counts.items() if count == len(commands)]
    # Most commands show an input option just as the option table has it.
    usual = {flag.name: flag for flag in sorted(counts, key=counts.__getitem__)}
    options = {usual[name] for names in groups.values() for name in names if name in usual}

    rows = ([link_to_heading(f"stoker {each.name}"), _sentences(each.summary)] for each in commands)
    blocks = ["# Commands", table(["Command", "Purpose"], rows), *_description(notes)]
    blocks += [FLAGS, _flag_table(shared)]
    for command in commands:
        blocks += _section(command, set(shared), options, groups)
    return joined(blocks)
