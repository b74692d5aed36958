"""Builds Stoker's trainer against this machine's PyTorch, runs the tests that use a GPU, and
measures it against its targets. Without a GPU it takes the same steps, scaled down."""

import argparse
import fcntl
import functools
import json
import platform
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from kit import ROOT, KitError, benchmark, build, environment, machine, suites
from kit.context import Context
from kit.report import Part, Report
from settings import describe_machine
from trials import TrialError

Step = Callable[[Context, Part], None]
PARTS: dict[str, Step] = {
    "build": build.build,
    "accelerator": suites.accelerator,
    "loaders": suites.loaders,
    "resnet50": functools.partial(benchmark.resnet, "resnet50"),
    "resnet18": functools.partial(benchmark.resnet, "resnet18"),
    "lc0": benchmark.lc0,
    "scaling": benchmark.scaling,
}
NEED_THE_TRAINER = ("accelerator", "resnet50", "resnet18", "lc0")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="check", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; by default all")
    add("--output", type=Path, metavar="DIR", default=ROOT, help="for the results and the logs")
    add("--data_dir", type=Path, metavar="DIR", default=ROOT / ".env" / "bench-data")
    add("--chunks", type=Path, metavar="DIR", help="real Lc0 games, in place of simple ones")
    add("--seconds", type=float, help="of each run (10, or 1 without a GPU)")
    add("--repeats", type=int, help="runs to take the median of (3, or 1 without a GPU)")
    add("--unoptimised", action="store_true", help="builds sooner, and judges no training")
    args = parser.parse_args()

    if unknown := [name for name in args.parts if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}. Choose from {', '.join(PARTS)}")
    if any(value is not None and value <= 0 for value in (args.seconds, args.repeats)):
        parser.error("--seconds and --repeats must be above 0")
    if args.chunks and not any(args.chunks.glob("*.gz")):
        parser.error(f"there is no .gz file in {args.chunks}. Unpack an archive of games there")
    return args


def plan(asked: Sequence[str]) -> list[str]:
    """The parts to run, in their order. A build that is up to date takes a few seconds."""
    chosen = set(asked or PARTS)
    if chosen.intersection(NEED_THE_TRAINER):
        chosen.add("build")
    return [name for name in PARTS if name in chosen]


def notes(manifest: Mapping[str, Any], torch: machine.Torch) -> Iterator[str]:
    gpus = ", ".join(torch.gpus) or "no GPU"
    name = " ".join(filter(None, ["Stoker", manifest["revision"]]))
    yield f"{name} with PyTorch {torch.version}, on {describe_machine()} and {gpus}."
    if not torch.gpus:
        size = benchmark.SCALED_DOWN
        yield (
            f"There is no GPU: {torch.why_no_gpu}. Training runs on the CPU, in {size.precision} "
            f"with batches of {size.images} images or {size.positions} positions. That shows that "
            "the steps work, and nothing about a GPU."
        )


def run_part(name: str, step: Step, context: Context, report: Report) -> None:
    """A part that fails is noted, and the others go on."""
    print(f"=== {name}", file=sys.stderr, flush=True)
    part = report.parts[name] = Part()
    report.save()
    began = time.monotonic()
    try:
        if name in NEED_THE_TRAINER and report.parts["build"].status != "done":
            raise KitError("it needs the part 'build', which failed")
        step(context, part)
        part.status = "done"
    except (KitError, TrialError, OSError) as error:
        part.status, part.problem = "failed", str(error)
        print(f"check: {name}: {error}", file=sys.stderr)
    finally:
        part.seconds = time.monotonic() - began
        report.save()
    print(report.table([name]), file=sys.stderr, flush=True)


def check(args: argparse.Namespace) -> int:
    manifest = json.loads((ROOT / "manifest.json").read_text())
    machine.require_platform(manifest)
    torch = machine.survey_torch()
    output = args.output.resolve()
    (output / "logs").mkdir(parents=True, exist_ok=True)
    said = list(notes(manifest, torch))
    setup = {
        "kit": manifest,
        "python": platform.python_version(),
        "gpus": torch.gpus,
        "notes": said,
    }
    report = Report(output, setup, list(PARTS))
    context = Context(
        torch=torch,
        python_variables=environment.prepare(torch),
        logs=output / "logs",
        data_dir=args.data_dir.resolve(),
        games=args.chunks and args.chunks.resolve(),
        seconds=args.seconds or (10 if torch.gpus else 1),
        repeats=args.repeats or (3 if torch.gpus else 1),
        optimise_trainer=not args.unoptimised,
        pipeline_is_optimised=manifest["optimised"],
        save=report.save,
    )

    print(*said, f"The programs' output goes to {context.logs}.", sep="\n", file=sys.stderr)
    names = plan(args.parts)
    for name in names:
        run_part(name, PARTS[name], context, report)
    print(
        f"\n{report.text()}\nThis is in {report.table_file}, and all figures in {report.json_file}."
    )
    return 1 if any(report.parts[name].status == "failed" for name in names) else 0


def main() -> int:
    args = parse_arguments()
    # A job's time limit then ends the programs that are being measured too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with (ROOT / ".lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise KitError(f"another check is running in {ROOT}. Wait for its end.") from None
            except OSError:
                pass  # Some clusters' file systems have no locks.
            return check(args)
    except (KitError, OSError) as error:
        print(f"check: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("check: stopped. The parts that have ended are in the results.", file=sys.stderr)
        return 130


if __name__ == "__main__":
    sys.exit(main())
