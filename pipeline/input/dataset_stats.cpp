// Counting records and classes. The declarations are in input.h.

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/core/located.h"
#include "stoker/pipeline/dataset.h"
#include "stoker/pipeline/dataset/per_part.h"
#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/formats/labels.h"
#include "stoker/pipeline/formats/read_plan.h"
#include "stoker/pipeline/image/detail/labelled.h"
#include "stoker/pipeline/input.h"
#include "stoker/pipeline/input/holdout.h"
#include "stoker/pipeline/input/presets.h"
#include "stoker/pipeline/input/targets.h"

namespace stoker {
namespace {

using Side = std::function<bool(const Identity&)>;

// The classes are those of both sides of a split. `classes` is 0 if no label is 0 or above.
DatasetStats scan_labels(const InputOptions& options, const std::shared_ptr<const Catalog>& data,
                         const detail::FileShare& files, const RunOptions& run) {
  const Side side = detail::side_of_records(*data, options);
  const auto count = [&](const Record& record, Context& context) {
    return detail::at_record(*data, context.identity(), record.offset, [&] {
      const std::int64_t label =
          image::labelled_image(record, detail::info_of_part(*data, context.identity())).label;
      if (label < detail::most_unnamed_classes)
        return DatasetStats{!side || side(context.identity()), label + 1};
      throw DataError(
          fmt::format("the label {} is out of range. If there really are that many classes, give "
                      "their number as num_classes.",
                      label));
    });
  };
  Dataset records(data, {.num_readers = options.num_readers});
  if (files.workers > 1) records = std::move(records).shard_files(files.workers, files.task);
  DatasetStats stats;
  for (const auto& some : std::move(records).records().map(count).batch(1024).start(run)) {
    for (const DatasetStats& one : some) {
      stats.records += one.records;
      stats.classes = std::max(stats.classes, one.classes);
    }
  }
  return stats;
}

std::shared_ptr<const Catalog> before_sampling(const InputOptions& options, const Catalog& data) {
  const detail::FormatPreset* preset = detail::preset_for(data.info());
  return preset == nullptr ? data.shared_from_this() : preset->unsampled(options, data);
}

std::uint64_t count_share(const InputOptions& options, const Catalog& data,
                          const detail::FileShare& files, const RunOptions& run,
                          const std::function<void()>& meanwhile) {
  const detail::ReadPlan plan{.source = {.num_readers = options.num_readers},
                              .files = files,
                              .defer_large = true,
                              .packed = true,
                              .fields = std::vector<std::string>()};
  Flow<Record> records = before_sampling(options, data)->read(plan).flow;
  if (const Side side = detail::side_of_records(data, options)) {
    records = std::move(records).filter(
        [side](const Record& /*record*/, Context& context) { return side(context.identity()); });
  }
  auto groups = std::move(records).batch(1024).start(run);
  for (std::uint64_t count = 0;;) {
    const auto next = groups.next_for(std::chrono::milliseconds(50));
    if (next.ended) return count;
    if (next.value) count += next.value->size();
    detail::check_not_stopped(options.stop);
    if (meanwhile) meanwhile();
  }
}

}  // namespace

std::optional<std::uint64_t> detail::known_records(const InputOptions& options,
                                                   const Catalog& data) {
  return side_of_records(data, options) ? std::nullopt : data.info().records;
}

std::uint64_t detail::count_records(const InputOptions& options, const Catalog& data,
                                    const RunOptions& run, const std::function<void()>& meanwhile) {
  const std::optional<std::uint64_t> known = known_records(options, data);
  return known ? *known : count_share(options, data, {}, run, meanwhile);
}

DatasetStats detail::count_dataset(
    const InputOptions& options, const std::shared_ptr<const Catalog>& data,
    const std::function<DatasetStats(const DatasetStats&)>& combine) {
  const DataInfo& info = data->info();
  if (!options.features.empty()) {
    throw ConfigError("a classifier takes labelled images, so it has no use for --features");
  }
  if (gives_targets_or_views(options, info)) {
    throw ConfigError(
        "a classifier takes one view and one label of each image, and these samples have masks, "
        "boxes, captions or views in their place. The loaders give those to a model of your own.");
  }
  if (preset_for(info) == nullptr) image::detail::check_has_images(info);
  if (is_image_folder(*data) && info.classes == 1 && options.num_classes == 0) {
    throw ConfigError(
        fmt::format("all the images, such as {}, are in the one class '{}', so a classifier has "
                    "nothing to learn. "
                    "Give --data the folder that holds a folder for each class, or put a table "
                    "of file names and labels beside the images.",
                    data->files().empty() ? "none" : data->files()[0].path, info.class_names[0]));
  }
  // The run itself counts the bad records, and reports them.
  const RunOptions run{.memory_budget = options.memory_budget,
                       .on_error = options.on_error,
                       .max_errors = UINT64_MAX};
  const bool divided = combine && data->has_shards();
  const FileShare files = divided ? FileShare{options.worker_replicas, options.task} : FileShare{};
  const std::optional<std::uint64_t> known = known_records(options, *data);
  DatasetStats stats;
  if (options.num_classes == 0 && !info.classes) {
    stats = scan_labels(options, data, files, run);
  } else {
    stats = {known ? *known : count_share(options, *data, files, run, nullptr),
             info.classes.value_or(0)};
  }
  if (divided) stats = combine(stats);
  if (stats.records == 0) {
    throw DataError("the data set is empty: " + data->name() + " holds no sound records" +
                    (options.validation_split > 0 ? " on this side of validation_split" : ""));
  }
  // With no class left, the run reports its first label as out of range, and where that is.
  stats.classes = options.num_classes != 0
                      ? options.num_classes
                      : std::max<std::int64_t>(stats.classes - options.labels_offset, 1);
  return stats;
}

DatasetStats count_dataset(const InputOptions& options,
                           const std::shared_ptr<const Catalog>& data) {
  return detail::count_dataset(options, data, nullptr);
}

}  // namespace stoker
