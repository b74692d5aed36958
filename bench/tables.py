"""The results as Markdown."""

from collections.abc import Container, Sequence
from pathlib import Path

from loaders import LOADERS, STOKER, Loader
from targets import MIB, Verdict
from trials import Results
from workloads import WORKLOADS, Workload


def markdown(head: Sequence[str], body: Sequence[Sequence[str]], numeric: Container[int]) -> str:
    rows = [[cell.replace("|", "\\|") for cell in row] for row in (head, *body)]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * (w - 1) + (":" if i in numeric else "-") for i, w in enumerate(widths)])

    def line(row: list[str]) -> str:
        cells = (
            c.rjust(widths[i]) if i in numeric else c.ljust(widths[i]) for i, c in enumerate(row)
        )
        return f"| {' | '.join(cells)} |"

    return "\n".join(map(line, rows))


def figures(results: Results, workload: Workload, loader: Loader) -> list[str]:
    name, ours = loader.trial_name(workload), STOKER.trial_name(workload)
    if name in results.problems:
        return [results.problems[name].partition(":")[0], *[""] * 5]
    rates, whole = results.values(name), loader.kind != "limit"
    return [
        f"{results.median(name):,.0f}",
        f"{min(rates):,.0f} to {max(rates):,.0f}",
        f"{results.median(name, 'samples_per_cpu_second'):,.0f}",
        f"{results.median(name, 'peak_rss_bytes') / MIB:,.0f}" if whole else "",
        f"{results.median(name, 'first_batch_seconds'):.3f}" if whole else "",
        f"{results.ratio(ours, name):.2f}" if ours in results.runs else "",
    ]


def loaders_table(results: Results) -> str:
    head = ["Workload", "Loader", "Samples/s", "Range", "Samples/CPU-s", "Peak MiB"]
    head += ["First batch, s", "Stoker / it"]
    body = [
        [workload.name, loader.label(workload), *figures(results, workload, loader)]
        for workload in WORKLOADS.values()
        for loader in LOADERS
        if workload in loader.workloads
        if loader.trial_name(workload) in {*results.runs, *results.problems}
    ]
    return markdown(head, body, numeric=range(2, len(head))) if body else ""


def targets_table(verdicts: Sequence[Verdict]) -> str:
    body = [[each.target, each.wanted, each.measured, each.met] for each in verdicts]
    return markdown(["Target", "Wanted", "Measured", "Met"], body, numeric=()) if body else ""


def write(path: Path, text: str) -> None:
    partial = path.with_name(f"{path.name}.partial")
    partial.write_text(text)
    partial.replace(path)
