"""What every part of `check` is given."""

import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kit import KitError
from kit.machine import Torch

LOG_TAIL_LINES = 20


@dataclass(frozen=True)
class Context:
    torch: Torch
    # The variables for a Python that uses the kit's wheels.
    python_variables: Mapping[str, str]
    logs: Path
    data_dir: Path
    games: Path | None
    seconds: float
    repeats: int
    optimise_trainer: bool
    pipeline_is_optimised: bool
    # Writes the results so far.
    save: Callable[[], None]

    @property
    def has_gpu(self) -> bool:
        return bool(self.torch.gpus)

    def log(self, name: str) -> Path:
        return self.logs / f"{name}.log"

    def call(self, name: str, words: Sequence[object], variables: Mapping[str, str]) -> int:
        """Runs a program with its output in the log of that name, and returns its exit status."""
        with self.log(name).open("w") as log:
            return subprocess.call(
                [str(word) for word in words],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                env={**os.environ, **variables},
            )

    def failure(self, name: str, what: str) -> KitError:
        lines = self.log(name).read_text(errors="replace").splitlines()[-LOG_TAIL_LINES:]
        return KitError("\n".join([f"{what}. See {self.log(name)}", *lines]))

    def require(self, name: str, words: Sequence[object], variables: Mapping[str, str]) -> None:
        if self.call(name, words, variables) != 0:
            raise self.failure(name, f"the step '{name}' failed")
