"""The loaders' rates as an SVG bar chart, with one scale for each workload."""

from html import escape

from loaders import LOADERS
from trials import Results
from workloads import WORKLOADS

WIDTH, LABELS, BARS, ROW = 780, 260, 410, 24

# It brings its own background, since a page's theme may differ from the one that it is told of.
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328; }
.strong { font-weight: 700; }
.paper { fill: #ffffff; }
.stoker { fill: #e05d1c; }
.peer { fill: #848d97; }
.limit { fill: none; stroke: #848d97; stroke-width: 1.5; stroke-dasharray: 4 3; }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3; }
  .paper { fill: #0d1117; }
}
"""


def text(x: float, y: float, words: str, strong: bool = False, anchor: str = "start") -> str:
    style = ' class="strong"' if strong else ""
    return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}"{style}>{escape(words)}</text>'


def svg(results: Results, caption: str) -> str:
    parts = [text(16, 26, caption)]
    y = 36
    for workload in WORKLOADS.values():
        rates = {
            loader: results.median(loader.trial_name(workload))
            for loader in LOADERS
            if workload in loader.workloads and loader.trial_name(workload) in results.runs
        }
        if not rates:
            continue
        parts.append(text(16, y + 24, workload.name, strong=True))
        y += 32
        for loader in sorted(rates, key=rates.__getitem__, reverse=True):
            length = BARS * rates[loader] / max(rates.values())
            ours = loader.kind == "stoker"
            parts += [
                text(LABELS - 8, y + 13, loader.label(workload), ours, anchor="end"),
                f'<rect class="{loader.kind}" x="{LABELS}" y="{y}" '
                f'width="{length:.1f}" height="17"/>',
                text(LABELS + length + 8, y + 13, f"{rates[loader]:,.0f}", ours),
            ]
            y += ROW
    size = f'width="{WIDTH}" height="{y + 12}"'
    view = f'viewBox="0 0 {WIDTH} {y + 12}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} {view} role="img">',
            f"<title>{escape(caption)}</title>",
            f"<style>{STYLE}</style>",
            f'<rect class="paper" {size} rx="6"/>',
            *parts,
            "</svg>\n",
        ]
    )
