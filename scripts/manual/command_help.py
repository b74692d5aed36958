"""Runs the program for its --help, and takes that apart."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

# A heading, and under it lines that are all indented, of which the first is a flag.
_GROUP = re.compile(r"^(\S.*):\n(  --.*\n(?:  .*\n)*)", re.MULTILINE)
# A placeholder in single quotes may have a space in it.
_FLAG = re.compile(r"  (--(\w+)(?:='[^']*'|\S*))\s+(.*)", re.DOTALL)


@dataclass(frozen=True)
class Flag:
    name: str
    usage: str
    help: str


@dataclass(frozen=True)
class Command:
    name: str
    summary: str
    usage: str
    description: str
    groups: dict[str, list[Flag]]

    @property
    def flags(self) -> list[Flag]:
        return [flag for group in self.groups.values() for flag in group]


def _help(program: Path, *words: str) -> str:
    return subprocess.check_output([program, *words, "--help"], text=True)


def _flag(entry: str) -> Flag:
    found = _FLAG.fullmatch(entry)
    if found is None:
        raise ValueError(f"this part of a --help is not a flag with its help: {entry!r}")
    return Flag(found[2], found[1], " ".join(found[3].split()))


def _command(program: Path, name: str, summary: str) -> Command:
    usage, text = _help(program, name).removeprefix("Usage: ").split("\n\n", 1)
    groups = list(_GROUP.finditer(text))
    # A description may have a list that looks like a group, but then more of it follows.
    first = len(groups) - 1
    while first > 0 and not text[groups[first - 1].end() : groups[first].start()].strip():
        first -= 1
    flags = {
        group[1]: [_flag(entry) for entry in re.split(r"\n(?=  --)", group[2])]
        for group in groups[first:]
    }
    return Command(name, summary, usage, text[: groups[first].start()].rstrip(), flags)


def read(program: Path) -> tuple[list[Command], str]:
    """Returns the commands, and what `stoker --help` says after its list of them."""
    _, _, listed, notes = _help(program).split("\n\n", 3)
    commands = [_command(program, *line.split(maxsplit=1)) for line in listed.splitlines()]
    return commands, notes.rstrip()
