"""Runs measurements in turns, so that a machine whose speed drifts treats them all alike."""

import json
import math
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import IO, Any

from workloads import Workload

Figures = dict[str, Any]
RATE = "samples_per_second"
PATIENCE_SECONDS = 120  # Beyond the time that a program was asked to run.


def rounded(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 10 else f"{rate:.2g}"


class TrialError(Exception):
    """One measurement could not be made. The others go on."""


class MissingError(TrialError):
    """This machine lacks what it needs, which is no failure."""


@dataclass
class Results:
    runs: dict[str, list[Figures]] = field(default_factory=dict)
    # For a trial with no runs: "missing: …" or "failed: …".
    problems: dict[str, str] = field(default_factory=dict)

    def values(self, trial: str, figure: str = RATE) -> list[Any]:
        """Raises KeyError for a trial that was not chosen."""
        if trial in self.problems:
            missing = self.problems[trial].startswith("missing")
            raise (MissingError if missing else TrialError)(f"{trial} {self.problems[trial]}")
        if any(run.get(figure) is None for run in self.runs[trial]):
            raise TrialError(f"{trial} gave no {figure}")
        return [run[figure] for run in self.runs[trial]]

    def median(self, trial: str, figure: str = RATE) -> float:
        return float(statistics.median(self.values(trial, figure)))

    def ratio(self, trial: str, other: str, figures: Sequence[str] = (RATE, RATE)) -> float:
        """Taken within each turn, so that a drift between turns cancels."""
        pairs = zip(self.values(trial, figures[0]), self.values(other, figures[1]), strict=False)
        return float(statistics.median(ours / theirs for ours, theirs in pairs))


@dataclass(frozen=True)
class Trial:
    name: str
    workload: Workload | None
    # It may look at what the trials before it have found.
    run: Callable[[Results], Figures]
    once: bool = False


@dataclass(frozen=True)
class Command:
    words: Sequence[str]
    seconds: float
    environment: Mapping[str, str] = field(default_factory=dict)
    cores: set[int] | None = None


@dataclass(frozen=True)
class Running:
    process: subprocess.Popen[bytes]
    seconds: float
    output: IO[bytes]
    notices: IO[bytes]

    def figures(self) -> Figures:
        """Waits for the program's end, and returns the JSON object that it printed."""
        try:
            status = self.process.wait(self.seconds + PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            raise TrialError("it did not end") from None
        self.output.seek(0)
        self.notices.seek(0)
        if status != 0:
            lines = self.notices.read().decode(errors="replace").strip().splitlines()
            raise TrialError(lines[-1] if lines and status > 0 else f"it ended with {status}")
        try:
            return dict(json.load(self.output))
        except ValueError:
            raise TrialError("it printed no JSON object") from None


@contextmanager
def started(command: Command) -> Iterator[Running]:
    """On leaving, ends the program and any workers that it has left behind."""
    cores = command.cores
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as notices:
        try:
            process = subprocess.Popen(
                command.words,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=notices,
                env={**os.environ, **command.environment},
                process_group=0,
                preexec_fn=(lambda: os.sched_setaffinity(0, cores)) if cores else None,
            )
        except OSError as error:
            raise TrialError(f"cannot run {command.words[0]}: {error.strerror}") from None
        try:
            yield Running(process, command.seconds, output, notices)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def run_together(commands: Sequence[Command]) -> list[Figures]:
    with ExitStack() as stack:
        running = [stack.enter_context(started(command)) for command in commands]
        return [each.figures() for each in running]


def run(command: Command) -> Figures:
    return run_together([command])[0]


def take_turns(
    trials: Sequence[Trial],
    turns: int,
    results: Results,
    *,
    deadline: float = math.inf,
    on_result: Callable[[], None] = lambda: None,
) -> None:
    """A trial that fails in any turn has no result. After the first, no turn begins that would end
    past the `deadline` on the monotonic clock, if it took as long as the one before."""
    for turn in range(1, turns + 1):
        began = time.monotonic()
        for trial in trials:
            if trial.name in results.problems or (trial.once and turn > 1):
                continue
            try:
                figures = trial.run(results)
            except TrialError as error:
                results.runs.pop(trial.name, None)
                kind = "missing" if isinstance(error, MissingError) else "failed"
                outcome = results.problems[trial.name] = f"{kind}: {error}"
            else:
                results.runs.setdefault(trial.name, []).append(figures)
                rate = figures.get(RATE)
                outcome = "done" if rate is None else f"{rounded(rate)} samples/s"
            print(f"{turn}/{turns} {trial.name}: {outcome}", file=sys.stderr)
            on_result()
        if 2 * time.monotonic() - began > deadline:
            break
