"""What many cores and many workers would do, as far as a small machine can show it."""

import functools
import time
from pathlib import Path

from settings import PROGRAMS, Settings
from trials import Command, Figures, Results, Trial, run
from workloads import (
    HUGE_MEMBERS,
    HUGE_PICTURES,
    IN_FOLDERS,
    LC0,
    MANY_RECORDS,
    PHOTOS,
    SMALL,
    SMALL_GZ,
    TABLE_PHOTOS,
    TENFOLD,
    TOKEN_FILES,
    TOKENS,
    Workload,
)

PRETENDED_CORES = 64
SMALL_BUDGET = 64 * 2**20
SIMULATED_THREADS = 256
WORKERS = 1024
# The windows of these hold their records' bytes, and the budget is the one that Stoker asks for.
LARGER_BUDGETS = {TABLE_PHOTOS: 88 * 2**20}
ON_MANY_CORES = (
    *(PHOTOS, TABLE_PHOTOS, *IN_FOLDERS, SMALL, SMALL_GZ, LC0, TOKENS, TOKEN_FILES),
    *(HUGE_PICTURES, HUGE_MEMBERS),
)


def many_cores(s: Settings) -> list[Trial]:
    pretending = {
        "LD_PRELOAD": str(PROGRAMS / "libstoker_many_cores.so"),
        "STOKER_PRETENDED_CORES": str(PRETENDED_CORES),
    }

    def measure(workload: Workload, _: Results) -> Figures:
        budget = LARGER_BUDGETS.get(workload, SMALL_BUDGET)
        figures = run(s.stoker(workload, f"--memory_budget={budget}", environment=pretending))
        beyond = figures["peak_rss_bytes"] - budget - figures["batch_bytes"]
        return {**figures, "bytes_beyond": beyond}

    return [
        Trial(f"{each.name}/many-cores", each, functools.partial(measure, each), once=True)
        for each in ON_MANY_CORES
    ]


def simulated(s: Settings) -> list[Trial]:
    def simulate(_: Results) -> Figures:
        real = run(s.stoker(PHOTOS, "--warm_up_epochs=2"))
        busy = {stage["name"]: stage["busy_seconds"] for stage in real["stages"]}
        each = [busy[name] / real["samples"] for name in ("read", "fetch", "decode")]
        words = [PROGRAMS / "stoker_simulate", s.seconds, SIMULATED_THREADS, *each]
        return run(Command([str(word) for word in words], s.seconds))

    return [Trial("photos/simulated", PHOTOS, simulate)]


def bytes_read() -> int:
    """By this process, and by the children that it has waited for."""
    return int(Path("/proc/self/io").read_text().split()[1])


def many_workers(s: Settings) -> list[Trial]:
    """Each has a first run that makes the indexes, and then the one that is wanted."""

    def share_read(_: Results) -> Figures:
        epochs = 4
        flags = f"--worker_replicas={WORKERS}", "--batch_size=4", f"--num_epochs={epochs}"
        command = s.dump(TENFOLD, *flags, f"--index_dir={s.scratch_dir / 'indexes'}")
        whole = epochs * sum(file.stat().st_size for file in TENFOLD.files(s.data_dir))
        shares = []
        for _run in range(2):
            before = bytes_read()
            run(command)
            shares.append((bytes_read() - before) / whole * WORKERS)
        return {"first_shares": shares[0], "shares": shares[1]}

    def global_start(_: Results) -> Figures:
        flags = "--shuffle=global", "--num_batches=1", f"--index_dir={s.scratch_dir / 'indexes'}"
        seconds = []
        for _run in range(2):
            began = time.perf_counter()
            run(s.dump(MANY_RECORDS, *flags))
            seconds.append(time.perf_counter() - began)
        return {"first_seconds": seconds[0], "seconds": seconds[1]}

    return [
        Trial("photos/one-of-many", TENFOLD, share_read, once=True),
        Trial("many-records/global", MANY_RECORDS, global_start, once=True),
    ]
