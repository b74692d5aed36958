#include "stoker/tools/report/page.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <vector>

#include <fmt/format.h>

#include "stoker/pipeline/io/remote/names.h"
#include "stoker/tools/report/chart.h"
#include "stoker/tools/report/html.h"
#include "stoker/tools/report/pipeline_picture.h"
#include "stoker/tools/report/style.h"
#include "stoker/tools/wording.h"

namespace stoker {
namespace {

using detail::chart;
using detail::escaped;
using RunSpan = std::span<const TrainingRun>;

// The colours differ for the colour-blind too. Clearing a run's check box in the first table hides
// that run everywhere.
std::string style_of_runs(std::size_t count) {
  constexpr std::array colours{"#0072b2", "#e69f00", "#009e73", "#cc79a7",
                               "#d55e00", "#56b4e9", "#8a63d2", "#8c8c8c"};
  constexpr std::array dashes{"none", "7 5", "1 5"};
  std::string css;
  for (std::size_t i = 0; i < count; ++i) {
    css += fmt::format(
        "#r{0}, .r{0} {{ --run: {1}; stroke-dasharray: {2}; }}\n"
        "body:has(#r{0}:not(:checked)) .r{0} {{ display: none; }}\n",
        i, colours.at(i % colours.size()), dashes.at(i / colours.size() % dashes.size()));
  }
  return css;
}

std::string run_key(RunSpan runs, std::size_t i) {
  return fmt::format(R"(<span class="key r{}">{}</span>)", i, escaped(runs[i].name));
}

std::string section(std::string_view heading, const std::string& content) {
  return content.empty() ? "" : fmt::format("<h2>{}</h2>\n{}\n", heading, content);
}

std::string folded(const std::string& heading, const std::string& content) {
  return content.empty() ? ""
                         : fmt::format("<details><summary>{}</summary>\n{}</details>\n",
                                       escaped(heading), content);
}

std::string table(std::string_view id, const std::string& rows) {
  return rows.empty()
             ? ""
             : fmt::format(R"(<div class="card"><table id="{}">{}</table></div>)", id, rows);
}

std::string figures(const std::string& content) {
  return content.empty() ? "" : R"(<div class="figures">)" + content + "</div>\n";
}

std::string overview(RunSpan runs) {
  constexpr std::size_t most_columns = 6;
  std::vector<std::string> tags;
  const auto add = [&](const TrainingRun& run, const std::string& tag) {
    if (run.log.curves.contains(tag) && tags.size() < most_columns &&
        std::ranges::count(tags, tag) == 0)
      tags.push_back(tag);
  };
  for (const TrainingRun& run : runs) {
    for (const std::string& tag : run.headline_tags()) add(run, tag);
  }

  std::string rows = "<tr><th>run<th>step";
  for (const std::string& tag : tags) rows += "<th>" + escaped(tag);
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const std::optional<std::int64_t> step = runs[i].step();
    rows +=
        fmt::format(R"(<tr><td><label><input type="checkbox" id="r{}" checked>{}</label><td>{})", i,
                    escaped(runs[i].name), step >= 0 ? detail::with_commas(*step) : "");
    const auto& curves = runs[i].log.curves;
    for (const std::string& tag : tags)
      rows +=
          "<td>" + (curves.contains(tag) ? detail::metric_text(curves.at(tag).back().value) : "");
  }
  return table("runs", rows);
}

// The headline curves come first. The stages' curves, and any large group, are folded away.
std::string curves(RunSpan runs) {
  constexpr std::size_t most_open = 12;
  std::map<std::string, std::set<std::string>> groups;
  std::vector<std::string> open;
  for (const TrainingRun& run : runs) {
    for (const auto& [tag, curve] : run.log.curves)
      groups[tag.substr(0, tag.find('/'))].insert(tag);
    for (const std::string& tag : run.headline_tags()) {
      if (std::ranges::count(open, tag) == 0) open.push_back(tag);
    }
  }
  const std::set<std::string> first(open.begin(), open.end());
  std::string rest;
  for (const auto& [group, tags] : groups) {
    const bool folds = tags.size() > most_open || group == "work";
    std::string charts;
    for (const std::string& tag : tags) {
      if (folds) charts += chart(tag, runs);
      if (!folds && !first.contains(tag)) open.push_back(tag);
    }
    rest += folded(fmt::format("{} ({})", group, tags.size()), figures(charts));
  }
  std::string charts;
  for (const std::string& tag : open) charts += chart(tag, runs);
  return figures(charts) + rest;
}

// A run that logged no settings is left out of the comparison. Secrets are removed here too, since
// older event files hold commands in full.
std::string settings_section(RunSpan runs) {
  std::vector<std::size_t> compared;
  std::set<std::string> names;
  std::string heading = "<tr><th>setting";
  for (std::size_t i = 0; i < runs.size(); ++i) {
    if (runs[i].log.hyperparameters.empty()) continue;
    compared.push_back(i);
    heading += fmt::format(R"(<th class="r{}">{})", i, run_key(runs, i));
    for (const auto& [name, value] : runs[i].log.hyperparameters) names.insert(name);
  }
  std::string differing;
  std::string shared;
  for (const std::string& name : names) {
    std::set<std::string> values;
    std::string cells;
    for (const std::size_t i : compared) {
      const auto& given = runs[i].log.hyperparameters;
      const std::string value = given.contains(name)
                                    ? escaped(detail::without_secrets(given.at(name)))
                                    : "<small>not set</small>";
      values.insert(value);
      cells += fmt::format(R"(<td class="r{}">{})", i, value);
    }
    (values.size() > 1 ? differing : shared) +=
        "<tr><th>" + escaped(name) + (values.size() > 1 ? cells : "<td>" + *values.begin());
  }
  if (differing.empty()) return section("Settings", table("shared", shared));
  return section("Settings that differ", table("differing", heading + differing) +
                                             folded("The same in all", table("shared", shared)));
}

std::string pipelines(RunSpan runs) {
  std::string html;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const std::string picture = detail::pipeline_picture(runs[i].log);
    if (!picture.empty())
      html +=
          fmt::format(R"(<div class="card r{}"><h3>{}</h3>{}</div>)", i, run_key(runs, i), picture);
  }
  return html;
}

std::string images(RunSpan runs) {
  constexpr std::size_t most_of_a_run = 8;
  std::string html;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    std::size_t shown = 0;
    for (const auto& [tag, image] : runs[i].log.images) {
      const std::optional<std::string> address =
          shown < most_of_a_run ? detail::image_address(image.bytes) : std::nullopt;
      if (!address) continue;
      ++shown;
      html +=
          fmt::format(R"(<figure class="r{0}"><figcaption>{1} <small>step {2}</small></figcaption>)"
                      R"(<img alt="{1}" src="{3}"><p>{4}</p></figure>)",
                      i, escaped(tag), image.step, *address, run_key(runs, i));
    }
  }
  return figures(html);
}

std::string damage(RunSpan runs) {
  std::string html;
  for (const TrainingRun& run : runs) {
    if (!run.log.problems.empty())
      html += "A log of " + escaped(run.name) + " is damaged, so its curves lack a part. ";
  }
  return html;
}

}  // namespace

std::string report_page(const std::string& name, const std::string& description, RunSpan runs) {
  return fmt::format(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{0}</title>
<style>{1}{2}</style>
<body>
<h1>{0}</h1>
<p class="description">{3}</p>
{4}
{5}{6}{7}{8}<footer>{9}Made by Stoker.</footer>
</html>
)",
                     escaped(name), detail::report_style, style_of_runs(runs.size()),
                     escaped(description), overview(runs), section("Curves, by step", curves(runs)),
                     settings_section(runs), section("Pipeline", pipelines(runs)),
                     section("Images", images(runs)), damage(runs));
}

}  // namespace stoker
