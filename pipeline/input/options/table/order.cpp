#include <string>

#include "stoker/pipeline/input/options/table/groups.h"
#include "stoker/pipeline/io/parse_value.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/runtime/error.h"

namespace stoker::detail::option_groups {
namespace {

using namespace option_types;

// One flag sets both `shuffle` and `global_shuffle`.
OptionType shuffle_type() {
  OptionType type = on_off(&InputOptions::shuffle);
  type.python = R"(bool | Literal["global"])";
  type.switch_words = {"global"};
  type.parse = [](InputOptions& options, std::string_view given) {
    options.global_shuffle = lower_case(given) == "global";
    try {
      parse_value(options.global_shuffle ? "true" : given, options.shuffle.emplace());
    } catch (const ConfigError&) {
      throw ConfigError("it must be true, false or global");
    }
  };
  type.print = [print = type.print](const InputOptions& options) {
    return options.global_shuffle && options.shuffle.value_or(true) ? "global" : print(options);
  };
  return type;
}

OptionType epochs_type() {
  OptionType type = number(&InputOptions::num_epochs);
  type.python = "Epochs";
  type.parse = [](InputOptions& options, std::string_view given) {
    options.num_epochs = endless;
    if (given != "endless") parse_value(given, *options.num_epochs);
    if (options.num_epochs == 0) throw ConfigError("it must be at least 1, or endless");
  };
  type.print = [print = type.print](const InputOptions& options) {
    return options.num_epochs == endless ? "endless" : print(options);
  };
  return type;
}

OptionType class_weights_type() {
  OptionType type = text("balanced|LIST", &InputOptions::class_weights);
  type.python = "str | Sequence[float]";
  return type;
}

}  // namespace

OptionGroup batches() {
  return {.topic = Topic::batches,
          .heading = "Batches",
          .in_prediction = true,
          .options = {{.name = "batch_size",
                       .type = count(&InputOptions::batch_size),
                       .help = "Samples for each clone in one step."},
                      {.name = "num_clones",
                       .type = count(&InputOptions::num_clones),
                       .help = "Copies of the model in this worker, each with its own rows."},
                      {.name = "drop_remainder",
                       .type = on_off(&InputOptions::drop_remainder),
                       .help = "Drops the run's last batch if it is short.",
                       .in_evaluation = false}}};
}

OptionGroup order() {
  return {
      .topic = Topic::order,
      .heading = "Order and workers",
      .options = {
          {.name = "is_training",
           .type = on_off(&InputOptions::is_training),
           .help = "Augments the images, and sets the defaults of `--shuffle` and `--num_epochs`.",
           .by_default = "on, except in `eval` and for a test or validation split",
           .see = "data.md#splits"},
          {.name = "seed",
           .type = number(&InputOptions::seed),
           .help = "Decides the order and the augmentation."},
          {.name = "shuffle",
           .type = shuffle_type(),
           .help = "Takes the records in a new order each epoch. `--shuffle=global` permutes plain "
                   "TFRecords, tars and text fully, with no window.",
           .by_default = "on when training",
           .see = "features.md#shuffling"},
          {.name = "num_epochs",
           .type = epochs_type(),
           .help = "Passes over the data, or `endless`.",
           .by_default = "`endless` when training, else 1",
           .in_evaluation = false},
          {.name = "interleave",
           .type = count(&InputOptions::interleave),
           .help = "How many files are open and take turns, one record each. With 1 and "
                   "`--noshuffle`, records come as they are stored."},
          {.name = "common_queue_min",
           .type = number(&InputOptions::common_queue_min),
           .help = "The shuffle window: each record is drawn from this many others. Folders and "
                   "arrays need none.",
           .by_default = "a restored state's, or else 10 global batches and at least 1,024"},
          {.name = "data_weights",
           .type = numbers(&InputOptions::data_weights),
           .help = "Mixes the `--data` by these weights, such as `3,1`. When training they repeat, "
                   "and an epoch is as many records as they have together.",
           .see = "features.md#mixing-by-weight"},
          {.name = "class_weights",
           .type = class_weights_type(),
           .help =
               "When training, draws records with replacement, so that each class comes equally "
               "often (`balanced`), or in proportion to a list such as `1,1,2`.",
           .applies_to = {Trait::label_field},
           .in_evaluation = false,
           .see = "features.md#sampling"},
          {.name = "num_repeats",
           .type = count(&InputOptions::num_repeats),
           .help =
               "Repeated augmentation: when training, each record that is drawn comes this many "
               "times in a row. An epoch keeps its length.",
           .in_evaluation = false,
           .see = "features.md#sampling"},
          {.name = "worker_replicas",
           .type = count(&InputOptions::worker_replicas),
           .help = "Worker processes. A global batch is `batch_size` x `num_clones` x "
                   "`worker_replicas`.",
           .see = "workers.md"},
          {.name = "task",
           .type = number(&InputOptions::task),
           .help = "This worker's number, from 0. `bench` and `dump` take that worker's share."},
          {.name = "shard",
           .type = choice({"records", "files"}, &InputOptions::shard),
           .help = "`records` gives each worker its rows of one global order. `files` deals out "
                   "whole files, so that workers need not all read compressed or small records.",
           .see = "workers.md#dividing-the-data"}}};
}

OptionGroup speed() {
  return {
      .topic = Topic::speed,
      .heading = "Speed",
      .in_prediction = true,
      .options = {
          {.name = "num_readers",
           .type = count_or_auto(&InputOptions::num_readers),
           .help = "How many reads run at once. `auto` is one for each core, or 16 to 256 while "
                   "reads are seen to wait.",
           .changes_batches = false,
           .see = "tuning.md"},
          {.name = "num_preprocessing_threads",
           .type = count_or_auto(&InputOptions::num_preprocessing_threads),
           .help = "How many images are decoded at once. `auto` is one for each core, and there "
                   "are never more.",
           .changes_batches = false},
          {.name = "common_queue_capacity",
           .type = number(&InputOptions::common_queue_capacity),
           .help = "The shuffle window and the records read ahead of it. It must be above "
                   "`--common_queue_min`.",
           .by_default = "twice that minimum",
           .changes_batches = false},
          {.name = "prefetch_capacity",
           .type = count_or_auto(&InputOptions::prefetch_capacity),
           .help = "Batches kept ready for each clone. `auto` starts at 2, and grows to 16 where "
                   "bursts need it.",
           .changes_batches = false},
          {.name = "memory_budget",
           .type = byte_size_or_auto(&InputOptions::memory_budget),
           .help =
               "For the window, the queues, decoding and `--cache=memory`, such as `512M` or `4G`. "
               "`auto` is a quarter of the memory available.",
           .changes_batches = false,
           .see = "tuning.md#memory"},
          {.name = "index_dir",
           .type = folder_type(&InputOptions::index_dir),
           .help = "Where workers and global shuffles share the indexes of shards, or `none`. By "
                   "default `~/.cache/stoker/indexes`.",
           .changes_batches = false,
           .see = "workers.md#dividing-the-data"}}};
}

}  // namespace stoker::detail::option_groups
