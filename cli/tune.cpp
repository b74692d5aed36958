#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/format.h>

#include "stoker/cli/command.h"
#include "stoker/cli/input_report.h"
#include "stoker/cli/outputs.h"
#include "stoker/cli/tables.h"
#include "stoker/pipeline/input/options/config_file.h"
#include "stoker/pipeline/input/options/input_flags.h"
#include "stoker/pipeline/io/atomic_file.h"
#include "stoker/pipeline/tuning.h"

namespace stoker::cli {
namespace {

struct Setting {
  const char* flag;
  std::size_t TuningTrial::* value;
  const char* meaning;
};

constexpr std::array settings{
    Setting{"num_readers", &TuningTrial::num_readers,
            "How many reads run at once. Slow storage needs more."},
    Setting{"num_preprocessing_threads", &TuningTrial::num_preprocessing_threads,
            "How many images are decoded at once, each on a core."},
    Setting{"prefetch_capacity", &TuningTrial::prefetch_capacity,
            "How many batches are kept ready for each clone, to ride out a slow moment."},
};

std::string text_of(std::size_t value) {
  return value == automatic ? "auto" : std::to_string(value);
}

std::string rate_of(const TuningTrial& trial) {
  return with_commas(std::llround(trial.samples_per_second));
}

void show(const TuningTrial& trial) {
  notice(fmt::format("  readers {:>4}, threads {:>4}, prefetch {:>4}: {} samples a second",
                     text_of(trial.num_readers), text_of(trial.num_preprocessing_threads),
                     text_of(trial.prefetch_capacity), rate_of(trial)));
}

Report report(const TuningResult& tuning) {
  Report result{{{"samples_per_second", tuning.chosen.samples_per_second},
                 {"auto_samples_per_second", tuning.baseline.samples_per_second}},
                "Use these flags:\n\n"};
  for (const Setting& setting : settings) {
    const std::size_t value = tuning.chosen.*setting.value;
    result.json["flags"][setting.flag] = value == automatic ? Json("auto") : Json(value);
    result.text += fmt::format("  --{}={}\n{}", setting.flag, text_of(value),
                               wrapped(setting.meaning, "      "));
  }
  result.text += "\n" + wrapped(fmt::format("They give {} samples a second, and auto for all three "
                                            "gives {}. None of them changes the batches.",
                                            rate_of(tuning.chosen), rate_of(tuning.baseline)));
  add_verdict(result, tuning.verdict);
  return result;
}

// The user's own flags go in too, so that the file alone serves another command.
std::vector<detail::ConfigEntry> config_of(const Flags& flags, const TuningTrial& chosen) {
  std::vector<detail::ConfigEntry> entries = flags.given_entries();
  std::erase_if(entries, [](const detail::ConfigEntry& entry) {
    constexpr std::array own{"config", "json", "save_config", "seconds", "step_ms"};
    return std::ranges::count(own, entry.name) > 0 ||
           std::ranges::count(settings, entry.name, &Setting::flag) > 0;
  });
  for (const Setting& setting : settings)
    entries.push_back({setting.flag, {text_of(chosen.*setting.value)}});
  return entries;
}

class Tune final : public Command {
 public:
  std::string description() const override {
    return R"(Measures the pipeline on this machine and data, and prints the smallest numbers of
readers, threads and prefetched batches that reach its full speed. With --step_ms, they are
those that keep such a model fed. Tune again when the machine, the storage or the model changes.

  stoker tune --data='photos/train-*' --batch_size=64 --step_ms=50 --save_config=input.yaml
  stoker train --config=input.yaml

Each trial lasts --seconds, or 20 batches if that is longer. The first leaves everything at
auto. Then the threads double from 1 until a trial reaches 97% of that rate, and the readers and
the prefetch capacity follow in the same way. A setting that no number serves stays auto, and
all do if a last trial of the result falls below 95%. It measures without --cache, since the
first epoch needs the most. --save_config writes the result together with the other input flags
that you gave.

With --json it gives `flags`, `samples_per_second`, `auto_samples_per_second` and `bottleneck`.)";
  }

  void declare(Flags& flags) override {
    flags.group("Tuning");
    flags.add("seconds", seconds_, "How long to measure each trial. There are 6 to about 20.");
    flags.add("step_ms", step_ms_, "Sleeps this long with each batch, as a stand-in for a model.");
    flags
        .add("save_config", save_config_,
             "Writes the result and the other flags given, for --config.")
        .names_path("FILE");
    detail::add_input_flags(flags, options_);
    detail::add_device_flags_without_model(flags, options_);
  }

  Report run(const Flags& flags) override {
    if (seconds_ <= 0) throw ConfigError("--seconds must be above 0");
    if (step_ms_ < 0) throw ConfigError("--step_ms cannot be negative");
    const Input input = make_input(options_);
    notice_data(input);
    output_guard(flags, input).check("save_config", save_config_);
    std::optional<detail::AtomicFile> file;  // A path that cannot be written fails before the wait.
    if (!save_config_.empty()) file.emplace(save_config_);

    using Seconds = std::chrono::duration<double>;
    const TuningResult tuning =
        tune(options_,
             {.duration = Seconds(seconds_), .step = Seconds(step_ms_ / 1000), .on_trial = show});
    if (file) {
      file->write(detail::config_text(config_of(flags, tuning.chosen)));
      file->commit();
      notice("Saved " + save_config_);
    }
    return report(tuning);
  }

 private:
  InputOptions options_;
  double seconds_ = 1;
  double step_ms_ = 0;
  std::string save_config_;
};

}  // namespace

std::unique_ptr<Command> make_tune() {
  return std::make_unique<Tune>();
}

}  // namespace stoker::cli
