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
           .details =
               "| Data | `--shuffle` | `--shuffle=global` |\n"
               "|---|---|---|\n"
               "| Folders, IDX, CIFAR, .npy and files of tokens | A full permutation in each epoch "
               "| The same |\n"
               "| Uncompressed TFRecords, tars, text and JSON Lines, on a disk or on a server with "
               "range requests | `--interleave` files take turns to feed a window of "
               "`--common_queue_min` records. | A full permutation in each epoch |\n"
               "| Compressed files, commands and Lc0's chunks | The window | Refused |\n"
               "| Parquet, Arrow's files and CSV | The window | A full permutation, once they are "
               "unpacked |\n\n"
               "A global shuffle first lists the records, from the shards' indexes where they have "
               "any. The listing runs on the pipeline's readers, can be cancelled, and keeps 16 "
               "bytes for each record. Each record then takes a read of its own, which suits the "
               "page cache and SSDs better than a disk that has to seek.\n\n"
               "Files count as sorted by class if the first 512 records from the window share a "
               "label over 1.5 times as often as the whole data's do. `inspect` and `bench` then "
               "say so. Unless it is given `--shuffle` or a window, `train` shuffles such files "
               "globally, or, if they cannot seek, in a window of all the records. It refuses if "
               "that window would take over a quarter of the memory budget. It does not look at "
               "the records of a `pipe:` command.\n\n"
               "In a Python loader, `shuffle=False` alone keeps the split and the epochs, and "
               "turns the recipe's random augmentation off.",
           .by_default = "on when training",
           .see = "concepts.md#shuffling"},
          {.name = "num_epochs",
           .type = epochs_type(),
           .help = "Passes over the data, or `endless`.",
           .details =
               "`stoker.torch.Loader` has one epoch by default. Within one loop of several epochs, "
               "batches run across the epochs' ends, and the pipeline never has to refill.",
           .by_default = "`endless` when training, else 1",
           .in_evaluation = false,
           .see = "concepts.md#epochs"},
          {.name = "interleave",
           .type = count(&InputOptions::interleave),
           .help = "How many files are open and take turns, one record each. With 1 and "
                   "`--noshuffle`, records come as they are stored."},
          {.name = "common_queue_min",
           .type = number(&InputOptions::common_queue_min),
           .help = "The shuffle window: each record is drawn from this many others. Folders and "
                   "arrays need none.",
           .details =
               "This is not a speed setting. A larger window mixes the records better, takes more "
               "memory, and changes their order. The commands say how full it is if it takes over "
               "two seconds to fill. TF-Slim's window was 10 batches of one clone.",
           .by_default = "a restored state's, or else 10 global batches and at least 1,024",
           .see = "concepts.md#shuffling"},
          {.name = "data_weights",
           .type = numbers(&InputOptions::data_weights),
           .help = "Mixes the `--data` by these weights, such as `3,1`. When training they repeat, "
                   "and an epoch is as many records as they have together.",
           .details =
               "Each record is drawn from one `--data`, by the weights. The parts may have "
               "different formats if they give the same fields, and their classes are joined by "
               "name. Each part has its own shuffle and its own epochs, in which each of its "
               "records comes once. With buckets, a record can wait in one beyond its epoch.\n\n"
               "Outside training, each part is read `--num_epochs` times, and one that ends leaves "
               "the rest to the others.\n\n"
               "The parts share the threads and the memory budget, in which all their shuffle "
               "windows must fit together. By default, more than 16 parts divide 16 windows' worth "
               "of records by their weights, with at least 16 records for each. A mixture of 1,000 "
               "files of small records runs under `ulimit -n 256`, on about 30 threads, and peaks "
               "at 100 MB. Each part that is decompressed as a stream adds about 140K.\n\n"
               "A state is refused if any part's data has changed. If the run asks to go on with "
               "other data, only that part begins a new epoch. Statistics and timelines show each "
               "part's stages, or, with more than four parts, one row for each kind of stage.",
           .see = "classify.md#balance-and-mix-the-data"},
          {.name = "class_weights",
           .type = class_weights_type(),
           .help =
               "When training, draws records with replacement, so that each class comes equally "
               "often (`balanced`), or in proportion to a list such as `1,1,2`.",
           .details = "It works on any records with a label, and on a mixture whose parts have the "
                      "same classes. The data must allow `--shuffle=global`. Finding the labels "
                      "takes one pass, which opens no image file.\n\n"
                      "An epoch keeps its length, so it no longer reaches every record. Each draw "
                      "follows from the seed, the epoch and its position, so a run resumes exactly "
                      "and is the same on any number of workers. Held-out records are never drawn, "
                      "and evaluation reads each record once.",
           .applies_to = {Trait::label_field},
           .in_evaluation = false,
           .see = "classify.md#balance-and-mix-the-data"},
          {.name = "num_repeats",
           .type = count(&InputOptions::num_repeats),
           .help =
               "Repeated augmentation: when training, each record that is drawn comes this many "
               "times in a row. An epoch keeps its length.",
           .details =
               "Each repeat has an augmentation of its own. As with `--class_weights`, the data "
               "must allow `--shuffle=global`, and an epoch no longer reaches every record.",
           .in_evaluation = false,
           .see = "classify.md#balance-and-mix-the-data"},
          {.name = "worker_replicas",
           .type = count(&InputOptions::worker_replicas),
           .help = "Worker processes. A global batch is `batch_size` x `num_clones` x "
                   "`worker_replicas`.",
           .see = "distributed.md"},
          {.name = "task",
           .type = number(&InputOptions::task),
           .help = "This worker's number, from 0. `bench` and `dump` take that worker's share."},
          {.name = "shard",
           .type = choice({"records", "files"}, &InputOptions::shard),
           .help = "`records` gives each worker its rows of one global order. `files` deals out "
                   "whole files, so that workers need not all read compressed or small records.",
           .see = "distributed.md#dividing-the-data"}}};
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
           .details = "It is an upper limit, whereas TF-Slim started this many threads, and 4 by "
                      "default. The same holds for `--num_preprocessing_threads`.",
           .changes_batches = false,
           .see = "concepts.md#readers-threads-and-queues"},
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
           .details = "Two batches suit a model that takes them at a steady pace, and `auto` suits "
                      "one that takes them in bursts.",
           .changes_batches = false,
           .see = "concepts.md#readers-threads-and-queues"},
          {.name = "memory_budget",
           .type = byte_size_or_auto(&InputOptions::memory_budget),
           .help =
               "For the window, the queues, decoding and `--cache=memory`, such as `512M` or `4G`. "
               "`auto` is a quarter of the memory available.",
           .details = "It also bounds the buckets. On any number of cores, the process takes about "
                      "the budget, one batch and 100 MB.\n\n"
                      "A small budget first shrinks the read-ahead, and then the number of "
                      "pictures that are decoded at once. Image files and large uncompressed "
                      "records wait in the window without their bytes. If the window, the buckets "
                      "or one picture cannot fit, the error gives the budget that would do.",
           .changes_batches = false,
           .see = "concepts.md#memory"},
          {.name = "index_dir",
           .type = folder_type(&InputOptions::index_dir),
           .help = "Where workers and global shuffles share the indexes of shards, or `none`. By "
                   "default `~/.cache/stoker/indexes`.",
           .changes_batches = false,
           .see = "distributed.md#dividing-the-data"}}};
}

}  // namespace stoker::detail::option_groups
