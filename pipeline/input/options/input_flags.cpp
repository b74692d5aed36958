#include "stoker/pipeline/input/options/input_flags.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/core/suggest.h"
#include "stoker/pipeline/input/options/image_flags.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/runtime/messages/units.h"

namespace stoker::detail {
namespace {

void add_positive(Flags& flags, std::string name, std::size_t& target, std::string help) {
  flags.add(std::move(name), target, std::move(help)).set = [&target](std::string_view text) {
    parse_value(text, target);
    if (target == 0) throw ConfigError("it must be at least 1");
  };
}

void add_automatic(Flags& flags, std::string name, std::size_t& target, std::string help) {
  flags.add({std::move(name), std::move(help), "N",
             target == automatic ? "auto" : std::to_string(target),
             [&target](std::string_view text) {
               target = automatic;
               if (text == "auto") return;
               parse_value(text, target);
               if (target == 0 || target > 4096) throw ConfigError("it must be auto, or 1 to 4096");
             }});
}

template <class Number>
void add_list(Flags& flags, std::string name, std::vector<Number>& target, std::string help) {
  flags.add({std::move(name), std::move(help), "LIST", "", [&target](std::string_view text) {
               target.clear();
               for (std::size_t comma = 0; !text.empty();
                    text.remove_prefix(std::min(comma + 1, text.size()))) {
                 comma = std::min(text.find(','), text.size());
                 parse_value(trim(text.substr(0, comma)), target.emplace_back());
               }
             }});
}

void add_feature_flags(Flags& flags, InputOptions& options) {
  flags.group("Features (these change the batches)");
  flags.add({.name = "features",
             .help = "What to take from tf.Examples, SequenceExamples or WebDataset samples, in "
                     "place of labelled images: 'age:int64=0,tokens:int64[?],jpg:image'. The types "
                     "are int64, float32, bytes and image. bytes alone gives whole records.",
             .placeholder = "SPEC",
             .set =
                 [&options](std::string_view text) {
                   options.features.append(options.features.empty() ? "" : ",").append(text);
                 },
             .repeatable = true});
  add_list(
      flags, "bucket_boundaries", options.bucket_boundaries,
      "Makes each global batch of about one length: 16,64 is below 16, below 64, and the rest.");
  flags.add("bucket_by", options.bucket_by,
            "The field that has that length. By default the first that varies.");
}

void add_data_flags(Flags& flags, InputOptions& options) {
  flags.group("Data");
  flags.add({.name = "data",
             .help = "A file, a folder, a glob, name@N, a URL or pipe:COMMAND, perhaps with a "
                     "{000..127} range. Can be repeated. The "
                     "format and the compression are detected from the content.",
             .placeholder = "PATTERN",
             .set = [&options](std::string_view text) { options.data.emplace_back(text); },
             .repeatable = true});
  add_list(flags, "data_weights", options.data_weights,
           "Mixes the --data by these weights, such as 3,1. When training they repeat, and an "
           "epoch is as many records as they have together.");
  flags
      .add("dataset_dir", options.dataset_dir,
           "The folder of one of TF-Slim's data sets, in place of --data.")
      .placeholder = "DIR";
  flags.add("dataset_name", options.dataset_name,
            "imagenet, flowers, cifar10, mnist or fashion_mnist.");
  flags
      .add("dataset_split_name", options.dataset_split_name,
           "train, validation, test, the data's own name for a split, or all. auto is train when "
           "training, and else a test split with labels, or the validation split.")
      .aliases = {"split"};
  flags.add("validation_split", options.validation_split,
            "Holds out this share of the data, such as 0.2. Training reads the rest, and "
            "evaluation the part held out.");
  flags
      .add("split_by", options.split_by,
           "What decides the side of a shard's record: the shard's content, by default, or its "
           "name.")
      .placeholder = "WORD";
  flags.add("labels_offset", options.labels_offset, "Subtracted from every label.");
  flags
      .add("num_classes", options.num_classes,
           "Labels must be below this. By default it comes from the data.")
      .default_text = "";
  flags.add({"on_error", "fail stops at a bad record. skip counts it, reports it and goes on.",
             "WORD", "fail", [&options](std::string_view text) {
               if (text != "fail" && text != "skip") {
                 throw_unknown_name("choice", text, std::vector<std::string>{"fail", "skip"});
               }
               options.on_error = text == "skip" ? OnError::skip : OnError::fail;
             }});
  flags.add("max_errors", options.max_errors,
            "With --on_error=skip, the run stops beyond this many different bad records.");
}

void add_size(Flags& flags, std::string name, std::uint64_t& target, std::string help) {
  flags.add({std::move(name), std::move(help), "SIZE", format_bytes(target),
             [&target](std::string_view text) { target = parse_bytes(text); }});
}

void add_sample_flags(Flags& flags, InputOptions& options) {
  flags.group("Samples and their order (these change the batches)");
  flags.add("preprocessing_name", options.preprocessing_name,
            "imagenet, inception, vgg, cifarnet, lenet, or none (decode only). By default the "
            "model's, or else lenet for raw grey pixels and imagenet for the rest.");
  Flags::Flag& size = flags.add("image_size", options.image_size,
                                "The side of the square image. By default the recipe's.");
  size.aliases = {"train_image_size", "eval_image_size"};
  size.default_text = "";
  flags.add({"is_training",
             "Augments the images, and sets the defaults of --shuffle and --num_epochs. By default "
             "on, except in eval and for a test or validation split.",
             "", "", [&options](std::string_view text) {
               bool value = false;
               parse_value(text, value);
               options.is_training = value;
             }});
  add_positive(flags, "batch_size", options.batch_size, "Samples for each clone in one step.");
  flags.add("seed", options.seed, "Decides the order and the augmentation.");
  flags.add({"shuffle",
             "Takes the records in a new order each epoch. By default, when training. "
             "--shuffle=global permutes plain TFRecords, tars and text fully, with no window.",
             "", "", [&options](std::string_view text) {
               options.global_shuffle = lower_case(text) == "global";
               try {
                 parse_value(options.global_shuffle ? "true" : text, options.shuffle.emplace());
               } catch (const ConfigError&) {
                 throw ConfigError("it must be true, false or global");
               }
             }});
  flags.add({"num_epochs",
             "Passes over the data, or endless. By default endless when training, else 1.", "N", "",
             [&options](std::string_view text) {
               options.num_epochs = endless;
               if (text != "endless") parse_value(text, *options.num_epochs);
               if (options.num_epochs == 0) throw ConfigError("it must be at least 1, or endless");
             }});
  add_positive(flags, "interleave", options.interleave,
               "How many files are open and take turns, one record each.");
  flags.add("common_queue_min", options.common_queue_min,
            "The shuffle window: each record is drawn from this many others. By default 10 global "
            "batches, and at least 1,024.");
  flags.add("drop_remainder", options.drop_remainder, "Drops the run's last batch if it is short.");
  add_positive(flags, "num_clones", options.num_clones,
               "Copies of the model in this worker, each with its own rows.");
  add_positive(flags, "worker_replicas", options.worker_replicas,
               "Worker processes. A global batch is batch_size x num_clones x worker_replicas.");
  flags.add("task", options.task, "This worker's number, from 0.");
  flags.add({"shard",
             "records gives each worker its rows of one global order. files deals out whole "
             "files, so that workers need not all read compressed or small records.",
             "WORD", "records", [&options](std::string_view text) {
               if (text != "records" && text != "files") {
                 throw_unknown_name("choice", text, std::vector<std::string>{"records", "files"});
               }
               options.shard = text == "files" ? Shard::files : Shard::records;
             }});
}

void add_mixing_flags(Flags& flags, InputOptions& options) {
  flags.add(
      "mixup_alpha", options.mixup_alpha,
      "Blends each image with its neighbour in the batch, by a weight from Beta(X, X). 0.2 is "
      "usual. When training.");
  flags.add(
      "cutmix_alpha", options.cutmix_alpha,
      "Pastes in a box from the neighbour instead. 1 is usual. With both, each batch gets one "
      "of the two.");
}

// A word that was meant as a switch must not become a folder of hundreds of gigabytes.
std::string cache_named(std::string_view text) {
  const std::string word = lower_case(text);
  const auto among = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::count(words, word) > 0;
  };
  if (among({"none", "false", "off", "no", "0"})) return "";
  if (among({"true", "on", "yes", "1", "auto", "mem", "ram", "disk"})) {
    throw ConfigError(fmt::format("it must be memory, none or a folder, such as ./{}", text));
  }
  return word == "memory" ? word : std::string(text);
}

void add_cache_flags(Flags& flags, InputOptions& options) {
  flags.group("Cache (its cap changes the batches, and what it holds never does)");
  flags.add({"cache",
             "Keeps the decoded images, and augments them afresh in each epoch: in memory, within "
             "--memory_budget, or in a folder that runs and workers can share.",
             "memory|DIR", "none",
             [&options](std::string_view text) { options.cache = cache_named(text); }});
  flags
      .add("cache_image_size", options.cache_image_size,
           "Shrinks an image whose shorter side is above this. By default what the recipe can use: "
           "256 for 224, and no cap if it does not resize.")
      .default_text = "";
}

void add_lc0_flags(Flags& flags, lc0::DataOptions& options) {
  const auto add_count = [&](std::string name, std::optional<std::uint32_t>& target,
                             std::string help) {
    flags.add({std::move(name), std::move(help), "N", target ? std::to_string(*target) : "",
               [&target](std::string_view text) {
                 int value = 0;
                 parse_value(text, value);
                 if (value < 1) throw ConfigError("it must be at least 1");
                 target = value;
               }});
  };
  flags.group("Lc0 chunks (these change the batches)");
  add_count("down_sample", options.down_sample,
            "Keeps one record in this many, drawn afresh each epoch. By default 32 when training, "
            "else 1.");
  flags.add("diff_focus_min", options.diff_focus_min,
            "When training, the share that is kept of the records that the network got right.");
  flags.add("diff_focus_slope", options.diff_focus_slope,
            "How fast that share rises with the network's error.");
  flags.add("diff_focus_q_weight", options.diff_focus_q_weight,
            "The weight of the value's error, against the policy's.");
  flags.add("diff_focus_pol_scale", options.diff_focus_pol_scale,
            "The error is divided by this plus that weight.");
  flags.add("num_chunks", options.num_chunks, "Reads only this many of the newest. By default all.")
      .default_text = "";
  flags
      .add("sort_type", options.sort_type,
           "What makes a chunk new: mtime, the number in its name, or its name.")
      .placeholder = "WORD";
  flags.add("watch", options.watch,
            "Takes in new chunks at the end of each epoch, once they are complete.");
  add_count("input_format", options.input_format,
            "A record in another input format, such as 1 or 5, is a bad one. By default any.");
}

void add_speed_flags(Flags& flags, InputOptions& options) {
  flags.group("Speed (these never change the batches)");
  add_automatic(flags, "num_readers", options.num_readers, "How many reads run at once.");
  add_automatic(flags, "num_preprocessing_threads", options.num_preprocessing_threads,
                "How many images are decoded at once. Never more than there are cores.");
  flags.add(
      "common_queue_capacity", options.common_queue_capacity,
      "The shuffle window and the records read ahead of it. By default twice --common_queue_min.");
  add_automatic(
      flags, "prefetch_capacity", options.prefetch_capacity,
      "Batches kept ready for each clone. auto starts at 2, and grows where bursts need more.");
  flags.add({"memory_budget",
             "For the window, the queues and --cache=memory, such as 512M or 4G. auto is a quarter "
             "of the memory available.",
             "SIZE", "auto", [&options](std::string_view text) {
               options.memory_budget = text == "auto" ? automatic : parse_bytes(text);
             }});
}

}  // namespace

void add_reading_flags(Flags& flags, InputOptions& options) {
  flags.group("Reading, and its limits");
  flags.add({"format",
             "tfrecord, webdataset, image_folder, idx, cifar, npy, arrays (.npy, never as images), "
             "text or lc0. By default it is "
             "detected.",
             "WORD", "", [&options](std::string_view text) { options.format = text; }});
  flags.add({"layout",
             "auto looks for splits, wrappers and shards at any depth. plain takes a folder as it "
             "stands: its own files, or else each sub-folder as a class.",
             "WORD", "auto", [&options](std::string_view text) {
               if (text != "auto" && text != "plain") {
                 throw_unknown_name("choice", text, std::vector<std::string>{"auto", "plain"});
               }
               options.plain_layout = text == "plain";
             }});
  flags
      .add("labels_file", options.labels_file,
           "Names the classes, in place of the data's own labels.txt. none uses no such file.")
      .placeholder = "FILE";
  Limits& limits = options.limits;
  add_size(flags, "max_record_size", limits.max_record_size,
           "A larger record is a bad one. A line of text may have a sixteenth of it.");
  flags.add("max_pixels", options.max_pixels, "An image with more is a bad record.");
  add_size(flags, "max_decompressed_size", limits.max_decompressed_size,
           "Of a compressed IDX, CIFAR or .npy file, which is unpacked whole.");
  add_positive(flags, "max_expansion", limits.max_expansion,
               "How many times its compressed size a stream may give, beyond its first 64M.");
  add_positive(flags, "max_nesting", limits.max_nesting,
               "How deep the brackets in a .npy header may go.");
  RemoteOptions& remote = options.remote;
  flags.add({"http_timeout", "A request that gets no byte for this many seconds has failed.", "X",
             fmt::format("{}", remote.timeout.count()), [&remote](std::string_view text) {
               double seconds = 0;
               parse_value(text, seconds);
               if (seconds <= 0) throw ConfigError("it must be above 0");
               remote.timeout = std::chrono::duration<double>(seconds);
             }});
  flags.add("http_retries", remote.retries,
            "How many requests in a row may fail and be made again, each from the last byte.");
  flags.add({.name = "http_header",
             .help = "A header for each request, with its value from an environment variable: "
                     "'Authorization: Bearer $HF_TOKEN', in single quotes. Can be repeated.",
             .placeholder = "'NAME: $VARIABLE'",
             .set = [&remote](std::string_view text) { remote.headers.emplace_back(text); },
             .repeatable = true});
}

void add_input_flags(Flags& flags, InputOptions& options) {
  add_data_flags(flags, options);
  add_reading_flags(flags, options);
  add_sample_flags(flags, options);
  add_feature_flags(flags, options);
  add_image_flags(flags, options);
  add_mixing_flags(flags, options);
  add_cache_flags(flags, options);
  add_lc0_flags(flags, options.lc0);
  add_speed_flags(flags, options);
}

void add_device_flags_without_model(Flags& flags, InputOptions& options) {
  flags.group("As for train");
  flags.add({"devices", "One GPU for each clone, such as 0,1. Here it only sets --num_clones.",
             "LIST", "", [&options](std::string_view list) {
               options.num_clones = std::ranges::count(list, ',') + 1;
             }});
  flags.add({"clone_on_cpu", "Has no effect here.", "", "", [](std::string_view text) {
               bool unused = false;
               parse_value(text, unused);
             }});
}

ParsedInput parse_input(std::span<const std::string> arguments) {
  ParsedInput parsed;
  Flags flags;
  add_input_flags(flags, parsed.options);
  add_device_flags_without_model(flags, parsed.options);
  flags.parse(arguments);
  parsed.given = flags.given_entries();
  return parsed;
}

}  // namespace stoker::detail
