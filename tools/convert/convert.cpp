#include "stoker/pipeline/convert/convert.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/core/located.h"
#include "stoker/pipeline/dataset.h"
#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/formats/index_store.h"
#include "stoker/pipeline/formats/labels.h"
#include "stoker/pipeline/image/detail/labelled.h"
#include "stoker/pipeline/input/holdout.h"
#include "stoker/pipeline/input/recipe.h"
#include "stoker/pipeline/io/patterns.h"
#include "stoker/pipeline/layout/ambiguity.h"
#include "stoker/pipeline/layout/split_names.h"
#include "stoker/runtime/machine.h"
#include "stoker/runtime/sources.h"
#include "stoker/tools/convert/compressed_file.h"
#include "stoker/tools/convert/entries.h"
#include "stoker/tools/convert/output_folder.h"
#include "stoker/tools/convert/spool.h"

namespace stoker::detail::conversion {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t usual_shard_bytes = std::uint64_t{128} << 20U;
constexpr std::size_t most_shards = 99'999;  // Their names have five digits.
constexpr const char* held_out_name = "validation";

void check_settings(const InputOptions& input, const ConvertOptions& options) {
  const auto check_range = [](const char* name, auto value, std::int64_t low, std::int64_t high) {
    if (std::cmp_greater_equal(value, low) && std::cmp_less_equal(value, high)) return;
    throw ConfigError(fmt::format("{} is {}, but must be from {} to {}.", name, value, low, high));
  };
  if (options.output.empty()) throw ConfigError("no output was named: give --output=DIR");
  check_range("num_shards", options.num_shards, 0, most_shards);
  check_range("image_size", options.image_size, 0, INT32_MAX);
  check_range("quality", options.quality, 1, 100);
  check_range("num_classes", input.num_classes, 0, most_named_classes);
  check_range("labels_offset", input.labels_offset, -most_named_classes, most_named_classes);
  if (compression_named(options.compression) == Compression::zlib &&
      !shard_format(options.output_format).takes_zlib) {
    throw ConfigError("readers of tars do not know zlib. Use compression=gzip.");
  }
  const std::string& split = input.dataset_split_name;
  if (split.starts_with('.') || split.find('/') != std::string::npos) {
    throw ConfigError(fmt::format("dataset_split_name={} cannot begin a file's name.", split));
  }
}

// What the shards are named after: the split that was asked for, or else the one that was found.
std::string name_of_shards(const InputOptions& input, const Catalog& data) {
  std::string name = input.dataset_split_name;
  if (name.empty() || name == "auto" || name == "all") {
    const auto read = std::ranges::find(data.layout().splits, true, &DataLayout::Split::is_read);
    name = data.layout().is_held_out ? to_string(read->role) : "train";
  }
  if (splits(input) && is_held_out(split_of_folder(name).role)) {
    throw ConfigError(fmt::format(
        "validation_split holds out a part of the training data as validation-*, and this is the "
        "split {}. Leave it out.",
        name));
  }
  return name;
}

// The split's name also names the shards, so data that has no splits may be given any.
std::shared_ptr<const Catalog> find_whole(InputOptions input) {
  input.validation_split = 0;
  try {
    return find_data(input);
  } catch (const HasNoSplits&) {
    input.dataset_split_name = "all";
    return find_data(input);
  }
}

// Whether evaluation would read the record.
std::function<bool(const Identity&)> held_out_of(const std::shared_ptr<const Catalog>& data,
                                                 InputOptions input) {
  input.is_training = false;
  const std::shared_ptr<const Catalog> side = side_of_folder(data, input);
  if (side == data) return side_of_records(*data, input);
  std::vector<bool> held(data->files().size());
  std::span<const DataFile> rest = side->files();  // They keep their order.
  for (std::size_t file = 0; file < held.size() && !rest.empty(); ++file) {
    held[file] = data->files()[file].path == rest.front().path;
    if (held[file]) rest = rest.subspan(1);
  }
  return [held = std::move(held)](const Identity& record) { return held[record.file]; };
}

image::LabelledOptions labels_of(const InputOptions& input, const DataInfo& data) {
  const image::LabelledOptions given{.labels_offset = input.labels_offset,
                                     .num_classes = input.num_classes};
  image::labelled(image::none(), given)->fields(data);  // Refuses what training would.
  if (given.num_classes > 0 || data.classes.value_or(0) <= 0) return given;
  return {.labels_offset = given.labels_offset, .num_classes = *data.classes - given.labels_offset};
}

struct Converted {
  std::size_t size_bytes() const noexcept { return sizeof(*this) + image.bytes.size(); }

  PortableImage image;
  std::int64_t label = 0;
  bool held_out = false;
};

struct ShardPlan {
  Spool* entries = nullptr;
  std::size_t begin = 0;
  std::size_t end = 0;
  fs::path draft;
  fs::path index_draft;  // Empty for a compressed shard, which cannot be entered.
  std::size_t split = 0;
};

// The shards are cut from a spool, because only the end of the data tells how many there are to be,
// and a compressed or piped source cannot be read in a shuffled order.
class Converter {
 public:
  Converter(const InputOptions& input, const ConvertOptions& options,
            std::shared_ptr<const Catalog> data)
      : input_(input),
        options_(options),
        data_(std::move(data)),
        name_(name_of_shards(input, *data_)),
        format_(shard_format(options.output_format)),
        compression_(compression_named(options.compression)),
        labels_(labels_of(input, data_->info())),
        is_held_out_(held_out_of(data_, input)),
        folder_(options.output),
        kept_(folder_.drafts()),
        held_out_(folder_.drafts()),
        progress_{.total_records = data_->info().records} {}

  Conversion run() && {
    spool_records();
    check_no_split_is_empty();
    plan_shards(name_, kept_);
    if (is_held_out_) plan_shards(held_out_name, held_out_);
    write_shards();
    write_labels();
    folder_.publish();
    return std::move(result_);
  }

 private:
  Converted convert_record(const Record& record, const Identity& identity) const {
    const image::OwnedLabelledImage found = image::labelled_image(record, data_->info());
    const std::int64_t label = image::detail::checked_label(found.label, labels_);
    const TranscodeOptions wanted{
        .side = options_.image_size, .quality = options_.quality, .decoding = decoding_of(input_)};
    return {transcode(found.pixels, wanted), label, is_held_out_ && is_held_out_(identity)};
  }

  void spool_records() {
    const auto convert_located = [this](const Record& record, Context& context) {
      return at_record(*data_, context.identity(), record.offset,
                       [&] { return convert_record(record, context.identity()); });
    };
    Stream<Converted> records =
        Dataset(data_, {.interleave = 1, .num_readers = input_.num_readers})
            .records()
            .map(convert_located, {.concurrency = input_.num_preprocessing_threads})
            .start({.memory_budget = input_.memory_budget,
                    .on_error = input_.on_error,
                    .max_errors = input_.max_errors,
                    .on_skip = options_.on_skip});
    for (const Converted& record : records) {
      const std::uint64_t number = progress_.records++;
      const std::uint64_t key =
          input_.shuffle.value_or(true) ? Random{input_.seed, number}.next() : number;
      (record.held_out ? held_out_ : kept_)
          .add(key, format_.entry(record.image, record.label, number));
      count(record);
      tell_progress();
    }
    result_.skipped = records.statistics().skipped;
  }

  void count(const Converted& record) {
    using enum PortableImage::Change;
    if (record.image.change == copied) ++result_.copied;
    if (record.image.change == reencoded) ++result_.reencoded;
    if (record.image.change == resized) ++result_.resized;
    highest_label_ = std::max(highest_label_, record.label);
  }

  void check_no_split_is_empty() const {
    if (progress_.records == 0) {
      throw DataError({.file = data_->name()}, "every record is bad, so there is nothing to write");
    }
    if (!is_held_out_ || (kept_.size() > 0 && held_out_.size() > 0)) return;
    throw ConfigError(fmt::format(
        "validation_split={} holds out {} of these {} images. Change it, or add images.",
        input_.validation_split, kept_.size() == 0 ? "all" : "none", progress_.records));
  }

  void plan_shards(const std::string& name, Spool& entries) {
    entries.sort();
    const std::size_t records = entries.size();
    const std::size_t by_size = (entries.bytes() - 1) / usual_shard_bytes + 1;
    const std::size_t shards = std::min(
        {options_.num_shards == automatic ? by_size : options_.num_shards, records, most_shards});
    const std::string extension =
        fmt::format("{}{}", format_.extension, extension_of(compression_));
    Conversion::Split split{.name = name,
                            .pattern = escape_pattern((options_.output / name).string()) +
                                       fmt::format("@{}{}", shards, extension),
                            .records = records};
    for (std::size_t shard = 0; shard < shards; ++shard) {
      const std::string file = fmt::format("{}-{:05}-of-{:05}{}", name, shard, shards, extension);
      split.files.push_back(options_.output / file);
      plans_.push_back(
          {&entries, shard * records / shards, (shard + 1) * records / shards, folder_.add(file),
           compression_ == Compression::none ? folder_.add(name_of_index(file)) : fs::path(),
           result_.splits.size()});
    }
    result_.splits.push_back(std::move(split));
  }

  std::uint64_t write_shard(const ShardPlan& plan, const std::stop_token& stop) const {
    CompressedFile file(plan.draft, compression_);
    ShardIndex index;
    for (std::size_t offset = 0, rank = plan.begin; rank < plan.end; ++rank) {
      if (stop.stop_requested()) throw Cancelled("the conversion was stopped");
      const std::string entry = plan.entries->take(rank);
      file.write(entry);
      index.places.push_back({offset, entry.size() - format_.framing});
      offset += entry.size();
    }
    file.write(std::string(format_.closing_zeros, '\0'));
    file.commit();
    if (!plan.index_draft.empty())
      IndexStore::write_beside(plan.draft, plan.index_draft, std::string(format_.name),
                               std::move(index));
    return fs::file_size(plan.draft);
  }

  void write_shards() {
    progress_.total_shards = plans_.size();
    tell_progress();
    const auto write = [this](const ShardPlan& plan, Context& context) {
      return write_shard(plan, context.stop_token());
    };
    const std::size_t threads = input_.num_preprocessing_threads;
    Stream<std::uint64_t> sizes =
        from_values(plans_)
            .map(write, {.concurrency = threads == automatic ? usable_cores() : threads,
                         .execution = Execution::blocking})
            .start();
    for (const std::uint64_t bytes : sizes) {
      result_.splits[plans_[progress_.shards++].split].bytes += bytes;
      tell_progress();
    }
  }

  void write_labels() {
    if (labels_.num_classes == 0 && highest_label_ >= most_unnamed_classes) return;
    const std::int64_t classes = labels_.num_classes > 0 ? labels_.num_classes : highest_label_ + 1;
    if (classes > most_named_classes) return;
    const std::vector<std::string>& known = data_->info().class_names;
    std::vector<std::string> names;
    for (std::int64_t label = 0; label < classes; ++label) {
      const std::int64_t stored = label + labels_.labels_offset;
      const bool named = stored >= 0 && stored < std::ssize(known);
      names.push_back(named ? known[stored] : std::to_string(label));
    }
    write_atomically(folder_.add("labels.txt"), label_entries(names));
    result_.classes = names.size();
  }

  void tell_progress() const {
    if (options_.on_progress) options_.on_progress(progress_);
  }

  const InputOptions& input_;
  const ConvertOptions& options_;
  std::shared_ptr<const Catalog> data_;
  std::string name_;
  const ShardFormat& format_;
  Compression compression_;
  image::LabelledOptions labels_;
  std::function<bool(const Identity&)> is_held_out_;

  OutputFolder folder_;
  Spool kept_;
  Spool held_out_;
  std::vector<ShardPlan> plans_;
  std::int64_t highest_label_ = 0;
  ConvertProgress progress_;
  Conversion result_;
};

}  // namespace
}  // namespace stoker::detail::conversion

namespace stoker {

Conversion convert(const InputOptions& input, const ConvertOptions& options) {
  detail::conversion::check_settings(input, options);
  if (!input.data_weights.empty()) {
    throw ConfigError("convert writes each record once, so it takes no data_weights");
  }
  const std::shared_ptr<const Catalog> data = detail::conversion::find_whole(input);
  detail::check_not_among_images("output", options.output, input.data, *data);
  if (options.on_found) options.on_found(*data);
  return detail::conversion::Converter(input, options, data).run();
}

}  // namespace stoker
