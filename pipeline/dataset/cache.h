#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

namespace stoker {

struct CacheOptions {
  /// Where the images are kept, for later runs and other workers too. Empty keeps them in memory,
  /// within the pipeline's budget and for its lifetime.
  std::filesystem::path folder;
  /// An image whose shorter side is above this is shrunk to it. 0 takes what the recipe can use:
  /// 256 for ImageNet's at 224, and no cap for a recipe that does not resize.
  int image_size = 0;
  /// Keeps the images in memory for as long as a copy of the Cache lives. A later pipeline that is
  /// given it, with the same Catalog and cap, takes them over. Give it the same memory budget.
  bool outlives_pipeline = false;
};

/// Totals over the pipelines that were given the cache. They include the samples that are
/// prefetched.
struct CacheStatistics {
  /// Samples that came from the cache.
  std::uint64_t hits = 0;
  /// Samples that were decoded.
  std::uint64_t misses = 0;
  /// The misses that it kept. The others did not fit.
  std::uint64_t stored = 0;
  /// The misses whose copy in the folder failed its check.
  std::uint64_t damaged = 0;
  /// What it takes of the budget. For a folder, what was there and what this pipeline has added.
  std::uint64_t bytes = 0;
  /// The cap in force, or 0 for none.
  int image_size = 0;
  /// Why it has stopped storing, as a sentence for the user. Empty while it has not.
  std::string problem;
};

namespace detail {
struct SharedStoreSlot;
class CacheCounters;
class ImageCache;
}  // namespace detail

/// Asks a pipeline to keep its decoded images (`Dataset::cache`), and tells what came of it.
/// Copies share their statistics. Any thread may read them, also once the pipeline is gone.
class Cache {
 public:
  /// Throws ConfigError for a negative size. It touches no file.
  explicit Cache(CacheOptions options = {});

  const CacheOptions& options() const noexcept { return options_; }
  CacheStatistics statistics() const;

 private:
  friend class detail::ImageCache;

  CacheOptions options_;
  std::shared_ptr<detail::CacheCounters> counters_;
  std::shared_ptr<detail::SharedStoreSlot> store_slot_;  // Null unless it outlives its pipeline.
};

}  // namespace stoker
