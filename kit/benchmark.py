"""The kit's measurements, made of bench/'s data, peers and turns."""

import contextlib
import dataclasses
import functools
import hashlib
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import training
from kit import ROOT, KitError, goals, machine
from kit.context import Context
from kit.report import Part
from settings import BUILD, CORES, Settings
from targets import Target, Verdict, judge
from trials import RATE, Command, Figures, Results, Trial, run, take_turns
from workloads import LC0, MANY_CHUNKS, PHOTOS, Workload

# No further turn begins that would take a part past this, which leaves a minute of its eight.
PART_SECONDS = 7 * 60
SCALING_SECONDS = 4


@dataclass(frozen=True)
class Size:
    device: str
    precision: str
    images: int
    positions: int
    # Of the run that finds how many steps fit the time.
    trial_steps: int


ON_A_GPU = Size("cuda", "bfloat16", images=256, positions=2048, trial_steps=12)
# Most processors have no bfloat16, and would take minutes over a step in it.
SCALED_DOWN = Size("cpu", "float32", images=2, positions=32, trial_steps=2)


def size_of(context: Context) -> Size:
    return ON_A_GPU if context.has_gpu else SCALED_DOWN


def placement(size: Size) -> dict[str, object]:
    """On the CPU one thread is enough to show that a step works, and is quick on a busy machine."""
    return (
        {"clone_on_cpu": True, "threads_per_clone": 1} if size.device == "cpu" else {"devices": 0}
    )


@contextlib.contextmanager
def prepared(context: Context, workload: Workload, program: Path) -> Iterator[Settings]:
    machine.require_modules("PIL")
    context.data_dir.mkdir(parents=True, exist_ok=True)
    words = [sys.executable, "-P", "-m", "kit.make_data", workload.name, context.data_dir]
    context.require("data", [*words, *filter(None, [context.games])], context.python_variables)
    with tempfile.TemporaryDirectory(dir=context.data_dir) as scratch:
        yield Settings(program, context.data_dir, Path(scratch), context.seconds)


def usable_cores(s: Settings) -> int:
    """Stoker knows of a container's quota, which the affinity does not show."""
    return int(run(s.stoker(PHOTOS, seconds=0.1))["cores"])


def unjudged(verdicts: Iterable[Verdict], reason: str | None) -> list[Verdict]:
    """With a reason, the figures stay and the verdicts on them go."""
    return [
        dataclasses.replace(each, met=reason) if reason and each.met in ("yes", "no") else each
        for each in verdicts
    ]


def why_not_judged(context: Context, trains: bool) -> str | None:
    if trains and not context.has_gpu:
        return "no GPU"
    optimised = context.pipeline_is_optimised and (context.optimise_trainer or not trains)
    return None if optimised else "unoptimised"


def measure(
    context: Context,
    part: Part,
    runs: Mapping[str, Callable[[], Figures]],
    targets: Iterable[Target],
    *,
    began: float,
    trains: bool = True,
) -> None:
    results, chosen = Results(), list(targets)

    def note() -> None:
        part.rows = unjudged(judge(results, chosen), why_not_judged(context, trains))
        part.details |= dataclasses.asdict(results)
        context.save()

    def trial(name: str) -> Trial:
        return Trial(name, None, lambda _: runs[name]())

    trials, deadline = [trial(name) for name in runs], began + PART_SECONDS
    take_turns(trials, context.repeats, results, deadline=deadline, on_result=note)
    if results.problems:
        raise KitError("\n".join(f"{name} {problem}" for name, problem in results.problems.items()))


def timed_training(
    s: Settings, size: Size, rows: int, flags: Mapping[str, object]
) -> Callable[[], Figures]:
    """`stoker train` counts steps, so a short run first finds how many take the time asked for."""
    flags = {**flags, **placement(size), "batch_size": rows}

    @functools.cache
    def steps() -> int:
        rate = float(training.train(s, size.trial_steps, flags)[RATE])
        return max(size.trial_steps, 1 + round(s.seconds * rate / rows))

    return lambda: training.train(s, steps(), flags)


def resnet(model: str, context: Context, part: Part) -> None:
    machine.require_modules("torchvision")
    began, size = time.monotonic(), size_of(context)
    with prepared(context, PHOTOS, BUILD / "stoker") as s:
        # Both sides send bytes with the channels last, and normalise them on the device.
        flags = training.classifier_flags(model, PHOTOS, s)
        flags |= {"output_dtype": "uint8", "channels_last": True}
        if size.precision != "float32":
            flags["mixed_precision"] = size.precision
        peer = [sys.executable, "-P", "-m", "peers.pytorch_mixed", PHOTOS.name, f"--model={model}"]
        peer += [f"--data_dir={s.data_dir}", f"--seconds={s.seconds}", f"--device={size.device}"]
        peer += [f"--batch_size={size.images}", f"--precision={size.precision}"]
        peer += [f"--workers={usable_cores(s)}"]

        def pytorch(*more: str) -> Figures:
            variables = {**context.python_variables, **training.TUNED}
            return run(Command([*peer, *more], 3 * s.seconds + 60, variables))

        runs: dict[str, Callable[[], Figures]] = {
            "pytorch-resident": lambda: pytorch("--resident"),
            "stoker": timed_training(s, size, size.images, flags),
            "pytorch-loader": pytorch,
        }
        part.details = {
            "seconds": s.seconds,
            "batch_size": size.images,
            "precision": size.precision,
        }
        measure(context, part, runs, goals.resnet(model), began=began)


def lc0(context: Context, part: Part) -> None:
    began, size = time.monotonic(), size_of(context)
    if context.games:  # Data that was made from other games must not stand in for them.
        key = hashlib.sha256(bytes(context.games)).hexdigest()[:8]
        context = dataclasses.replace(context, data_dir=context.data_dir / f"games-{key}")
    with prepared(context, MANY_CHUNKS, BUILD / "stoker") as s:
        flags = {
            "cfg": ROOT / "examples" / "lc0" / "64x6.yaml",
            "data": s.data_dir / MANY_CHUNKS.data,
            "validation_split": 0,
            # The file's window, and as much read ahead, would feed a short run whatever the pace.
            "common_queue_min": LC0.window * size.positions // ON_A_GPU.positions,
        }
        games = str(context.games or "examples/lc0/games.py")
        part.details = {"seconds": s.seconds, "batch_size": size.positions, "games": games}
        runs = {"stoker": timed_training(s, size, size.positions, flags)}
        measure(context, part, runs, goals.lc0(), began=began)


def core_counts(available: int) -> list[int]:
    return [count for count in (1, 2, 4, 8) if count < available] + [available]


def scaling(context: Context, part: Part) -> None:
    began = time.monotonic()
    with prepared(context, PHOTOS, ROOT / "bin" / "stoker") as s:

        def on(cores: Sequence[int]) -> Callable[[], Figures]:
            seconds = min(s.seconds, SCALING_SECONDS)
            return functools.partial(run, s.stoker(PHOTOS, seconds=seconds, cores=set(cores)))

        usable = usable_cores(s)
        physical = machine.physical_cores(CORES)[:usable]
        counts = core_counts(len(physical))
        runs = {goals.cores_name(count): on(physical[:count]) for count in counts}
        if usable > len(physical):
            runs["all threads"] = on(CORES)
        part.details = {"physical_cores": physical}
        measure(context, part, runs, goals.scaling(counts), began=began, trains=False)
