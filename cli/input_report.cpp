#include "stoker/cli/input_report.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "stoker/cli/tables.h"
#include "stoker/pipeline/dataset/mixture.h"
#include "stoker/pipeline/input/presets.h"
#include "stoker/pipeline/input/recipe.h"
#include "stoker/pipeline/input/tokens.h"
#include "stoker/pipeline/input/transform.h"
#include "stoker/pipeline/layout/class_names.h"
#include "stoker/pipeline/text/packing.h"
#include "stoker/runtime/messages/units.h"
#include "stoker/tools/bench/statistics_json.h"

namespace stoker::cli {
namespace {

std::string cache_line(const CacheStatistics& cache) {
  return fmt::format(
      "Cache: {} from it, {} decoded{}, {} held{}.{}{}", counted(cache.hits, "sample"),
      with_commas(cache.misses),
      cache.damaged == 0 ? "" : " (" + with_commas(cache.damaged) + " for a damaged copy)",
      detail::format_bytes(cache.bytes),
      cache.image_size == 0 ? "" : fmt::format(" at up to {} pixels", cache.image_size),
      cache.problem.empty() ? "" : " ", cache.problem);
}

Json to_json(const CacheStatistics& cache) {
  return {{"hits", cache.hits},
          {"misses", cache.misses},
          {"stored", cache.stored},
          {"damaged", cache.damaged},
          {"bytes", cache.bytes},
          {"image_size", cache.image_size},
          {"problem", cache.problem.empty() ? Json() : Json(cache.problem)}};
}

void report_tokens(Report& report, const Statistics& statistics) {
  const text::TokenStatistics counts = text::token_statistics(statistics);
  const Json& figures = report.json["tokens"] = detail::tokens_json(statistics);
  const auto padding = figures["padding_share"].get<double>();
  std::vector<std::string> percentages;
  for (const Json& share : figures["source_shares"])
    percentages.push_back(fmt::format("{:.1f}%", 100 * share.get<double>()));
  std::string line = fmt::format(
      "Tokens: {} of {}, of which {} were split between rows. {:.1f}% of the rows is padding.",
      with_commas(counts.tokens), counted(counts.documents, "document"),
      with_commas(counts.split_documents), 100 * padding);
  if (percentages.size() > 1)
    line += fmt::format(" The sources gave {}.", fmt::join(percentages, ", "));
  report.text += "\n" + wrapped(line);
}

// The format, and the fields that were taken for the image and the label unless they are its usual.
std::string format_words(const DataInfo& info) {
  std::string words = info.format;
  if (!info.has(FieldRole::image) || !info.has(FieldRole::label) || info.holds_out_files)
    return words;
  if (!info.image_field.empty()) words += fmt::format(", image from '{}'", info.image_field);
  if (!info.label_field.empty()) words += fmt::format(", label from '{}'", info.label_field);
  return words;
}

// The parts of a mix may differ in those.
std::string format_words(const Catalog& data) {
  const auto* mixture = dynamic_cast<const detail::Mixture*>(&data);
  if (data.info().format == "image_folder" && data.info().is_table && mixture == nullptr)
    return fmt::format("{}, by the table {}", data.info().format, data.layout().labels_files.at(0));
  if (mixture == nullptr) return format_words(data.info());
  std::vector<std::string> kinds;
  for (const std::shared_ptr<const Catalog>& part : mixture->parts()) {
    std::string words = format_words(part->info());
    if (std::ranges::count(kinds, words) == 0) kinds.push_back(std::move(words));
  }
  return fmt::to_string(fmt::join(kinds, "; "));
}

}  // namespace

void notice_passed_over(const Catalog& data) {
  if (const std::string text = data.layout().passed_over_notice(); !text.empty()) notice(text);
}

bool notice_filling(const Statistics& statistics, const InputOptions& options) {
  const auto shuffle = std::ranges::find(statistics.stages, "shuffle", &StageStatistics::name);
  if (shuffle == statistics.stages.end() || shuffle->elements > 0) return false;
  const std::uint64_t window = *options.common_queue_min + 1;
  notice(fmt::format("Filling the shuffle window: {} of {}",
                     with_commas(std::min(std::prev(shuffle)->elements, window)),
                     counted(window, "record")));
  return true;
}

std::jthread watch_filling(std::function<Statistics()> statistics, InputOptions options) {
  return std::jthread([statistics = std::move(statistics),
                       options = std::move(options)](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any rest;
    do {
      rest.wait_for(lock, stop, std::chrono::seconds(2), [] { return false; });
    } while (!stop.stop_requested() && notice_filling(statistics(), options));
  });
}

void report_warnings(Report& report, const std::vector<std::string>& warnings) {
  report.json["warnings"] = warnings;
  for (const std::string& warning : warnings) notice("Warning: " + warning);
}

void report_skips(RunOptions& run) {
  run.on_skip = [shown = 0](const DataError& error) mutable {
    constexpr int most_shown = 20;
    if (shown > most_shown) return;
    notice(shown++ < most_shown
               ? std::string("Skipped ") + error.what()
               : "More records are being skipped. `stoker inspect` lists them all.");
  };
}

std::string classes_words(std::uint64_t classes, std::span<const std::string> names) {
  constexpr std::size_t most_named = 4;
  if (names.empty()) return counted(classes, "class");
  return fmt::format("{} ({}{})", counted(classes, "class"),
                     fmt::join(names.first(std::min(names.size(), most_named)), ", "),
                     names.size() > most_named ? ", ..." : "");
}

std::string describe(const Catalog& data, const InputOptions& options,
                     const std::optional<DatasetStats>& stats) {
  const DataInfo& info = data.info();
  // A preset may sample its records, so their number would mislead.
  const bool has_preset = detail::preset_for(info) != nullptr;
  std::string text;
  if (const std::string splits = data.layout().splits_read(); !splits.empty())
    text = fmt::format("split{} {}, ", splits.find(", ") == std::string::npos ? "" : "s", splits);
  const auto records = stats ? stats->records : detail::known_records(options, data);
  if (records && !has_preset) text += counted(*records, "record") + " in ";
  text += fmt::format("{} ({})", counted(data.files().size(), std::string(data.file_noun())),
                      format_words(data));

  const std::vector<std::string> names =
      detail::names_after_offset(info.class_names, options.labels_offset);
  const std::int64_t classes =
      stats ? stats->classes : info.classes.value_or(0) - options.labels_offset;
  // The pictures that `predict` is given are one class with no name.
  if (classes <= 0 || (!stats && !info.classes) || names == std::vector<std::string>{""})
    return text;
  return text + ", " + classes_words(classes, names);
}

std::string describe(const Input& input, const std::optional<DatasetStats>& stats) {
  const DataInfo& info = input.data->info();
  const std::string data = describe(*input.data, input.options, stats);
  if (const detail::FormatPreset* preset = detail::preset_for(info))
    return fmt::format("{}, {}", data, preset->words(input.options));
  if (detail::packs_tokens(input.options))
    return fmt::format("{}, {}", data, detail::token_words(input.options));
  const Shape& shape = input.fields.front().shape;
  const bool fixed = std::ranges::find(shape, Field::varies) == shape.end();
  std::string made = input.options.preprocessing_name + (fixed ? " " + to_string(shape) : "");
  if (!detail::gives_labelled_images(input.options, info)) {
    made.clear();
    for (const Field& field : input.fields) made += (made.empty() ? "" : ", ") + field.name;
  }
  const InputOptions& options = input.options;
  std::string text =
      fmt::format("{}, as {}, with {}", data, made, detail::augmentation_words(options));
  if (!options.is_training) return text;
  if (!options.class_weights.empty()) text += ", drawn by class weights " + options.class_weights;
  if (options.num_repeats > 1) text += fmt::format(", each {} times", options.num_repeats);
  return text;
}

void notice_data(const Input& input) {
  notice("Data: " + describe(input));
  notice_passed_over(*input.data);
}

void report_cache(Report& report, const Input& input) {
  if (!input.cache) return;
  const CacheStatistics cache = input.cache->statistics();
  report.json["cache"] = to_json(cache);
  report.text += "\n" + wrapped(cache_line(cache));
}

void conclude(Report& report, const Input& input, const Statistics& statistics,
              const ConsumerWaits& waits) {
  report_cache(report, input);
  if (detail::packs_tokens(input.options)) report_tokens(report, statistics);
  add_verdict(report, diagnose(input, statistics, waits));
}

}  // namespace stoker::cli
