"""Runs jobs side by side, each in a fork of this process, so that they share its imports."""

import contextlib
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Outcome:
    problem: str
    """It is empty if the job succeeded."""
    output: str
    seconds: float


def _become(job: Callable[[], object], log: Path) -> None:
    status = 1
    try:
        os.setsid()  # Whatever the job starts can then be ended with it.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        for stream in (1, 2):
            os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), stream)
        sys.stdout = sys.stderr = os.fdopen(1, "w", buffering=1, closefd=False)
        job()
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        os._exit(status)


def _end(pid: int) -> int:
    """The job is reaped last, so that its number cannot have passed to another process."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def run_all(
    jobs: dict[str, Callable[[], object]], logs: Path, limit: float = 180
) -> dict[str, Outcome]:
    """Starts the jobs in their order, one for each core, and gives each `limit` seconds."""
    waiting = list(jobs)
    running: dict[int, tuple[str, float]] = {}
    outcomes = {}
    try:
        while waiting or running:
            while waiting and len(running) < len(os.sched_getaffinity(0)):
                name = waiting.pop(0)
                (logs / f"{name}.log").write_text("")
                if (pid := os.fork()) == 0:
                    _become(jobs[name], logs / f"{name}.log")
                running[pid] = name, time.monotonic()
            time.sleep(0.02)
            for pid, (name, start) in list(running.items()):
                seconds = time.monotonic() - start
                has_ended = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
                if has_ended or seconds > limit:
                    del running[pid]
                    status = _end(pid)
                    problem = f"ended with the status {status}" if status else ""
                    outcomes[name] = Outcome(
                        problem if has_ended else f"took over {limit:g} s",
                        (logs / f"{name}.log").read_text(errors="replace"),
                        seconds,
                    )
    finally:
        for pid in running:
            _end(pid)
    return outcomes
