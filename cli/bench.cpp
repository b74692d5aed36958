#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "stoker/cli/command.h"
#include "stoker/cli/input_report.h"
#include "stoker/cli/tables.h"
#include "stoker/cli/tracing.h"
#include "stoker/pipeline/benchmark.h"
#include "stoker/pipeline/input/class_order.h"
#include "stoker/pipeline/input/options/input_flags.h"
#include "stoker/runtime/messages/units.h"
#include "stoker/tools/bench/statistics_json.h"

namespace stoker::cli {
namespace {

class Bench final : public Command {
 public:
  std::string description() const override {
    return R"(Runs the input pipeline alone, and says how fast it is and what limits it. The data is
repeated unless --num_epochs is given.

  stoker bench --data='photos/train-*' --batch_size=64 --step_ms=50

Its table has a row for each stage. `read` and `interleave` take records from the files in
turns, or `order` permutes a folder. `mix` draws from the parts of --data_weights, `bucket`
groups by length, `share` keeps this worker's records, and `fetch` reads large ones late.
`decode` also preprocesses, and `mixup` is Mixup and CutMix. The columns are these:

  elements     What the stage has put out: records, or batches from `decode` on
  at once      How many of its tasks may run at the same time
  busy         The time in its tasks, where 200% is two threads all the time
  no input     The time with no task because its input was empty
  no room      The time with no task because its queue was full
  queue fill   How full the queue after it was, on average

It ends with a verdict, as `train` does, which names one of these bottlenecks:

  model           It waited under 5% of the time, or did 3/4 of the work on shared cores.
  device_copy     The GPUs waited for copies 5% of the time or more, and less for input.
  storage         Reads waited while cores were idle, or copying bytes was most of the work.
  decompression   Unpacking compressed files was most of the work.
  decoding        Turning JPEGs or PNGs into pixels was most of the work.
  preprocessing   Resizing, augmenting and writing the batch was most of the work.

One pass does both of the last two, so the verdict times them apart on up to 16 images. If one
of your flags leaves cores idle, it names that flag.

With --json it gives `samples_per_second`, `samples_per_cpu_second`, `peak_rss_bytes`,
`peak_pipeline_bytes`, `batch_bytes`, `first_batch_seconds`, `stages`, `bottleneck`, `evidence`,
`advice` and `warnings`. `core_limit` is the number of cores beyond which `serial_part`, a stage
or the scheduler, would set the pace.)";
  }

  void declare(Flags& flags) override {
    flags.group("Benchmark");
    flags.add("seconds", seconds_, "How long to measure, after a warm-up of up to a second.");
    flags.add("step_ms", step_ms_, "Sleeps this long with each batch, as a stand-in for a model.");
    flags.add("warm_up_epochs", warm_up_epochs_,
              "Measures only after this many epochs, as for a warm --cache.");
    tracing_.declare(flags);
    detail::add_input_flags(flags, options_);
    detail::add_device_flags_without_model(flags, options_);
  }

  Report run(const Flags& flags) override {
    if (seconds_ <= 0) throw ConfigError("--seconds must be above 0");
    if (step_ms_ < 0) throw ConfigError("--step_ms cannot be negative");
    if (!options_.num_epochs) options_.num_epochs = endless;
    Input input = make_input(options_);
    report_skips(input.run);
    tracing_.start(flags, input);
    notice_data(input);

    using Seconds = std::chrono::duration<double>;
    const auto on_waiting = [&](const Statistics& so_far) {
      notice_filling(so_far, input.options);
    };
    const Benchmark result = run_benchmark(std::move(input.batches), input.run,
                                           {.duration = Seconds(seconds_),
                                            .warm_up = Seconds(std::min(1.0, seconds_ / 2)),
                                            .warm_up_epochs = warm_up_epochs_,
                                            .step = Seconds(step_ms_ / 1000),
                                            .on_waiting = on_waiting});
    Report figures = report(result);
    conclude(figures, input, result.statistics, {result.statistics.consumer_wait_seconds});
    tracing_.finish(figures);
    // Afterwards, so that its reading is no part of the figures.
    const std::string warning = detail::poor_mixing(input.options, input.data);
    report_warnings(figures, warning.empty() ? std::vector<std::string>() : std::vector{warning});
    return figures;
  }

 private:
  static Report report(const Benchmark& result) {
    const Statistics& statistics = result.statistics;
    const auto samples = static_cast<double>(result.samples);
    const double rate = samples / statistics.seconds;
    const double cpu_rate = samples / std::max(result.cpu_seconds, 1e-6);
    const double waited = statistics.consumer_wait_seconds / statistics.seconds;
    const detail::SerialWork serial = detail::serial_work(result);
    return {{{"samples_per_second", rate},
             {"samples_per_cpu_second", cpu_rate},
             {"peak_rss_bytes", result.peak_rss_bytes},
             {"samples", result.samples},
             {"skipped", statistics.skipped},
             {"seconds", statistics.seconds},
             {"first_batch_seconds", result.first_batch_seconds},
             {"input_wait_fraction", waited},
             {"cores", statistics.threads},
             {"peak_pipeline_bytes", statistics.peak_memory_bytes},
             {"batch_bytes", result.largest_batch_bytes},
             {"serial_part", serial.part},
             {"serial_seconds_per_sample", serial.seconds_per_sample},
             {"core_limit", serial.core_limit},
             {"stages", detail::stages_json(statistics)}},
            fmt::format("{} samples a second on {} ({} a CPU-second)\n"
                        "First batch after {:.2f} s. Peak memory {}. Skipped {}.\n\n{}",
                        with_commas(std::llround(rate)), counted(statistics.threads, "core"),
                        with_commas(std::llround(cpu_rate)), result.first_batch_seconds,
                        detail::format_bytes(result.peak_rss_bytes),
                        counted(statistics.skipped, "record"), stages_table(statistics))};
  }

  InputOptions options_;
  Tracing tracing_;
  double seconds_ = 10;
  double step_ms_ = 0;
  std::uint64_t warm_up_epochs_ = 0;
};

}  // namespace

std::unique_ptr<Command> make_bench() {
  return std::make_unique<Bench>();
}

}  // namespace stoker::cli
