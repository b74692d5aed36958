"""What is measured of Stoker alone. Close comparisons have a plain run of their own beside them."""

import functools
import itertools
import time
from collections.abc import Callable

import processes
from chunks import lc0
from install import install
from large_machines import many_cores, many_workers, simulated
from last_release import last_release
from loaders import STOKER, STOKER_ON_TEXT
from one_import import one_import
from s3 import s3
from settings import CORES, PROGRAMS, Settings
from training import gpu, training
from trials import (
    Command,
    Figures,
    MissingError,
    Results,
    Trial,
    TrialError,
    run,
    run_together,
    started,
)
from workloads import (
    LARGE,
    PACKED,
    PHOTOS,
    SMALL,
    SMALL_GZ,
    TABLE_PHOTOS,
    TEN_TIMES,
    TENFOLD,
    TEXT,
    Workload,
)

BUDGET_BYTES = 192 * 2**20
CONSUMER_SHARE = 0.7
READ_DELAY_MS = 20
CACHED = ("--cache=memory", "--warm_up_epochs=1")
OUTPUTS = {
    "uint8": "--output_dtype=uint8",
    "float16": "--output_dtype=float16",
    "bfloat16": "--output_dtype=bfloat16",
    "channels-last": "--channels_last",
}


def variant(workload: Workload, name: str, command: Command, once: bool = False) -> Trial:
    return Trial(f"{workload.name}/{name}", workload, lambda _: run(command), once)


def plain(s: Settings, scenario: str) -> Trial:
    return variant(PHOTOS, f"{scenario}-plain", s.stoker(PHOTOS))


def cores(s: Settings) -> list[Trial]:
    return [
        variant(workload, name, s.stoker(workload, cores=set(CORES[:count])))
        for workload in (PHOTOS, SMALL)
        for name, count in (("one-core", 1), ("two-cores", 2))
        if len(CORES) > 1
    ]


def serial(s: Settings) -> list[Trial]:
    return [STOKER.trial(workload, s) for workload in (PHOTOS, SMALL, SMALL_GZ)]


def memory(s: Settings) -> list[Trial]:
    trials = [
        STOKER.trial(PHOTOS, s),
        variant(TENFOLD, "stoker", s.stoker(TENFOLD)),
        variant(PHOTOS, "budget", s.stoker(PHOTOS, f"--memory_budget={BUDGET_BYTES}"), once=True),
    ]
    if s.long_run_seconds:
        long_run = s.stoker(PHOTOS, seconds=s.long_run_seconds)
        trials.append(variant(PHOTOS, "long-run", long_run, once=True))
    return trials


def table_memory(s: Settings) -> list[Trial]:
    def measure(workload: Workload, _: Results) -> Figures:
        loader = STOKER_ON_TEXT if workload.format == TEXT.format else STOKER
        if loader.installation and not install(loader.installation):
            raise MissingError("the wheel could not be installed")
        return run(loader.launch(workload, s))

    return [
        Trial(STOKER.trial_name(workload), workload, functools.partial(measure, workload))
        for once in (TABLE_PHOTOS, *PACKED)
        for workload in (once, TEN_TIMES[once])
    ]


def consumer(s: Settings) -> list[Trial]:
    def paced(results: Results) -> Figures:
        step = PHOTOS.batch_size / (CONSUMER_SHARE * results.values("photos/consumer-plain")[-1])
        return run(s.stoker(PHOTOS, f"--step_ms={1000 * step:.3f}"))

    def stalled(_: Results) -> Figures:
        """Watched from outside, within the first step, once the queues have had time to fill."""
        with started(s.stoker(PHOTOS, "--step_ms=3600000")) as running:
            time.sleep(2)
            if running.process.poll() is not None:
                running.figures()
                raise TrialError("it ended early")
            wall, cpu = time.perf_counter(), processes.cpu_seconds([running.process.pid])
            time.sleep(s.seconds)
            used = processes.cpu_seconds([running.process.pid]) - cpu
            return {"cpu_fraction": used / (time.perf_counter() - wall)}

    return [
        plain(s, "consumer"),
        Trial("photos/paced", PHOTOS, paced),
        Trial("photos/stalled", PHOTOS, stalled, once=True),
    ]


def workers(s: Settings) -> list[Trial]:
    def both(_: Results) -> Figures:
        commands = [s.stoker(PHOTOS, "--worker_replicas=2", f"--task={task}") for task in (0, 1)]
        rates = [figures["samples_per_second"] for figures in run_together(commands)]
        return {"samples_per_second": sum(rates), "each": rates}

    return [plain(s, "workers"), Trial("photos/two-workers", PHOTOS, both)]


def cache(s: Settings) -> list[Trial]:
    folder = s.stoker(PHOTOS, f"--cache={s.scratch_dir / 'cache'}", "--warm_up_epochs=1")
    return [
        variant(PHOTOS, "cache-memory", s.stoker(PHOTOS, *CACHED)),
        variant(PHOTOS, "cache-folder", folder, once=True),
    ]


def outputs(s: Settings) -> list[Trial]:
    """From the cache, since decoding would hide the differences."""
    return [
        variant(PHOTOS, "cache-memory", s.stoker(PHOTOS, *CACHED)),
        *(
            variant(PHOTOS, name, s.stoker(PHOTOS, *CACHED, flag), once=True)
            for name, flag in OUTPUTS.items()
        ),
    ]


def decoding(s: Settings) -> list[Trial]:
    return [
        variant(PHOTOS, "fast_idct", s.stoker(PHOTOS, "--fast_idct")),
        plain(s, "decoding"),
        variant(PHOTOS, "dct_scaling", s.stoker(PHOTOS, "--dct_scaling")),
        variant(LARGE, "stoker", s.stoker(LARGE), once=True),
        variant(LARGE, "dct_scaling", s.stoker(LARGE, "--dct_scaling"), once=True),
    ]


def auto_against_grid(s: Settings, storage: str, readers: list[int], delay_ms: int) -> list[Trial]:
    # While storage is the limit, the window's draining at an epoch's end would be a burst.
    workload = TENFOLD if delay_ms else PHOTOS
    slowed = {
        "LD_PRELOAD": str(PROGRAMS / "libstoker_slow_storage.so"),
        "STOKER_READ_DELAY_MS": str(delay_ms),
    }

    def flags(point: tuple[object, ...]) -> list[str]:
        names = ("num_readers", "num_preprocessing_threads", "prefetch_capacity")
        return [f"--{name}={value}" for name, value in zip(names, point, strict=True)]

    def at(point: tuple[object, ...], seconds: float | None = None) -> Figures:
        environment = slowed if delay_ms else {}
        return run(s.stoker(workload, *flags(point), seconds=seconds, environment=environment))

    @functools.cache
    def search() -> dict[tuple[int, int, int], float]:
        threads = sorted({max(1, len(CORES) // 2), len(CORES)})
        points = itertools.product(readers, threads, (2, 8))
        return {point: at(point, s.seconds / 2)["samples_per_second"] for point in points}

    def best(_: Results) -> Figures:
        """Measured afresh, since the highest of many noisy figures is too high."""
        grid = search()
        point = max(grid, key=grid.__getitem__)
        rates = {" ".join(flags(each)): rate for each, rate in grid.items()}
        return {**at(point), "point": point, "grid": rates}

    return [
        Trial(f"photos/{storage}-auto", workload, lambda _: at(("auto",) * 3)),
        Trial(f"photos/{storage}-grid", workload, best),
    ]


def auto(s: Settings) -> list[Trial]:
    return auto_against_grid(s, "fast", [1, 2, 8], delay_ms=0)


def slow_storage(s: Settings) -> list[Trial]:
    return auto_against_grid(s, "slow", [8, 16, 64], READ_DELAY_MS)


def oversubscribed(s: Settings) -> list[Trial]:
    many = s.stoker(PHOTOS, "--num_readers=64", "--num_preprocessing_threads=64")
    return [plain(s, "oversubscribed"), variant(PHOTOS, "64-threads", many)]


def tracing(s: Settings) -> list[Trial]:
    """The window is the whole run. The small records make the most events."""
    traced = f"--trace={s.scratch_dir / 'trace.json'}", "--trace_secs=3600"
    return [
        variant(workload, name, s.stoker(workload, *flags))
        for workload in (PHOTOS, SMALL)
        for name, flags in (("untraced", ()), ("traced", traced))
    ]


def queues(s: Settings) -> list[Trial]:
    def rates(_: Results) -> Figures:
        words = [
            str(PROGRAMS / "stoker_micro"),
            "--benchmark_filter=queue/(tbb|fifo)",
            f"--benchmark_min_time={s.seconds / 40}",
            "--benchmark_format=json",
        ]
        return {
            each["name"].removeprefix("queue/").removesuffix("/real_time"): each.get(
                "items_per_second"
            )
            for each in run(Command(words, 10 * s.seconds))["benchmarks"]
        }

    return [Trial("queues", None, rates)]


SCENARIOS: dict[str, Callable[[Settings], list[Trial]]] = {
    scenario.__name__: scenario
    for scenario in (
        last_release,
        cores,
        serial,
        many_cores,
        simulated,
        many_workers,
        memory,
        table_memory,
        consumer,
        workers,
        cache,
        outputs,
        decoding,
        auto,
        slow_storage,
        s3,
        lc0,
        oversubscribed,
        tracing,
        queues,
        one_import,
        training,
        gpu,
    )
}
