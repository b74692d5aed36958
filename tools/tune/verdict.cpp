#include "stoker/pipeline/verdict.h"

#include <algorithm>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "stoker/pipeline/formats/read_plan.h"
#include "stoker/pipeline/image/detail/labelled.h"
#include "stoker/pipeline/input/presets.h"
#include "stoker/pipeline/input/transform.h"
#include "stoker/runtime/messages/units.h"
#include "stoker/tools/tune/decoding_share.h"

namespace stoker {
namespace {

using detail::small_wait;

constexpr double saturated = 0.8;

double cpu_seconds(const StageStatistics& stage) {
  return stage.busy_seconds - stage.blocked_seconds;
}

bool reads(const StageStatistics& stage) {
  return stage.name == "read" || stage.name == "fetch";
}

std::string percent(double share) {
  return fmt::format("{:.0f}%", 100 * share);
}

class Judge {
 public:
  Judge(const Input& input, const Statistics& statistics)
      : input_(&input),
        options_(&input.options),
        statistics_(&statistics),
        stages_(combine_parts(statistics, /*most_parts=*/0).stages),
        seconds_(std::max(statistics.seconds, 1e-9)) {
    for (const StageStatistics& stage : stages_) cores_used_ += cpu_seconds(stage) / seconds_;
    if (stages_.empty() || stages_.back().name != "clones") return;
    clones_share_ = cpu_seconds(stages_.back()) / seconds_ / std::max(cores_used_, 1e-9);
    stages_.pop_back();
  }

  Verdict judge(const ConsumerWaits& waits) const {
    const double starved = waits.input_seconds / seconds_;
    const double copying = waits.device_copy_seconds / seconds_;
    if (copying >= small_wait && copying > starved) return device_copy(copying);
    if (starved < small_wait || stages_.empty()) {
      return {"model", fmt::format("It waited for input {:.1f}% of the time.", 100 * starved),
              "The pipeline keeps up, so no flag for readers, threads or queues will help."};
    }
    if (cores_are_full() && clones_share_ > 0.75) {
      return {"model",
              fmt::format("It did {} of the work, on cores that it shares with the pipeline.",
                          percent(clones_share_)),
              "Use a GPU, or more cores."};
    }
    Verdict verdict = of_pipeline();
    verdict.evidence.insert(
        0, fmt::format("Batches were waited for {} of the time. ", percent(starved)));
    return verdict;
  }

 private:
  double load(const StageStatistics& stage) const {
    return cpu_seconds(stage) / seconds_ /
           static_cast<double>(std::min(stage.concurrency, statistics_->threads));
  }
  bool cores_are_full() const {
    return cores_used_ >= saturated * static_cast<double>(statistics_->threads);
  }

  // With cores to spare, it is a stage at its own limit, or else one that mostly sleeps.
  Verdict of_pipeline() const {
    const StageStatistics& fullest =
        *std::ranges::max_element(stages_, {}, [&](const auto& stage) { return load(stage); });
    const StageStatistics& sleepiest =
        *std::ranges::max_element(stages_, {}, &StageStatistics::blocked_seconds);
    if (load(fullest) >= saturated) return of_work(fullest);
    if (!cores_are_full() &&
        sleepiest.blocked_seconds > std::max(seconds_ / 2, cpu_seconds(sleepiest)))
      return slow_storage(sleepiest);
    return of_work(*std::ranges::max_element(stages_, {}, cpu_seconds));
  }

  Verdict device_copy(double copying) const {
    return {"device_copy",
            fmt::format("The devices waited for their batches' copies {} of the time.",
                        percent(copying)),
            options_->output_dtype == DType::uint8
                ? "The batches are bytes already. A smaller --image_size makes them smaller still."
                : "--output_dtype=uint8 normalises on the device, and copies a quarter of "
                  "float32's bytes."};
  }

  Verdict slow_storage(const StageStatistics& stage) const {
    const double asleep = stage.blocked_seconds / seconds_;
    const bool at_limit =
        stage.busy_seconds / seconds_ >= saturated * static_cast<double>(stage.concurrency);
    std::string advice = "Copy the data to a faster disk";
    if (at_limit && options_->num_readers != automatic) {
      advice =
          fmt::format("Raise --num_readers from {}, or leave it at auto", options_->num_readers);
    } else if (budget_is_tight()) {
      advice = raise_budget();
    } else if (stage.max_concurrency != 0 &&
               asleep >= saturated * static_cast<double>(stage.max_concurrency)) {
      advice += input_->data->files().size() > options_->interleave
                    ? ", or raise --interleave so that more files are read at once (that changes "
                      "the order)"
                    : ", or split it into more files, since each is read by one reader";
    }
    return {"storage",
            fmt::format("On average {:.1f} reads were waiting for storage, and {}.", asleep,
                        use_of_cores()),
            advice + "."};
  }

  Verdict of_work(const StageStatistics& stage) const {
    Verdict verdict = reads(stage) ? reading() : transforming(stage);
    verdict.evidence.insert(
        0, fmt::format("'{}' did {} of the work, and {}.", full_name(stage),
                       percent(cpu_seconds(stage) / seconds_ / std::max(cores_used_, 1e-9)),
                       use_of_cores()));
    if (cores_are_full()) return verdict;
    const std::size_t flag =
        reads(stage) ? options_->num_readers : options_->num_preprocessing_threads;
    if (load(stage) < saturated) {
      if (budget_is_tight()) {
        verdict.advice = raise_budget() + ".";
      } else if (static_cast<double>(statistics_->delivered) > 10'000 * seconds_) {
        verdict.advice =
            "Raise --batch_size: handing over so many batches takes longer than making them.";
      }
    } else if (stage.max_concurrency == 1 && !reads(stage)) {
      verdict.advice =
          "That stage runs on one core, whatever the flags. Give each worker data of its own.";
    } else if (flag != automatic) {
      verdict.advice =
          fmt::format("Raise --{} from {}, or leave it at auto.",
                      reads(stage) ? "num_readers" : "num_preprocessing_threads", flag);
    }
    return verdict;
  }

  Verdict reading() const {
    const Catalog& data = *input_->data;
    if (const detail::FormatPreset* preset = detail::preset_for(data.info()))
      return {"decompression", "", preset->reading_advice(*options_)};
    const bool inflates = (data.has_shards() || !options_->data_weights.empty()) &&
                          !data.files().empty() &&
                          detail::compression_of(data.files()[0]) != detail::Compression::none;
    if (inflates)
      return {"decompression", "",
              "Store the files uncompressed, or use more cores and as many files."};
    return {
        "storage", "",
        "Reads do not wait: the time goes on copying the bytes and checking them. Use more cores."};
  }

  Verdict transforming(const StageStatistics& stage) const {
    if (!detail::gives_labelled_images(*options_, input_->data->info()))
      return {"preprocessing", "", "Use more cores."};
    const CacheStatistics cache = input_->cache ? input_->cache->statistics() : CacheStatistics();
    const bool warm = cache.hits > (cache.problem.empty() ? 0 : 10 * cache.misses);
    const double share = stage.name == "decode" && !warm ? detail::decoding_share(*input_) : 0;
    const std::string split =
        share > 0 ? fmt::format(" Decoding takes {} of that stage, and the recipe the rest.",
                                percent(share))
                  : "";
    std::vector<std::string> remedies{"more cores"};
    if (share < 0.5) {
      if (input_->cache && has_raw_pixels())
        return {"preprocessing", "",
                "Drop --cache: raw pixels need no decoding, so it only costs time."};
      remedies.emplace_back("a smaller --image_size");
      if (!options_->auto_augment.empty() || options_->color_jitter > 0 ||
          options_->mixup_alpha > 0)
        remedies.emplace_back("lighter augmentation");
      if (options_->output_dtype == DType::float32) remedies.emplace_back("--output_dtype=uint8");
    } else if (input_->cache && cache.problem.empty()) {
      return {"decoding", split, "The cache takes over from the second epoch."};
    } else {
      remedies.emplace_back(input_->cache ? "more room for the cache"
                                          : "--cache=memory to decode each image once");
      if (!options_->dct_scaling) remedies.emplace_back("--dct_scaling if the JPEGs are large");
    }
    remedies.back().insert(0, "or ");
    return {share < 0.5 ? "preprocessing" : "decoding", split,
            fmt::format("Try {}.", fmt::join(remedies, ", "))};
  }

  bool has_raw_pixels() const {
    const DataInfo& info = input_->data->info();
    const auto first = image::detail::first_labelled_image(info);
    return !info.shape.empty() || (first && first->pixels.channels != 0);
  }

  std::string use_of_cores() const {
    return fmt::format("{:.1f} of {} core{} busy",
                       std::min(cores_used_, static_cast<double>(statistics_->threads)),
                       statistics_->threads, statistics_->threads == 1 ? " was" : "s were");
  }
  bool budget_is_tight() const {
    return !input_->cache && 2 * statistics_->peak_memory_bytes > statistics_->memory_budget;
  }
  std::string raise_budget() const {
    return fmt::format("Raise --memory_budget from {}, which leaves little room to work ahead",
                       detail::format_bytes(statistics_->memory_budget));
  }

  const Input* input_;
  const InputOptions* options_;
  const Statistics* statistics_;
  std::vector<StageStatistics> stages_;  // A trainer's clones are left out.
  double seconds_;
  double cores_used_ = 0;
  double clones_share_ = 0;  // The share of `cores_used_` that the clones took.
};

}  // namespace

Verdict diagnose(const Input& input, const Statistics& statistics, const ConsumerWaits& waits) {
  return Judge(input, statistics).judge(waits);
}

}  // namespace stoker
