#include "stoker/tools/report/chart.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include <fmt/format.h>

#include "stoker/tools/report/html.h"
#include "stoker/tools/wording.h"

namespace stoker::detail {
namespace {

constexpr double width = 360;
constexpr double height = 200;
constexpr double left = 46;
constexpr double right = width - 14;
constexpr double top = 8;
constexpr double bottom = height - 22;

struct Point {
  double step = 0;
  double value = 0;
};
using Line = std::vector<Point>;

// A long curve is drawn as the means of equal stretches. A value that is not finite makes a gap.
Line thinned(const std::vector<CurvePoint>& curve) {
  constexpr std::size_t most_points = 300;
  constexpr double largest = 1e150;  // No sum or span of such values overflows.
  const std::size_t count = std::min(curve.size(), most_points);
  Line line(count);
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t begin = curve.size() * i / count;
    const std::size_t end = curve.size() * (i + 1) / count;
    for (const auto& [step, value] : std::span(curve).subspan(begin, end - begin)) {
      line[i].step += static_cast<double>(step);
      line[i].value += std::isfinite(value) ? std::clamp(value, -largest, largest) : NAN;
    }
    line[i].step /= static_cast<double>(end - begin);
    line[i].value /= static_cast<double>(end - begin);
  }
  return line;
}

std::string tick_text(double value) {
  const double size = std::abs(value);
  if (size >= 1e6 && size < 1e10) return fmt::format("{:.5g}M", value / 1e6);
  if (size >= 1e4 && size < 1e6) return fmt::format("{:.5g}k", value / 1e3);
  return fmt::format("{:.5g}", value);
}

class Axis {
 public:
  /// Maps the values from `least` to `most` onto the span between two coordinates. Ticks are at
  /// least `finest` apart.
  Axis(double least, double most, double from, double to, double finest, bool logarithmic)
      : logarithmic_(logarithmic), low_(scaled(least)), high_(scaled(most)), from_(from), to_(to) {
    if (const double size = std::max(std::abs(low_), std::abs(high_));
        high_ - low_ <= std::max(size * 1e-4, 1e-150)) {
      const double margin = std::max(size > 1e-150 ? size / 10 : 1, finest);
      low_ = low_ >= 0 ? std::max(low_ - margin, 0.0) : low_ - margin;
      high_ += margin;
    }
    const double rough = std::max((high_ - low_) / 6, logarithmic ? 1 : finest);
    const double power = std::pow(10, std::floor(std::log10(rough)));
    for (const double times : {10, 5, 2, 1}) {
      if (times * power >= rough) spacing_ = times * power;
    }
  }

  double place(double value) const {
    return std::lerp(from_, to_, (scaled(value) - low_) / (high_ - low_));
  }

  void widen_to_ticks() {
    low_ = std::floor(low_ / spacing_ + 1e-6) * spacing_;
    high_ = std::ceil(high_ / spacing_ - 1e-6) * spacing_;
  }

  std::vector<double> ticks() const {
    std::vector<double> values;
    for (auto i = std::llround(std::ceil(low_ / spacing_ - 1e-6));
         i <= std::llround(std::floor(high_ / spacing_ + 1e-6)); ++i) {
      const double tick = static_cast<double>(i) * spacing_;
      values.push_back(logarithmic_ ? std::pow(10, tick) : tick);
    }
    return values;
  }

 private:
  double scaled(double value) const { return logarithmic_ ? std::log10(value) : value; }

  bool logarithmic_;
  double low_;
  double high_;
  double from_;
  double to_;
  double spacing_ = 1;
};

std::string grid(const Axis& x, const Axis& y) {
  std::string svg;
  for (const double tick : y.ticks()) {
    svg += fmt::format(
        R"(<path class="grid" d="M{0} {1:.1f}H{2}"/><text class="y" x="{3}" y="{1:.1f}">{4}</text>)",
        left, y.place(tick), right, left - 5, tick_text(tick));
  }
  for (const double tick : x.ticks()) {
    svg += fmt::format(
        R"(<path class="grid" d="M{0:.1f} {1}v4"/><text x="{0:.1f}" y="{2}">{3}</text>)",
        x.place(tick), bottom, height - 5, tick_text(tick));
  }
  return svg;
}

// Each stretch starts with a line of no length, so that a lone point shows as a dot.
std::string path_of(const Line& line, const Axis& x, const Axis& y) {
  std::string path;
  bool after_gap = true;
  for (const Point& point : line) {
    if (!std::isnan(point.value)) {
      path += fmt::format("{}{:.1f} {:.1f}{}", after_gap ? 'M' : 'L', x.place(point.step),
                          y.place(point.value), after_gap ? "h0" : "");
    }
    after_gap = std::isnan(point.value);
  }
  return path;
}

}  // namespace

std::string chart(const std::string& tag, std::span<const TrainingRun> runs) {
  std::vector<Line> lines(runs.size());
  Point least{HUGE_VAL, HUGE_VAL};
  Point most{-HUGE_VAL, -HUGE_VAL};
  for (std::size_t i = 0; i < runs.size(); ++i) {
    if (runs[i].log.curves.contains(tag)) lines[i] = thinned(runs[i].log.curves.at(tag));
    for (const Point& point : lines[i]) {
      least = {std::min(least.step, point.step), std::fmin(least.value, point.value)};
      most = {std::max(most.step, point.step), std::fmax(most.value, point.value)};
    }
  }
  if (least.value > most.value) least.value = most.value = 0;
  const bool is_share =
      tag == "wait/input" || tag == "wait/device_copy" || tag.starts_with("work/");
  if (is_share) {
    least.value = std::min(least.value, 0.0);
    most.value = std::max(most.value, 1.0);
  }
  const bool logarithmic =
      least.value > 0 && most.value > 100 * least.value && tag.find("rate") == std::string::npos;
  const Axis x(least.step < most.step / 2 ? std::min(least.step, 0.0) : least.step, most.step, left,
               right, 1, false);
  Axis y(least.value, most.value, bottom, top, 0, logarithmic);
  y.widen_to_ticks();

  std::string svg = grid(x, y);
  std::string values;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    if (lines[i].empty()) continue;
    const std::string name = escaped(runs[i].name);
    svg += fmt::format(R"(<path class="curve r{}{}" d="{}"><title>{}</title></path>)", i,
                       lines[i].size() == 1 ? " dot" : "", path_of(lines[i], x, y), name);
    values += fmt::format(R"(<span class="key r{}" title="{}">{}</span>)", i, name,
                          metric_text(runs[i].log.curves.at(tag).back().value));
  }
  return fmt::format(
      R"(<figure class="chart"><figcaption>{0}{1}</figcaption>)"
      R"(<svg viewBox="0 0 {2} {3}" role="img" aria-label="{0}">{4}</svg><p>{5}</p></figure>)"
      "\n",
      escaped(tag), logarithmic ? " <small>log scale</small>" : "", width, height, svg, values);
}

}  // namespace stoker::detail
