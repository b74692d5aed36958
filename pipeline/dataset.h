#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "stoker/pipeline/core/batch.h"
#include "stoker/pipeline/core/catalog.h"
#include "stoker/pipeline/dataset/cache.h"
#include "stoker/pipeline/dataset/operation.h"
#include "stoker/pipeline/image/mixing.h"
#include "stoker/pipeline/image/recipe.h"
#include "stoker/pipeline/transform.h"
#include "stoker/runtime/flow.h"
#include "stoker/runtime/sampler.h"

namespace stoker {

class Dataset;
class Samples;
struct NamedDataset;
struct WeightedDataset;

struct BucketOptions {
  /// Ascending. {16, 64} makes three buckets: lengths below 16, below 64, and the rest.
  std::vector<std::int64_t> boundaries;
  /// Whose first varying axis is the length. By default the first field that has one.
  std::string field;
  /// In place of `field`, a length that follows from the record. It gets one call at a time.
  std::function<std::int64_t(const Record&)> length;
};

namespace detail {
struct DatasetAccess;
/// Gives the fields that will be asked of the records of one source.
using FieldChoice = std::function<FieldNames(const DataInfo&)>;
using Fetch = std::function<void(Record&, const Identity&, const std::stop_token&)>;

/// As `Dataset::apply`, for stages that only drop records. A cache can follow those.
Dataset apply_filter(Dataset records, std::function<Flow<Record>(Flow<Record>)> stages);
/// The same, for stages that need no record's bytes, which can therefore still be fetched late.
Dataset select(Dataset records, std::function<Flow<Record>(Flow<Record>)> stages);
}  // namespace detail

/// Records on their way to being decoded. Like a Flow, it is used up by each verb:
///
///     auto batches = stoker::read("flowers/train-*", {.num_readers = 4})
///                        .shuffle({.capacity = 1280, .min_after_dequeue = 640, .seed = 7})
///                        .map(stoker::image::imagenet_train(224), {.concurrency = 4})
///                        .batch(64)
///                        .prefetch(2)
///                        .start();
class Dataset {
 public:
  explicit Dataset(std::shared_ptr<const Catalog> catalog, const SourceOptions& options = {});

  const std::shared_ptr<const Catalog>& catalog() const noexcept { return catalog_; }

  /// Reads only the files that fall to worker `task`, which are others in each epoch. Follow it
  /// with `Samples::batch`. Workers then have different numbers of batches in an epoch, so they
  /// must agree on when to stop. Throws ConfigError unless the catalog `has_shards`.
  Dataset shard_files(std::size_t worker_replicas, std::size_t task) &&;

  /// See `Flow::shuffle`. Folders and arrays are permuted fully, and need no window.
  Dataset shuffle(const ShuffleOptions& options = {}) &&;
  /// Permutes all the records afresh each epoch. Files of records take a pass to index, and then 16
  /// bytes a record. Throws ConfigError unless it is the first verb, and the catalog `can_permute`.
  /// `stop` cancels that pass, as the end of the pipeline does.
  Dataset shuffle_globally(std::optional<std::uint64_t> seed = {}, std::stop_token stop = {}) &&;
  /// Draws each epoch's records by a sampler, such as `weighted` or `repeated`, in place of a
  /// shuffle. Records are numbered in their stored order. The rest is as for `shuffle_globally`.
  Dataset sample(std::shared_ptr<const Sampler> sampler, std::optional<std::uint64_t> seed = {},
                 std::stop_token stop = {}) &&;
  /// Keeps up to `capacity` records ready at this point.
  Dataset prefetch(std::size_t capacity) &&;
  /// Keeps the records for which `keep` is true. It is called from many threads at once.
  Dataset filter(std::function<bool(const Record&, Context&)> keep,
                 const MapOptions& options = {}) &&;
  /// Adds any of Flow's stages. Every worker runs them on all the records.
  Dataset apply(std::function<Flow<Record>(Flow<Record>)> stages) &&;

  /// Keeps each image once it is decoded and capped in size, so that later epochs only augment it.
  /// The cap changes pixels, from the first epoch on; what the cache happens to hold changes none.
  ///
  /// It is for a recipe or `image::labelled`, on records as they are in their files: `apply` and
  /// `from_records` are refused.
  ///
  /// **The cap.** A larger image is shrunk in proportion with an antialiased filter, or by nearest
  /// neighbour if the recipe resizes so or reads palette indices. None is enlarged, and with
  /// `exif_orientation` it is kept upright. All of each image is decoded, so damage that a crop
  /// would have passed over is an error. By default the cap on the shorter side follows from the
  /// recipe:
  ///
  /// - One that resizes a random box to S has S / 0.875, which is 256 for `imagenet` at 224, and
  ///   342 for `inception` at 299.
  /// - One that resizes a fixed share of the image to S has S over that share, which is 342 for
  ///   `inception` in evaluation, and 28 for `lenet`.
  /// - One that resizes the shorter side to S, or up to S, has S. That is 256 for `imagenet` in
  ///   evaluation, and 512 for `vgg` in training.
  /// - One that does not resize, or first crops or pads by a number of pixels, has no cap.
  ///
  /// **Reading.** A miss costs about one and a half times what an image does with no cache. A hit
  /// skips the decoder. It also skips the read, for image files and for records of 32K or more in
  /// uncompressed TFRecords. Compressed files are still inflated in each epoch, and records are
  /// still read for a `filter`. An image that is blank in a folder is decoded again, in case it
  /// needs `background` or `bits_in_use`.
  ///
  /// **In memory,** the cache takes what the shuffle window leaves of the budget, less room for the
  /// queues. That room is eight batches, but at least an eighth and at most half. Each worker gets
  /// other records in each epoch, so it needs many epochs to see them all.
  ///
  /// **A folder** takes none of the budget, and workers that share it find each other's images from
  /// the second epoch on. It leaves as much of the disk free as it takes, up to 4G. Each sub-folder
  /// has an `about.txt`, and is named by a hash of these:
  ///
  /// - Every data file's path, size, inode, and times of modification and change.
  /// - The cap, its filter, the channels, `dct_scaling` and `fast_idct`.
  /// - `exif_orientation`, `background`, `bits_in_use`, `max_pixels` and a recipe's
  ///   `palette_indices`, where they differ from their defaults.
  ///
  /// A run looks at the files' times only when it starts. If you put other data under the same
  /// paths during a run, and later put the first back, remove the sub-folder. The space of a
  /// removed sub-folder is free once the runs that use it have ended.
  ///
  /// Each image is checked against its CRC whenever it is read, and one that fails is decoded and
  /// stored again. If the disk is full or the folder cannot be written, the run goes on with what
  /// is there, and `CacheStatistics::problem` gives the cause. Several processes may write at once.
  /// Sharing has been tested on local disks only. A network file system that delays or loses writes
  /// can cost hits, but cannot give a wrong image.
  Dataset cache(Cache cache = Cache()) &&;

  /// Decodes each record with a transform of your own.
  Samples map(std::shared_ptr<const Transform> transform, const MapOptions& options = {}) &&;
  /// Decodes labelled images, into the fields `image` and `label`. See `image::labelled`. Images
  /// that have annotations and no label come as `image::annotated` gives them.
  Samples map(const image::Recipe& recipe, const MapOptions& options = {}) &&;

  /// The records themselves, for stages that make something else than a Batch.
  Flow<Record> records() &&;

 private:
  friend class Samples;
  friend struct detail::DatasetAccess;
  friend Dataset detail::apply_filter(Dataset records,
                                      std::function<Flow<Record>(Flow<Record>)> stages);
  friend Dataset detail::select(Dataset records, std::function<Flow<Record>(Flow<Record>)> stages);
  friend Dataset from_records(Flow<Record> records, DataInfo info);
  friend Dataset mix_by_weight(std::vector<WeightedDataset> parts, std::uint64_t length);
  friend Dataset concat(std::vector<Dataset> parts);
  friend Dataset zip(std::vector<NamedDataset> parts);

  struct Step {
    std::function<Flow<Record>(Flow<Record>)> add;
    bool needs_bytes = false;
    bool changes_records = false;
    bool drops_records = false;
  };

  static Dataset of_parts(std::vector<Dataset> parts, std::vector<double> weights,
                          std::uint64_t length);
  void adopt(std::span<const std::shared_ptr<const Catalog>> leaves);
  void hand_out(std::span<const std::shared_ptr<const Catalog>> leaves);
  bool has_mixed_epochs() const;
  void check_usable() const;
  bool changes_records() const;
  void choose_fields(const detail::FieldChoice& choice);
  detail::Records begin(bool defers, bool memory_is_taken, const ShareOptions& share) &&;
  Flow<Record> build(const std::optional<ShareOptions>& share,
                     const std::shared_ptr<detail::CachingTransform>& cache) &&;

  std::shared_ptr<const Catalog> catalog_;
  SourceOptions options_;
  std::optional<Flow<Record>> own_source_;
  detail::Fetch own_fetch_;
  bool own_epochs_are_mixed_ = false;
  FieldNames fields_;
  std::vector<Dataset> parts_;
  std::vector<double> weights_;  // A concat has parts, and no weights.
  std::uint64_t mixed_length_ = endless;
  std::vector<Step> steps_;
  std::optional<Cache> cache_;
  std::size_t held_records_ = 0;
  std::size_t file_workers_ = 1;
  std::size_t file_task_ = 0;
  bool packed_ = false;
  bool indexed_ = false;
  std::stop_token stop_indexing_;
};

struct NamedDataset {
  std::string name;
  Dataset records;
};

struct WeightedDataset {
  Dataset records;
  double weight = 1;
};

/// Records with a transform that is yet to run: it needs the batch, since it writes straight into
/// it.
class Samples {
 public:
  /// Adds an operation on the samples' fields. The transform and all its operations run as one, on
  /// each sample in turn. Throws ConfigError if the operation does not suit the fields.
  ///
  ///     stoker::read("flowers/").map(stoker::image::none())
  ///         .map(stoker::keep_if("image", is_not_blank))
  ///         .map(stoker::image::preprocess(stoker::image::imagenet_train()))
  Samples map(std::shared_ptr<const Operation> operation) &&;

  /// The fields that the samples have so far.
  Schema schema() const;

  /// Mixes each image with the one before it in its clone's batch, and the first with the last. It
  /// needs the fields `image`, of one size, and `label`, and follows all operations.
  ///
  /// Batches gain `second_label` (int64), the other image's, and `label_weight` (float32), the
  /// share of the image that `label` stands for.
  Samples mix(const image::MixOptions& options) &&;

  /// Makes each global batch of records of about one length, so that it needs little padding. What
  /// the buckets hold at an epoch's end is batched in their order. The global batch size becomes an
  /// order setting, and a skipped record leaves its batch short.
  Samples bucket(BucketOptions options) &&;

  /// Batches of `size`, across epochs. A skipped record leaves no gap.
  Flow<Batch> batch(std::size_t size, const BatchOptions& options = {}) &&;

  /// One worker's rows of each global batch, `batch_size * num_clones` of them. See `Flow::share`.
  /// Only those rows are decoded, and of large records in plain files only they are read.
  Flow<Batch> batch_share(const ShareOptions& share) &&;

 private:
  friend class Dataset;
  Samples(Dataset records, std::shared_ptr<const Transform> transform, MapOptions options);

  void add_buckets(const FieldMeasure& measure, std::size_t global_batch);
  void make_samples_early(std::size_t steps);
  bool compile(std::size_t global_batch);
  Flow<Batch> build(std::size_t size, const BatchOptions& options,
                    const std::optional<ShareOptions>& share) &&;

  Dataset records_;
  std::shared_ptr<const Transform> transform_;
  MapOptions options_;
  std::vector<std::shared_ptr<const Operation>> operations_;
  std::function<Flow<Batch>(Flow<Batch>, const Schema&, std::size_t num_clones)> after_batching_;
  std::optional<BucketOptions> buckets_;
  std::size_t num_clones_ = 1;
};

/// The records of the data that `pattern` names. See `open_data`.
Dataset read(const std::string& pattern, const SourceOptions& options = {},
             const OpenOptions& open = {});

/// Draws each record from one of the parts, by their weights. Each has its own epochs and shuffle.
/// One that ends leaves the rest to the others, and the whole ends with the last, or after `length`
/// records. The parts may be of different formats, and may be mixes or concats themselves.
///
/// `Identity::source` numbers the innermost parts from 0. Their classes are joined by name.
///
/// A shuffle after it is refused, since a mix has no epochs of its own. Shuffle each part.
Dataset mix_by_weight(std::vector<WeightedDataset> parts, std::uint64_t length = endless);

/// All the records of the first part, with all its epochs, then those of the second, and so on.
/// Only the last part may be endless. Otherwise it treats its parts as `mix_by_weight` does.
Dataset concat(std::vector<Dataset> parts);

/// Joins the first records of all the parts, then the second ones, and so on, into records that
/// have the fields of all. The field `text` of a part named "source" becomes `source/text`, and a
/// part with an empty name keeps its fields' names. The image and the label are those of the first
/// part that has one.
///
/// As for a zip of flows, the parts must have one order and the same length. Shuffle the zip.
Dataset zip(std::vector<NamedDataset> parts);

/// Records from a source of your own, for Stoker's transforms. `info` says how they are encoded.
Dataset from_records(Flow<Record> records, DataInfo info);

}  // namespace stoker
