"""Measures Stoker beside its peers, and against its targets. bench/README.md has the method.

With --loaders or --scenarios, only what they name is run."""

import argparse
import dataclasses
import json
import sys
import tempfile
from pathlib import Path

import chart
import chunks
import data
import tables
from install import install
from loaders import LOADERS
from scenarios import SCENARIOS
from settings import BUILD, ROOT, Settings, describe_machine
from targets import judge
from trials import MissingError, Results, Trial, take_turns
from workloads import PACKED, PHOTOS, WORKLOADS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    add = parser.add_argument
    names = list(dict.fromkeys(loader.name for loader in LOADERS))
    for flag, choices in (("loaders", names), ("scenarios", SCENARIOS), ("workloads", WORKLOADS)):
        add(f"--{flag}", nargs="+", choices=choices, metavar="NAME", help=", ".join(choices))
    add("--seconds", type=float, default=2, help="of each run, after its warm-up (%(default)s)")
    add("--repeats", type=int, default=5, help="runs to take the median of (%(default)s)")
    add("--long_run", type=float, metavar="SECONDS", help="adds a long run to the scenario memory")
    add("--json", type=Path, metavar="FILE", help="for every run's figures, and the verdicts")
    add("--chart", type=Path, metavar="FILE", help="for the loaders' rates as SVG")
    add("--photos", type=Path, metavar="DIR", help="JPEG photographs to cut the photos from")
    add("--prose", type=Path, metavar="DIR", help="documents, as .txt files, for the tokens")
    add("--chunks", type=Path, metavar="DIR", default=chunks.default_games(), help="Lc0 games")
    add("--data_dir", type=Path, metavar="DIR", default=ROOT / ".env" / "bench-data")
    add("--stoker", type=Path, metavar="FILE", default=BUILD / "stoker", help="the program to time")
    add("--pytorch", type=Path, metavar="FILE", help="a Python with PyTorch, to train with")
    args = parser.parse_args()

    if args.repeats < 1 or args.seconds <= 0 or (args.long_run or 0) < 0:
        parser.error("--repeats, --seconds and --long_run must be above 0")
    if (args.data_dir / PHOTOS.data).exists() and not (args.data_dir / data.VERSION_FILE).exists():
        parser.error(f"{args.data_dir} has the data of an earlier benchmark. Remove it")
    if args.photos and (args.data_dir / PHOTOS.data).exists():
        parser.error(f"{args.data_dir} has photos already. Remove it, or choose another --data_dir")
    if args.prose and any((args.data_dir / workload.data).exists() for workload in PACKED):
        parser.error(f"{args.data_dir} has tokens already. Remove it, or choose another --data_dir")
    for file in (args.json, args.chart):
        if file and not file.parent.is_dir():
            parser.error(f"there is no folder {file.parent} for {file.name}")
    if not args.loaders and not args.scenarios:
        args.loaders, args.scenarios = names, list(SCENARIOS)
    return args


def choose(args: argparse.Namespace, settings: Settings, results: Results) -> list[Trial]:
    """Installs the peers that it chooses. One that cannot be installed becomes a problem."""
    trials = []
    for workload in (WORKLOADS[name] for name in args.workloads or WORKLOADS):
        for loader in LOADERS:
            if loader.name not in (args.loaders or []) or workload not in loader.workloads:
                continue
            if not loader.installation or install(loader.installation):
                trials.append(loader.trial(workload, settings))
            else:
                results.problems[loader.trial_name(workload)] = "missing: it could not be installed"
    trials += (trial for name in args.scenarios or [] for trial in SCENARIOS[name](settings))
    for trial in trials:
        if chunks.is_missing(trial.workload, args.data_dir, args.chunks):
            results.problems[trial.name] = "missing: give --chunks a folder of Lc0 games"
    return list({t.name: t for t in trials if t.name not in results.problems}.values())


def prepare(args: argparse.Namespace, trials: list[Trial], results: Results) -> None:
    """A trial whose data cannot be made becomes a problem."""
    for workload in dict.fromkeys(trial.workload for trial in trials if trial.workload):
        try:
            data.prepare(workload, args.data_dir, args.photos, args.chunks, args.prose)
        except MissingError as error:
            names = [trial.name for trial in trials if trial.workload is workload]
            results.problems.update(dict.fromkeys(names, f"missing: {error}"))


def report(args: argparse.Namespace, results: Results) -> None:
    verdicts = judge(results)
    runs = f"median of {args.repeats} runs" if args.repeats > 1 else "result of one run"
    method = f"{runs} of {args.seconds:g} s, on {describe_machine()}"
    problems = "\n".join(f"- {name} {problem}" for name, problem in results.problems.items())
    parts = [f"The {method}.", tables.loaders_table(results), tables.targets_table(verdicts)]
    print("\n\n".join(filter(None, [*parts, problems])))
    if args.json:
        everything = {"version": 1, "method": method, **dataclasses.asdict(results)}
        everything["targets"] = [dataclasses.asdict(verdict) for verdict in verdicts]
        tables.write(args.json, json.dumps(everything, indent=1) + "\n")
    if args.chart:
        tables.write(args.chart, chart.svg(results, f"Samples a second: the {method}"))


def main() -> int:
    args = parse_arguments()
    results = Results()
    args.data_dir.mkdir(parents=True, exist_ok=True)
    (args.data_dir / data.VERSION_FILE).touch()
    with tempfile.TemporaryDirectory(dir=args.data_dir) as scratch:
        settings = Settings(
            args.stoker, args.data_dir, Path(scratch), args.seconds, args.long_run, args.pytorch
        )
        trials = choose(args, settings, results)
        prepare(args, trials, results)
        take_turns(trials, args.repeats, results)
    report(args, results)
    return 1 if any(problem.startswith("failed") for problem in results.problems.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
