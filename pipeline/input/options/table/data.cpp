#include <chrono>

#include <fmt/format.h>

#include "stoker/pipeline/input/options/table/groups.h"
#include "stoker/pipeline/io/parse_value.h"
#include "stoker/runtime/error.h"

namespace stoker::detail::option_groups {
namespace {

using namespace option_types;

OptionType timeout_type() {
  return {.placeholder = "X",
          .python = "float",
          .parse =
              [](InputOptions& options, std::string_view given) {
                double seconds = 0;
                parse_value(given, seconds);
                if (seconds <= 0) throw ConfigError("it must be above 0");
                options.remote.timeout = std::chrono::duration<double>(seconds);
              },
          .print =
              [](const InputOptions& options) {
                return fmt::to_string(options.remote.timeout.count());
              }};
}

// Each use of the flag adds to one specification.
OptionType features_type() {
  OptionType type = text("SPEC", &InputOptions::features);
  type.python = "str | Sequence[str]";
  type.parse = [](InputOptions& options, std::string_view given) {
    options.features.append(options.features.empty() ? "" : ",").append(given);
  };
  type.is_repeatable = true;
  return type;
}

}  // namespace

OptionGroup data() {
  return {
      .topic = Topic::data,
      .heading = "Data",
      .options = {
          {.name = "data",
           .type = texts("PATTERN", &InputOptions::data),
           .help = "A file, a folder, a glob, `name@N`, a URL, `s3://…` or `pipe:COMMAND`, perhaps "
                   "with a "
                   "`{000..127}` range. Can be repeated. The format and the compression are "
                   "detected from the content.",
           .see = "data.md#naming-it"},
          {.name = "dataset_dir",
           .type = path("DIR", &InputOptions::dataset_dir),
           .help = "The folder of one of TF-Slim's data sets, in place of `--data`.",
           .see = "data.md#naming-it"},
          {.name = "dataset_name",
           .type = text("TEXT", &InputOptions::dataset_name),
           .help = "`imagenet`, `flowers`, `cifar10`, `mnist` or `fashion_mnist`.",
           .needs = {"has no use without a dataset_dir",
                     [](const InputOptions& options) { return !options.dataset_dir.empty(); }}},
          {.name = "dataset_split_name",
           .aliases = {"split"},
           .type = text("TEXT", &InputOptions::dataset_split_name),
           .help = "`train`, `validation`, `test`, the data's own name for a split, or `all`. "
                   "`auto` is `train` when training, and else a test split with labels, or the "
                   "validation split.",
           .see = "data.md#splits"},
          {.name = "validation_split",
           .type = number(&InputOptions::validation_split),
           .help = "Holds out this share of the data, such as 0.2. Training reads the rest, and "
                   "evaluation the part held out.",
           .see = "training.md#held-out-data"},
          {.name = "split_by",
           .type = word({"content", "name"}, &InputOptions::split_by),
           .help = "What decides the side of a shard's record: the shard's `content` or its "
                   "`name`.",
           .by_default = "`content`",
           .needs = {"has no use without a validation_split",
                     [](const InputOptions& options) { return options.validation_split != 0; }},
           .see = "training.md#held-out-data"},
          {.name = "labels_offset",
           .type = number(&InputOptions::labels_offset),
           .help = "Subtracted from every label.",
           .applies_to = {Trait::labels}},
          {.name = "num_classes",
           .type = number(&InputOptions::num_classes),
           .help = "Labels must be below this.",
           .by_default = "the data's number",
           .applies_to = {Trait::labels}},
          {.name = "on_error",
           .type = choice({"fail", "skip"}, &InputOptions::on_error),
           .help = "`fail` stops at a bad record. `skip` counts it, reports it and goes on.",
           .see = "data.md#bad-records"},
          {.name = "max_errors",
           .type = number(&InputOptions::max_errors),
           .help = "With `--on_error=skip`, the run stops beyond this many different bad records.",
           .needs = {"has no use without on_error=skip",
                     [](const InputOptions& options) { return options.on_error == OnError::skip; }},
           .neutral = "0",
           .changes_batches = false}}};
}

OptionGroup layout() {
  constexpr auto tables = &InputOptions::tables;
  return {
      .topic = Topic::layout,
      .heading = "Format and layout",
      .options = {
          {.name = "format",
           .type = text("WORD", &InputOptions::format),
           .help = "`tfrecord`, `webdataset`, `image_folder`, `idx`, `cifar`, `npy`, `arrays` "
                   "(.npy, never as images), `parquet`, `arrow`, `csv`, `jsonl`, `text`, `tokens`, "
                   "`lc0`, `coco`, `yolo`, `voc`, `masks`, or `images` (with no labels).",
           .by_default = "what the content shows",
           .see = "data.md"},
          {.name = "layout",
           .type = choice({"auto", "plain"}, &InputOptions::plain_layout),
           .help = "`auto` looks for splits, wrappers and shards at any depth. `plain` takes a "
                   "folder as it stands: its own files, or else each sub-folder as a class.",
           .see = "data.md#splits"},
          {.name = "labels_file",
           .type = path("FILE", &InputOptions::labels_file),
           .help = "Names the classes. `none` uses no such file, and no table of labels.",
           .by_default = "the data's own labels.txt",
           .see = "data.md#class-names"},
          {.name = "image_field",
           .type = text("NAME", &InputOptions::image_field),
           .help = "The column, the feature or the file of a tar's sample, that holds the image.",
           .by_default = "the usual one, or else the only one that could",
           .see = "data.md#images-and-labels-under-other-names"},
          {.name = "label_field",
           .type = text("NAME", &InputOptions::label_field),
           .help =
               "The one that holds the label. `json.label` goes inside a file. In a table beside "
               "images it may be several, with commas.",
           .by_default = "the usual one, or else the only one that could",
           .see = "data.md#images-and-labels-under-other-names"},
          {.name = "label_separator",
           .type = text("TEXT", {tables, &TableOptions::label_separator}),
           .help = "What stands between an image's labels in one cell: a sign, `space` or `none`.",
           .by_default = "what the cells show",
           .see = "tables.md#labels-beside-images"},
          {.name = "csv_delimiter",
           .type = text("TEXT", {tables, &TableOptions::csv_delimiter}),
           .help = "One character, or `tab`.",
           .by_default = "what the rows show",
           .see = "tables.md#csv"},
          {.name = "csv_header",
           .type = on_off({tables, &TableOptions::csv_header}),
           .help = "Whether the first row names the columns. Without one they are `column_0`, "
                   "`column_1` and so on.",
           .by_default = "the header is looked for",
           .see = "tables.md#csv"},
          {.name = "token_dtype",
           .type = text("TYPE", &InputOptions::token_dtype),
           .help = "The type of the tokens in a file with no header, such as `uint16` for "
                   "nanoGPT's.",
           .see = "tokens.md#sources"}}};
}

OptionGroup limits() {
  constexpr auto limits = &InputOptions::limits;
  constexpr auto remote = &InputOptions::remote;
  return {
      .topic = Topic::limits,
      .heading = "Limits and the network",
      .in_prediction = true,
      .options = {
          {.name = "max_record_size",
           .type = byte_size({limits, &Limits::max_record_size}),
           .help = "A larger record is a bad one. A line of text may have a sixteenth of it.",
           .changes_batches = false,
           .see = "data.md#limits"},
          {.name = "max_pixels",
           .type = number(&InputOptions::max_pixels),
           .help = "An image with more is a bad record.",
           .applies_to = {Trait::images},
           .changes_batches = false,
           .see = "images.md#limits-and-damage"},
          {.name = "max_decompressed_size",
           .type = byte_size({limits, &Limits::max_decompressed_size}),
           .help = "The most that a compressed IDX, CIFAR or .npy file may hold, since it is "
                   "unpacked whole.",
           .changes_batches = false},
          {.name = "max_expansion",
           .type = count({limits, &Limits::max_expansion}),
           .help = "How many times its compressed size a stream may give, beyond its first 64M.",
           .changes_batches = false},
          {.name = "max_nesting",
           .type = count({limits, &Limits::max_nesting}),
           .help = "How deep the brackets in a .npy header may go.",
           .changes_batches = false},
          {.name = "http_timeout",
           .type = timeout_type(),
           .help = "A request that gets no byte for this many seconds has failed.",
           .changes_batches = false,
           .see = "remote.md#urls"},
          {.name = "http_retries",
           .type = number({remote, &RemoteOptions::retries}),
           .help =
               "How many requests in a row may fail and be made again, each from the last byte.",
           .changes_batches = false},
          {.name = "http_header",
           .type = texts("'NAME: $VARIABLE'", {remote, &RemoteOptions::headers}),
           .help = "A header for each request, with its value from an environment variable: "
                   "`'Authorization: Bearer $HF_TOKEN'`, in single quotes. Can be repeated.",
           .changes_batches = false,
           .is_private = true,
           .see = "remote.md#gated-data"},
          {.name = "shard_cache",
           .type = folder_type({remote, &RemoteOptions::shard_cache}),
           .help = "Keeps what is fetched from buckets and URLs in this folder, for later epochs "
                   "and runs.",
           .changes_batches = false,
           .see = "remote.md#keeping-shards"},
          {.name = "shard_cache_size",
           .type = byte_size({remote, &RemoteOptions::shard_cache_size}),
           .help = "The most that it may hold.",
           .needs = {"has no use without a shard_cache",
                     [](const InputOptions& options) {
                       return !options.remote.shard_cache.empty();
                     }},
           .changes_batches = false}}};
}

OptionGroup features() {
  return {
      .topic = Topic::features,
      .heading = "Features",
      .options = {
          {.name = "features",
           .type = features_type(),
           .help = "The fields to take from each record, in place of labelled images: "
                   "`'age:int64=0,tokens:int32[?] pad -100,jpg:image'`. The types are `bool`, the "
                   "integers, the floats, `string`, `bytes`, `image`, `mask`, `boxes` and "
                   "`keypoints`. `bytes` alone gives whole "
                   "records.",
           .see = "features.md#features"},
          {.name = "bucket_boundaries",
           .type = numbers(&InputOptions::bucket_boundaries),
           .help = "Makes each global batch of about one length: `16,64` is below 16, below 64, "
                   "and the rest.",
           .see = "features.md#buckets"},
          {.name = "bucket_by",
           .type = text("TEXT", &InputOptions::bucket_by),
           .help = "The field that has that length.",
           .by_default = "the first that varies",
           .needs = {"has no use without bucket_boundaries", [](const InputOptions& options) {
                       return !options.bucket_boundaries.empty();
                     }}}}};
}

}  // namespace stoker::detail::option_groups
