"""Holds the results against what Stoker aims for."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from large_machines import ON_MANY_CORES, PRETENDED_CORES, SIMULATED_THREADS, WORKERS
from loaders import LOADERS, Loader
from one_import import CASES
from s3 import REQUEST_DELAY_MS
from scenarios import BUDGET_BYTES, CONSUMER_SHARE, OUTPUTS, READ_DELAY_MS
from trials import MissingError, Results, TrialError, rounded
from workloads import (
    AUGMENTED,
    BOXES,
    CPU_JOBS,
    GPU_JOBS,
    MASKS,
    PACKED,
    PHOTO_COUNT,
    PHOTOS,
    SMALL,
    SMALL_GZ,
    TABLE_PHOTOS,
    TEN_TIMES,
    TEXT,
    TOKENS,
    VIEWS,
    Workload,
)

# A figure, and how it reads with what it was made from.
Measure = Callable[[Results], tuple[float, str]]
MIB = 2**20
OURS = "photos/stoker"


@dataclass(frozen=True)
class Wanted:
    text: str
    is_met: Callable[[float], bool]


@dataclass(frozen=True)
class Verdict:
    target: str
    wanted: str
    measured: str
    met: str  # "yes", "no", "failed", "missing", or empty for a figure with no target.
    value: float | None = None


Target = tuple[str, Wanted | None, Measure]


def times(least: float) -> Wanted:
    return Wanted(f"≥ {least:g}", lambda value: value >= least)


def under(most: float, text: str) -> Wanted:
    return Wanted(text, lambda value: value < most)


def ratio(trial: str, other: str) -> Measure:
    def measure(results: Results) -> tuple[float, str]:
        value, ours, theirs = results.ratio(trial, other), *map(results.median, (trial, other))
        return value, f"{value:.2f} ({rounded(ours)} / {rounded(theirs)})"

    return measure


def peers(
    results: Results, figure: str, antialiased: bool = False, workload: Workload = PHOTOS
) -> dict[Loader, float]:
    """The figure of each peer that ran the workload."""
    found = {
        loader: results.median(loader.trial_name(workload), figure)
        for loader in LOADERS
        if loader.kind == "peer" and workload in loader.workloads
        if loader.trial_name(workload) in results.runs
        if loader.antialiases or not antialiased
    }
    if not found:
        raise KeyError("no peer has run")
    return found


def against_fastest(trial: str, antialiased: bool = False, workload: Workload = PHOTOS) -> Measure:
    def measure(results: Results) -> tuple[float, str]:
        results.values(trial)  # Its own failure is shown even if no peer has run.
        rates = peers(results, "samples_per_second", antialiased, workload)
        peer = max(rates, key=rates.__getitem__)
        value = results.ratio(trial, peer.trial_name(workload))
        return value, f"{value:.2f} ({peer.label(workload)})"

    return measure


def against_leanest(results: Results) -> tuple[float, str]:
    peaks = peers(results, "peak_rss_bytes")
    peer = min(peaks, key=peaks.__getitem__)
    ours, theirs = results.median(OURS, "peak_rss_bytes") / MIB, peaks[peer] / MIB
    return ours / theirs, f"{ours / theirs:.2f} ({ours:.0f} / {theirs:.0f} MiB, {peer.title})"


def memory_growth(trial: str, other: str = OURS) -> Measure:
    def measure(results: Results) -> tuple[float, str]:
        more, plain = (results.median(name, "peak_rss_bytes") / MIB for name in (trial, other))
        seconds = results.median(trial, "seconds")
        return more / plain, f"{more / plain:.2f} ({more:.0f} / {plain:.0f} MiB, {seconds:.0f} s)"

    return measure


def figure(trial: str, name: str, text: Callable[[float], str]) -> Measure:
    def measure(results: Results) -> tuple[float, str]:
        value = results.median(trial, name)
        return value, text(value)

    return measure


def waiting(results: Results) -> tuple[float, str]:
    waited = results.median("photos/paced", "input_wait_fraction")
    share = results.ratio("photos/paced", "photos/consumer-plain")
    epochs = results.median("photos/paced", "samples") / PHOTO_COUNT
    return waited, f"{waited:.2%} (at {share:.0%}, over {epochs:.1f} epochs)"


def core_limit(workload: Workload) -> Measure:
    def measure(results: Results) -> tuple[float, str]:
        trial = f"{workload.name}/stoker"
        cores = results.median(trial, "core_limit")
        serial = results.median(trial, "serial_seconds_per_sample")
        return cores, f"{cores:,.0f} ({serial * 1e9:,.0f} ns of serial work a sample)"

    return measure


def against_grid(storage: str) -> Measure:
    def measure(results: Results) -> tuple[float, str]:
        value, text = ratio(f"photos/{storage}-auto", f"photos/{storage}-grid")(results)
        readers, threads, prefetch = results.values(f"photos/{storage}-grid", "point")[0]
        return value, f"{text}, readers {readers}, threads {threads}, prefetch {prefetch}"

    return measure


def worst_against_tbb(queue: str) -> Measure:
    def measure(results: Results) -> tuple[float, str]:
        ratios = {
            threads: results.ratio("queues", "queues", (f"{queue}/{threads}", f"tbb/{threads}"))
            for threads in (f"producers:{p}/consumers:{c}" for p in (1, 2, 4) for c in (1, 2, 4))
        }
        worst = min(ratios, key=ratios.__getitem__)
        where = worst.replace(":", " ").replace("/", ", ")
        return ratios[worst], f"{ratios[worst]:.2f} ({where}) to {max(ratios.values()):.2f}"

    return measure


def from_s3(results: Results) -> tuple[float, str]:
    value, text = ratio("photos/s3", "photos/s3-local")(results)
    busy = results.median("photos/s3", "server_cpu_fraction")
    return value, f"{text}, with the server's core {busy:.0%} busy"


def table_targets() -> Iterator[Target]:
    ours = "tokens/stoker"
    yield "tokens / fastest peer", times(3), against_fastest(ours, workload=TOKENS)
    yield "tokens / Arrow alone", times(0.6), ratio(ours, "tokens/arrow")
    ours = "token-files/stoker"
    yield "token-files / DataLoader on a memmap", times(5), ratio(ours, "token-files/memmap")
    yield "token-files / slices of a memmap", None, ratio(ours, "token-files/memmap-slices")
    ours, ahead = "text/stoker", Wanted("> 1", lambda value: value > 1)
    yield "text / fastest peer", ahead, against_fastest(ours, workload=TEXT)
    yield "text / the tokenizer alone", times(0.6), ratio(ours, "text/tokenizer")
    yield "text / the tokenizer, ids taken out", None, ratio(ours, "text/tokenizer-ids")
    ours = "table-photos/stoker"
    yield "table-photos / photos", times(0.85), ratio(ours, OURS)
    yield "table-photos / datasets", times(4), ratio(ours, "table-photos/datasets")
    yield "table-photos / datasets with Pillow", None, ratio(ours, "table-photos/datasets-pillow")
    yield f"photos from S3, {REQUEST_DELAY_MS} ms a request / local", times(0.9), from_s3
    for once in (TABLE_PHOTOS, *PACKED):
        growth = memory_growth(f"{TEN_TIMES[once].name}/stoker", f"{once.name}/stoker")
        yield f"Peak memory, ten times the data / once, {once.name}", under(1.1, "< 1.1"), growth


def release_targets() -> Iterator[Target]:
    for name, title, goal in (
        ("photos/{}first-epoch", "photos, first epoch", times(1.1)),
        ("photos/{}later-epochs", "photos, from the third epoch", times(1.35)),
        ("small/{}plain", "small", None),
    ):
        yield f"{title} / the last release", goal, ratio(name.format(""), name.format("released-"))
    later = against_fastest("photos/later-epochs")
    yield "photos, from the third epoch / fastest peer", times(3.5), later


def large_machine_targets() -> Iterator[Target]:
    for workload in ON_MANY_CORES:
        title = f"Memory beyond the budget and a batch, {PRETENDED_CORES} cores, {workload.name}"
        beyond = figure(
            f"{workload.name}/many-cores", "bytes_beyond", lambda b: f"{b / 1e6:.0f} MB"
        )
        yield title, under(100e6, "< 100 MB"), beyond

    def of_ideal(results: Results) -> tuple[float, str]:
        rates = "samples_per_second", "ideal_samples_per_second"
        value = results.ratio("photos/simulated", "photos/simulated", rates)
        return value, f"{value:.2f} (of {rounded(results.median('photos/simulated', rates[1]))})"

    yield f"{SIMULATED_THREADS} simulated cores / ideal", times(0.9), of_ideal
    pause = figure("photos/simulated", "save_locked_seconds", lambda s: f"{s * 1e3:.3f} ms")
    yield "Pause for a save, with a window of a million", under(1e-3, "< 1 ms"), pause
    for first, note in ("first_", ", with no index"), ("", ""):
        shares = figure("photos/one-of-many", f"{first}shares", "{:.2f} / N".format)
        yield f"Read by one of {WORKERS:,} workers{note}", under(3, "< 3 / N"), shares
        start = figure("many-records/global", f"{first}seconds", "{:.2f} s".format)
        wanted = None if first else under(1, "< 1 s")
        yield f"Start of a global shuffle of 1.28 million{note}", wanted, start


def targets() -> Iterator[Target]:
    yield "photos / fastest peer that antialiases", times(1.9), against_fastest(OURS, True)
    yield "photos / fastest peer", times(1.5), against_fastest(OURS)
    yield from release_targets()
    yield "photos / libjpeg-turbo", times(0.8), ratio(OURS, "photos/libjpeg-turbo")
    yield "small / tf.data", times(12), ratio("small/stoker", "small/tf.data")
    yield "small-gz / tf.data", times(4.5), ratio("small-gz/stoker", "small-gz/tf.data")
    yield "small-gz / libdeflate", times(0.7), ratio("small-gz/stoker", "small-gz/libdeflate")
    yield "lc0 / libdeflate", times(0.85), ratio("lc0/stoker", "lc0/libdeflate")
    every_record = ratio("lc0/every-record", "lc0/libdeflate-every-record")
    yield "lc0, every record / libdeflate", times(0.4), every_record
    window = figure("lc0/window", "peak_rss_bytes", lambda peak: f"{peak / 1e6:.0f} MB")
    yield "Peak memory, a window of 200,000 positions", under(400e6, "< 400 MB"), window
    start = figure("lc0/start", "seconds", "{:.2f} s".format)
    yield "Start on 100,000 chunks", under(2, "< 2 s"), start
    augmented = ratio(f"{AUGMENTED.name}/stoker", f"{AUGMENTED.name}/pytorch")
    yield "TrivialAugment and erasing / PyTorch", times(2), augmented
    for workload, goal in (MASKS, 2.5), (BOXES, 2.5), (VIEWS, 3):
        fastest = against_fastest(f"{workload.name}/stoker", workload=workload)
        yield f"{workload.name} / fastest peer", times(goal), fastest
    yield "From Python / native, photos", times(0.95), ratio("photos/python", OURS)
    yield "From Python / native, small", times(0.8), ratio("small/python", "small/stoker")
    yield "Two cores / one, photos", times(1.85), ratio("photos/two-cores", "photos/one-core")
    yield "Two cores / one, small", times(1.6), ratio("small/two-cores", "small/one-core")
    yield "FIFO queue / TBB's, singly", times(1), worst_against_tbb("fifo")
    yield "FIFO queue / TBB's, in batches of 64", times(5), worst_against_tbb("fifo_batches")

    yield "Peak memory / leanest peer's", under(1, "< 1"), against_leanest
    same = under(1.1, "< 1.1")
    yield "Peak memory, ten times the data / once", same, memory_growth("photos-tenfold/stoker")
    yield "Peak memory, long run / short", same, memory_growth("photos/long-run")
    within = Wanted(f"≤ {BUDGET_BYTES // MIB} MiB", lambda peak: peak <= BUDGET_BYTES)
    peak = figure("photos/budget", "peak_pipeline_bytes", lambda peak: f"{peak / MIB:.0f} MiB")
    yield "The pipeline's memory under a budget", within, peak

    first = figure(OURS, "first_batch_seconds", "{:.3f} s".format)
    yield "First batch, photos", under(0.3, "< 0.3 s"), first
    yield f"Waiting, for a consumer at {CONSUMER_SHARE:.0%}", under(0.01, "< 1%"), waiting
    stalled = figure("photos/stalled", "cpu_fraction", "{:.2%}".format)
    yield "CPU, with a stalled consumer", under(0.01, "< 1%"), stalled

    for workload in (PHOTOS, SMALL, SMALL_GZ):
        wanted = Wanted("> 200", lambda cores: cores > 200) if workload is PHOTOS else None
        yield f"Cores that serial work allows, {workload.name}", wanted, core_limit(workload)
    yield "Two workers / one", times(0.9), ratio("photos/two-workers", "photos/workers-plain")

    yield "Cache in memory / fastest peer", times(12), against_fastest("photos/cache-memory")
    in_memory = "photos/cache-memory"
    yield "Cache in a folder / in memory", None, ratio("photos/cache-folder", in_memory)
    for name in OUTPUTS:
        yield f"Cached, {name} / default output", None, ratio(f"photos/{name}", in_memory)
    yield "--fast_idct / default", None, ratio("photos/fast_idct", "photos/decoding-plain")
    yield "--dct_scaling / default", None, ratio("photos/dct_scaling", "photos/decoding-plain")
    large = ratio("photos-large/dct_scaling", "photos-large/stoker")
    yield "--dct_scaling / default, large photos", None, large

    yield "auto / best of a grid", times(0.95), against_grid("fast")
    yield f"auto / best of a grid, {READ_DELAY_MS} ms a read", times(0.95), against_grid("slow")
    many = ratio("photos/64-threads", "photos/oversubscribed-plain")
    yield "64 readers and 64 threads / auto", times(0.95), many
    for name in PHOTOS.name, SMALL.name:
        yield f"--trace / none, {name}", times(0.97), ratio(f"{name}/traced", f"{name}/untraced")

    yield from large_machine_targets()
    yield from table_targets()

    for case, (title, least) in CASES.items():
        against = ratio(f"{case}/stoker", f"{case}/pytorch")
        yield f"DataLoader / PyTorch's, {title}", times(least), against
    for whose, wanted in ("stoker", under(1, "< 1")), ("pytorch", None):
        pause = figure(f"python-1ms/{whose}", "batches_between_epochs", "{:.2f}".format)
        yield f"Batch times lost between epochs, {whose}'s DataLoader", wanted, pause

    for job in CPU_JOBS:
        ours, theirs, two = (f"{job.name}/{name}" for name in ("stoker", "pytorch", "two-clones"))
        yield f"Training {job.model} on the CPU / PyTorch", times(1), ratio(ours, theirs)
        yield f"Two CPU clones / one, {job.model}", times(0.9), ratio(two, ours)
    for job in GPU_JOBS:
        ours, theirs = f"{job.name}/stoker", f"{job.name}/pytorch"
        yield f"Training {job.model} on a GPU / PyTorch", None, ratio(ours, theirs)
        for who, trial in ("Stoker", ours), ("PyTorch", theirs):
            waits = figure(trial, "input_wait_fraction", "{:.1%}".format)
            yield f"Waiting for input, {job.model} on a GPU, {who}", None, waits


def judge(results: Results, chosen: Iterable[Target] | None = None) -> list[Verdict]:
    """By default against `targets`. Leaves out those whose trials were not chosen."""
    verdicts = []
    for target, wanted, measure in targets() if chosen is None else chosen:
        text = wanted.text if wanted else ""
        try:
            value, measured = measure(results)
        except KeyError:
            continue
        except TrialError as error:
            met = "missing" if isinstance(error, MissingError) else "failed"
            verdicts.append(Verdict(target, text, str(error), met))
        else:
            met = "" if wanted is None else "yes" if wanted.is_met(value) else "no"
            verdicts.append(Verdict(target, text, measured, met, value))
    return verdicts
