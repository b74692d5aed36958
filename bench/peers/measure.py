"""The command line and the stopwatch that the Python peers share."""

import argparse
import json
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

import processes
from workloads import TEN_TIMES, WORKLOADS

CORES = len(os.sched_getaffinity(0))
WARM_UP_SECONDS = 1
MEMORY_SECONDS = 0.5
BY_NAME = WORKLOADS | {workload.name: workload for workload in TEN_TIMES.values()}


def parser(description: str | None, workers: int) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description)
    result.add_argument("workload", type=BY_NAME.__getitem__, help=", ".join(WORKLOADS))
    result.add_argument("--data_dir", type=Path, required=True)
    result.add_argument("--seconds", type=float, required=True)
    result.add_argument("--workers", type=int, default=workers, help="threads or processes")
    return result


def consume(counts: Iterator[int], seconds: float) -> int:
    end = time.perf_counter() + seconds
    samples = 0
    while time.perf_counter() < end:
        samples += next(counts)
    return samples


def peak_bytes(counts: Iterator[int], pids: list[int]) -> int:
    """Summing several processes' memory slows them, so it is done after the timing."""
    peak = processes.peak_resident_bytes(os.getpid())
    end = time.perf_counter() + MEMORY_SECONDS
    while len(pids) > 1 and time.perf_counter() < end:
        next(counts)
        peak = max(peak, processes.proportional_bytes(pids))
    return peak


def report(counts: Iterator[int], seconds: float) -> None:
    """`counts` is a generator that starts its pipeline when first asked, and then yields how many
    samples it has been handed each time."""
    started = time.perf_counter()
    next(counts)
    first_batch = time.perf_counter() - started
    pids = processes.tree(os.getpid())
    consume(counts, WARM_UP_SECONDS)

    wall, cpu = time.perf_counter(), processes.cpu_seconds(pids)
    samples = consume(counts, seconds)
    figures = {
        "samples_per_second": samples / (time.perf_counter() - wall),
        "samples_per_cpu_second": samples / (processes.cpu_seconds(pids) - cpu),
        "seconds": seconds,
        "peak_rss_bytes": peak_bytes(counts, pids),
        "first_batch_seconds": first_batch,
    }
    print(json.dumps(figures), flush=True)


def leave() -> NoReturn:
    """For a peer whose threads would hold up the interpreter's exit."""
    sys.stdout.flush()
    os._exit(0)
