"""Checks on what users pass, with messages that name the argument."""

import operator
import os
import pathlib
from collections.abc import Iterable
from typing import Literal, SupportsIndex, TypeAlias

from stoker import _core
from stoker._errors import ConfigError

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Iterable[Path]
Auto: TypeAlias = int | Literal["auto"]
Epochs: TypeAlias = int | Literal["endless"]


def whole(name: str, value: object, least: int = 0, most: int = 2**64 - 1) -> int:
    if not isinstance(value, SupportsIndex) or not least <= operator.index(value) <= most:
        bounds = f"at least {least}" if most >= 2**63 else f"from {least} to {most}"
        raise ConfigError(f"{name} must be a whole number, {bounds}, and not {value!r}")
    return operator.index(value)


def auto_or_whole(name: str, value: Auto, most: int = 4096) -> int:
    return 0 if value == "auto" else whole(name, value, 1, most)


def epochs(value: Epochs) -> int:
    return _core.endless if value == "endless" else whole("num_epochs", value, 1)


def one_of(name: str, value: str, *choices: str) -> str:
    if value not in choices:
        raise ConfigError(f"{name} must be {' or '.join(map(repr, choices))}, and not {value!r}")
    return value


def here() -> str:
    """Where relative paths start. They are fixed when they are given, so that chdir moves none."""
    return os.fspath(pathlib.Path.cwd())


def paths(data: Paths) -> list[str]:
    single = isinstance(data, str | bytes | os.PathLike) or not isinstance(data, Iterable)
    found = []
    for path in [data] if single else data:  # type: ignore[union-attr]
        if not isinstance(path, str | bytes | os.PathLike):
            raise ConfigError(
                f"data must be a path or a pattern, or a list of them, and not a "
                f"{type(data).__name__} like this. For Python's own objects, such as a PyTorch "
                "Dataset, there are stoker.from_values and stoker.from_iterable."
            )
        found.append(os.fsdecode(path))
    return found
