#pragma once

#include <string_view>

namespace stoker::detail {

/// Each run's parts get their `--run` colour from rules that the page adds.
inline constexpr std::string_view report_style = R"css(
:root { color-scheme: light dark; --ink: #1c2330; --soft: #5d6778; --line: #dde1e8; --page: #f6f7f9;
  --card: #fff; --fill: #4c8dd6; --alarm: #c2410c; }
@media (prefers-color-scheme: dark) { :root { --ink: #e6e9ef; --soft: #9aa4b5; --line: #343b48;
  --page: #14171d; --card: #1d222b; --alarm: #fb923c; } }
* { box-sizing: border-box; }
body { margin: 0 auto; max-width: 1240px; padding: 20px 24px; background: var(--page); color: var(--ink);
  font: 15px/1.45 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 28px; }
h2 { margin: 26px 0 10px; font-size: 19px; }
h3 { margin: 0 0 8px; font-size: 15px; }
.description { margin: 4px 0 16px; white-space: pre-wrap; }
.description, small, th, summary, footer, .card p, .pipeline { color: var(--soft); }
summary { margin: 12px 0 8px; cursor: pointer; }
footer { margin-top: 28px; font-size: 13px; }
.card, figure { margin: 0; padding: 10px 14px; background: var(--card); border: 1px solid var(--line);
  border-radius: 8px; }
.card { overflow-x: auto; }
.card + .card { margin-top: 12px; }
.card p, figure p { margin: 6px 0 0; font-size: 13px; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { min-width: 7em; padding: 4px 18px 4px 0; text-align: left; vertical-align: top; }
th { font-weight: 500; }
tr + tr > * { border-top: 1px solid var(--line); }
label { cursor: pointer; }
input { margin: 0 8px 0 0; accent-color: var(--run); vertical-align: -1px; }
.figures { display: grid; grid-template-columns: repeat(auto-fill, minmax(280px, 1fr)); gap: 12px; }
figcaption { font-size: 14px; font-weight: 600; }
small { font-weight: 400; }
svg, img { display: block; width: 100%; margin-top: 6px; }
img { image-rendering: pixelated; }
svg text { fill: var(--soft); font-size: 12px; text-anchor: middle; }
svg .y { text-anchor: end; dominant-baseline: middle; }
.grid { stroke: var(--line); }
.curve { fill: none; stroke: var(--run); stroke-width: 2; stroke-linecap: round; stroke-linejoin: round; }
.curve:hover { stroke-width: 4; }
.curve.dot { stroke-width: 9; stroke-dasharray: none; }
.key { display: inline-block; margin-right: 12px; }
.key::before { content: ""; display: inline-block; width: 9px; height: 9px; margin-right: 6px;
  border-radius: 50%; background: var(--run); }
.pipeline { display: flex; flex-wrap: wrap; align-items: center; row-gap: 8px; margin: 0; padding: 0;
  list-style: none; font-size: 13px; text-align: center; }
.part { margin-bottom: 8px; padding-left: 10px; border-left: 3px solid var(--line); }
.of { min-width: 72px; text-align: left; }
.stage { min-width: 96px; padding: 6px 10px; border: 2px solid var(--line); border-radius: 8px; }
.stage b, .stage em { display: block; color: var(--ink); font-size: 14px; font-style: normal; }
.bottleneck { border-color: var(--alarm); }
.bottleneck em { color: var(--alarm); font-weight: 600; }
.queue { position: relative; width: 104px; padding: 19px 20px 0 10px; }
.queue::after { content: ""; position: absolute; top: 21px; right: 5px; border: 5px solid transparent;
  border-left: 9px solid var(--soft); border-right: 0; }
.queue i { display: block; max-width: 100%; height: 14px; border-radius: 3px; background: var(--line); }
.queue i i { background: var(--fill); }
)css";

}  // namespace stoker::detail
