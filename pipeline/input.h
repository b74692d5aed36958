#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "stoker/pipeline/core/batch.h"
#include "stoker/pipeline/core/catalog.h"
#include "stoker/pipeline/core/defaulted.h"
#include "stoker/pipeline/dataset/cache.h"
#include "stoker/pipeline/dataset/operation.h"
#include "stoker/pipeline/image/operations.h"
#include "stoker/pipeline/image/recipe.h"
#include "stoker/pipeline/lc0/options.h"
#include "stoker/pipeline/text/options.h"
#include "stoker/pipeline/transform.h"
#include "stoker/runtime/flow.h"

namespace stoker {

/// How the data is divided among workers.
enum class Shard : std::uint8_t {
  records,  ///< Each takes its rows of every global batch. See `Samples::batch_share`.
  files,    ///< See `Dataset::shard_files`. Data without shards is divided by records all the same.
};

/// What the weights of a mixture of packed tokens are shares of.
enum class WeighBy : std::uint8_t {
  tokens,     ///< Each part is packed by itself, and the rows are mixed.
  documents,  ///< The documents are mixed, and then packed.
};

/// The standard pipeline's settings, under the names of the command line's flags.
struct InputOptions {
  /// See `open_data`. Give this or `dataset_dir`.
  std::vector<std::string> data;
  /// One for each of `data`, which are then mixed: see `mix_by_weight`. When training they repeat,
  /// and an epoch is as many records as they have together. Otherwise each record comes once.
  std::vector<double> data_weights;
  std::string dataset_dir;
  std::string dataset_name = "imagenet";
  /// See `OpenOptions::split`. "auto" is for training while `is_training` is on or there is a
  /// `validation_split`, and otherwise for evaluation.
  std::string dataset_split_name = "auto";
  /// Makes "auto" take the validation split before the test split, as for scores during training.
  bool prefers_validation = false;
  /// Holds out this share of the data. `is_training` reads the rest, and otherwise it is what is
  /// read. A record's side is the same whatever the seed.
  double validation_split = 0;
  /// What decides the side of a record in a shard, beside its place there: the shard's "content",
  /// which is the default, or its "name". Files that are held out whole go by their names.
  std::string split_by;
  /// See `OpenOptions`.
  std::string format;
  Limits limits;
  RemoteOptions remote;
  bool plain_layout = false;
  std::string labels_file;
  std::stop_token stop;

  /// See `stoker::features`, or "bytes" for `as_stored`. Empty takes labelled images, unless the
  /// data is of another kind.
  std::string features;
  /// See `BucketOptions`.
  std::vector<std::int64_t> bucket_boundaries;
  std::string bucket_by;

  /// Empty chooses by the data: `lenet` for raw pixels of one channel, else `imagenet`.
  std::string preprocessing_name;
  /// 0 takes the recipe's own size.
  int image_size = 0;
  /// On, unless it is left unset and the data that was named is a test or validation split.
  Defaulted<bool, true> is_training;
  /// 1 or 3. 0 chooses by the data and the recipe.
  int channels = 0;
  /// Leaves one channel, after the augmentation.
  bool use_grayscale = false;
  /// Subtracted from every label.
  std::int64_t labels_offset = 0;
  /// Labels must be below this. 0 takes the count from the data's class names, if it has any.
  std::int64_t num_classes = 0;

  /// "bilinear" or "bicubic". Empty keeps the recipe's own.
  std::string interpolation;
  /// How a picture of another size reaches `image_size` before a crop: "stretch", "shrink" or
  /// "none". Empty is "stretch" for `lenet` and `cifarnet` on `data`, and else the recipe's own.
  std::string resize;
  /// Whether training mirrors half of the images. By default the recipe decides.
  std::optional<bool> flip;
  /// For each channel, or one for all, of pixels from 0 to 1. Empty keeps the recipe's own.
  std::vector<double> mean;
  std::vector<double> std;
  /// The share of the shorter side that evaluation's central crop takes. 0 keeps the recipe's own.
  double crop_pct = 0;
  /// How far brightness, contrast and saturation vary. It and the next four apply to training.
  double color_jitter = 0;
  /// "rand_augment", "trivial_augment", or empty.
  std::string auto_augment;
  int ra_num_ops = 2;
  int ra_magnitude = 9;
  /// The share of images that have a rectangle erased.
  double random_erasing = 0;
  /// By default the recipe's. With uint8 the consumer normalises: see `Input::normalize`.
  std::optional<DType> output_dtype;
  /// NHWC in place of NCHW. `none` is NHWC in any case.
  bool channels_last = false;
  /// See image::Decoding for these three.
  bool dct_scaling = false;
  bool fast_idct = false;
  bool entry_points = true;
  /// Turns each image as its EXIF tag says. For annotated images it counts only where no size
  /// tells how they were annotated, and must then be set.
  Defaulted<bool, false> exif_orientation;
  /// The colour that transparent pixels are blended on: "white", "black" or "#rrggbb". Empty drops
  /// the alpha channel.
  std::string background;
  /// How many of a 16-bit image's bits are in use. 0 takes all.
  int bits_in_use = 0;
  /// A larger image is a bad record.
  std::int64_t max_pixels = image::Decoding().max_pixels;
  /// See `image::MixOptions`. They apply to training.
  double mixup_alpha = 0;
  double cutmix_alpha = 0;

  /// "memory", a folder, or empty for none. See `Dataset::cache`.
  std::string cache;
  /// The cap on a cached image's shorter side. 0 takes what the recipe can use.
  int cache_image_size = 0;

  /// For each clone.
  std::size_t batch_size = 32;
  std::uint64_t seed = 0;
  /// By default, when training or with `global_shuffle`.
  std::optional<bool> shuffle;
  /// Makes the shuffle `Dataset::shuffle_globally`.
  bool global_shuffle = false;
  /// See `OpenOptions::index_dir`.
  std::string index_dir;
  /// By default `endless` when training, else 1.
  std::optional<std::uint64_t> num_epochs;
  std::size_t interleave = default_interleave;
  bool drop_remainder = false;

  std::size_t num_readers = automatic;
  std::size_t num_preprocessing_threads = automatic;
  /// By default a restored state's, or else 10 global batches, but at least 1,024 records.
  std::optional<std::size_t> common_queue_min;
  /// By default twice the minimum.
  std::optional<std::size_t> common_queue_capacity;
  /// In batches for each clone. `automatic` starts at 2, and grows where bursts need more.
  std::size_t prefetch_capacity = 2;
  std::size_t memory_budget = automatic;

  OnError on_error = OnError::fail;
  std::uint64_t max_errors = default_max_errors;

  std::size_t num_clones = 1;
  std::size_t worker_replicas = 1;
  std::size_t task = 0;
  Shard shard = Shard::records;

  /// For Leela Chess Zero's chunks, which take none of the settings for images.
  lc0::DataOptions lc0;

  /// See `OpenOptions`.
  std::string image_field;
  std::string label_field;
  /// When training, draws the records with replacement, so that each class comes equally often
  /// ("balanced"), or in proportion to a list such as "1,1,2". An epoch keeps its length.
  std::string class_weights;
  /// When training, gives each record that is drawn this many times in a row, each time with its
  /// own augmentation. An epoch keeps its length, and so reaches fewer records.
  std::size_t num_repeats = 1;

  /// These two have no flag. See `OpenOptions::formats`, and `Samples::map`.
  std::vector<const Format*> formats;
  std::vector<std::shared_ptr<const Operation>> operations;

  /// See `OpenOptions`.
  TableOptions tables;
  std::string token_dtype;
  /// With a `sequence_length` the samples are rows of tokens: see `text::pack`. With only a
  /// tokenizer they are documents.
  text::Options tokens;
  WeighBy weigh_by = WeighBy::tokens;

  /// See `OpenOptions`. Its `are_upright` is taken from `exif_orientation`.
  AnnotationOptions annotations;
  /// The share of training samples that are a mosaic of four images, by YOLO's recipe.
  double mosaic = 0;
};

/// A pipeline that is ready to start: `std::move(input.batches).start(input.run)`.
struct Input {
  /// Each batch has this worker's rows for one step, `batch_size` x `num_clones` of them.
  /// `Batch::part` gives one clone's.
  Flow<Batch> batches;
  RunOptions run;
  /// The options, with the choices filled in that were left to the defaults or to the data.
  InputOptions options;
  std::shared_ptr<const Catalog> data;
  /// `image`, `label`, and then those of `Samples::mix` if it is on. For other data, those of
  /// `features`, or of its format. Any `operations` have had their effect.
  Schema fields;
  /// What the consumer has left to do to `image`, where `output_dtype` is uint8.
  std::optional<image::Normalize> normalize;
  /// For its statistics, if `options.cache` asked for one.
  std::optional<Cache> cache;
};

/// Reads the command line's input flags, one argument in each string: {"--data=photos",
/// "--batch_size=64"}. `--config=FILE` works too. Throws ConfigError.
InputOptions parse_input_options(std::span<const std::string> arguments);

/// Finds the data that `options` names, detects its format, and takes the split that they ask for.
std::shared_ptr<const Catalog> find_data(const InputOptions& options);

/// Throws ConfigError for settings that cannot work, and DataError for data that cannot be opened.
Input make_input(const InputOptions& options);
/// The same, for data that `find_data` has found already.
Input make_input(const InputOptions& options, std::shared_ptr<const Catalog> data);

/// What a model and a schedule need to know of labelled data.
struct DatasetStats {
  std::uint64_t records = 0;
  /// `num_classes` if given; else the number of class names, or one more than the largest label.
  std::int64_t classes = 0;
};

/// Takes both figures from the data. Where the format does not state them this makes one pass over
/// the records, and decodes no image. Throws DataError if there is no record.
DatasetStats count_dataset(const InputOptions& options, const std::shared_ptr<const Catalog>& data);

namespace detail {

OpenOptions open_options_of(const InputOptions& options);

/// As `count_dataset`, but the workers of `options` divide the pass among them where they can.
/// `combine` then turns one's figures into those of all.
DatasetStats count_dataset(const InputOptions& options, const std::shared_ptr<const Catalog>& data,
                           const std::function<DatasetStats(const DatasetStats&)>& combine);

/// The records of one epoch, if that takes no pass.
std::optional<std::uint64_t> known_records(const InputOptions& options, const Catalog& data);

/// Makes one pass if it must, and steps over the payloads of large records. It calls `meanwhile`,
/// if that is set, several times a second. Records are counted before any sampling.
std::uint64_t count_records(const InputOptions& options, const Catalog& data, const RunOptions& run,
                            const std::function<void()>& meanwhile = nullptr);

}  // namespace detail
}  // namespace stoker
