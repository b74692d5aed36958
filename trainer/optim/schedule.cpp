#include "stoker/trainer/schedule.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <string_view>

#include "stoker/trainer/loop/require.h"
#include "stoker/trainer/models/named_table.h"

namespace stoker {
namespace {

struct Decay {
  std::string_view name;
  double (*rate)(double first, double periods, const ScheduleOptions&);
};

double cosine(double first, double periods, const ScheduleOptions& options) {
  const double way = (1 - std::cos(std::numbers::pi * std::min(periods, 1.0))) / 2;
  return std::lerp(first, options.end_learning_rate, way);
}

double exponential(double first, double periods, const ScheduleOptions& options) {
  return first * std::pow(options.decay_factor, std::floor(periods));
}

double fixed(double first, double /*periods*/, const ScheduleOptions& /*options*/) {
  return first;
}

double polynomial(double first, double periods, const ScheduleOptions& options) {
  return std::lerp(first, options.end_learning_rate, std::min(periods, 1.0));
}

constexpr std::array decays = {
    Decay{"cosine", cosine},
    Decay{"exponential", exponential},
    Decay{"fixed", fixed},
    Decay{"polynomial", polynomial},
};

double period_in_steps(const ScheduleOptions& options, double steps_per_epoch,
                       std::optional<std::uint64_t> last_step) {
  if (options.num_epochs_per_decay || options.decay_type != "cosine") {
    return std::trunc(steps_per_epoch * options.num_epochs_per_decay.value_or(2));
  }
  if (last_step) return static_cast<double>(*last_step);
  throw ConfigError(
      "a cosine decay lasts the whole run, and this one has no end. Give --max_number_of_steps, "
      "--num_epochs or --num_epochs_per_decay.");
}

}  // namespace

std::vector<std::string> decay_type_names() {
  return detail::names_in(decays);
}

Schedule make_schedule(const ScheduleOptions& options, double steps_per_epoch,
                       std::optional<std::uint64_t> last_step) {
  const double first = options.learning_rate.value_or(ScheduleOptions::default_learning_rate);
  detail::require_not_negative("learning_rate", first);
  detail::require_not_negative("end_learning_rate", options.end_learning_rate);
  detail::require_positive("learning_rate_decay_factor", options.decay_factor);
  detail::require_positive("num_epochs_per_decay", options.num_epochs_per_decay.value_or(1));
  detail::require_not_negative("warmup_epochs", options.warmup_epochs);
  detail::require_positive("steps_per_epoch", steps_per_epoch);

  const std::string_view name = options.decay_type;
  const Decay decay =
      detail::find_in(decays, "learning rate decay type", name.empty() ? "exponential" : name);
  const double period = std::max(1.0, period_in_steps(options, steps_per_epoch, last_step));
  const double warm_up = steps_per_epoch * options.warmup_epochs;
  return [=](std::uint64_t steps_done) {
    const auto steps = static_cast<double>(steps_done);
    const double rate = decay.rate(first, steps / period, options);
    return warm_up > 0 ? std::min(rate, first * steps / warm_up) : rate;
  };
}

}  // namespace stoker
