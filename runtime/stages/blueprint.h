#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "stoker/runtime/scheduler/branch_plan.h"
#include "stoker/runtime/scheduler/stage.h"
#include "stoker/runtime/stages/stream_handle.h"

namespace stoker::detail {

/// How one part lies in a mix, a concat or a zip.
struct PartLayout {
  /// Turns the identity that an element has in the part into the one that it has in the whole.
  void relabel(Identity& identity) const noexcept {
    identity.source = first_source + (sources > 1 ? identity.source : 0);
    identity.file += first_file;
  }

  std::uint32_t first_source = 0;
  std::uint32_t sources = 1;
  std::uint32_t first_file = 0;
  /// Its part of the junction's read-ahead, from 0 to 1.
  double fraction = 1;
};

/// A graph that is being built: a Flow without its type. It refuses the chains that could not keep
/// the guarantees.
class Blueprint {
 public:
  /// What a stage does to the sequence.
  enum class Role : std::uint8_t {
    source,
    one_to_one,
    one_to_many,  ///< Treats each element on its own, but can change their number.
    regrouping,   ///< Depends on which elements are neighbours.
  };

  Blueprint() = default;
  static Blueprint for_source(const SourceOptions& options, bool indexed);
  static Blueprint for_live_source();
  /// The junction must be the first stage that is added to one of these three.
  static Blueprint for_mix(std::vector<Blueprint> parts, std::span<const double> weights,
                           std::uint64_t length);
  static Blueprint for_concat(std::vector<Blueprint> parts);
  static Blueprint for_zip(std::vector<Blueprint> parts);
  const std::vector<PartLayout>& layouts() const noexcept { return layouts_; }

  /// Says how many values of `Identity::source` and of `Identity::file` a mix or a concat must set
  /// aside for this part. By default it counts the sources itself, and leaves the files as they
  /// are.
  void set_extent(std::uint32_t sources, std::uint32_t files) noexcept {
    sources_ = sources;
    files_ = files;
  }
  /// Says how many elements each epoch of an indexed source has.
  void set_size(std::uint64_t size) noexcept { size_ = size; }
  /// Notes that the order depends on the seed or on a setting, so that a zip refuses this part.
  /// `why` completes "part 1 ...", and says what to do.
  void lose_order(std::string why) { why_unordered_ = std::move(why); }

  void add(std::unique_ptr<Stage> stage, Role role);
  /// Gives the last stage its `count`.
  void count_with(std::function<Counts()> count) { stages_.back()->count = std::move(count); }
  /// A new number for each stage that draws random numbers.
  std::uint64_t next_salt() noexcept { return salts_++; }

  /// Whether elements of different epochs alternate, as they do after a mix.
  bool has_mixed_epochs() const noexcept { return has_mixed_epochs_; }

  bool can_save() const noexcept { return settings_.replayable; }
  void give_up_saving() noexcept { settings_.replayable = false; }

  /// Whether a window is needed, which it is not if the source can be permuted instead.
  bool begin_shuffle(const ShuffleOptions& options);
  /// It must be called after a ShareStage has been added.
  void begin_share(const ShareOptions& share) noexcept {
    shared_rows_ = share.batch_size * share.num_clones;
    settings_.workers = share.worker_replicas;
  }
  /// It must be called before a BatchStage is added. Returns whether the batches are a share's
  /// steps.
  bool begin_batch(std::size_t size);

  std::vector<StreamHandle> start(QueueState& last, std::function<AnyElement()> take,
                                  const FanOutOptions& fan_out, const RunOptions& options);

 private:
  /// What a shuffle after a junction does to the order of the parts' sources.
  enum class PartShuffle : std::uint8_t { none, each_its_own_way, all_alike };

  static Blueprint of_parts(std::vector<Blueprint> parts, const std::string& verb);
  BranchPlan plan(double fraction) &&;

  std::vector<std::unique_ptr<Stage>> stages_;
  Settings settings_;
  std::optional<std::uint64_t> seed_;
  std::uint64_t salts_ = 0;
  bool permutable_ = false;        // Nothing but maps follows an indexed source.
  bool source_order_free_ = true;  // No stage so far cares about neighbours.
  std::size_t shared_rows_ = 0;
  bool closes_share_ = false;
  bool share_batched_ = false;

  std::vector<Blueprint> parts_;
  std::vector<PartLayout> layouts_;
  PartShuffle shuffles_parts_ = PartShuffle::none;
  bool has_mixed_epochs_ = false;
  std::uint32_t sources_ = 1;
  std::uint32_t files_ = 0;
  std::optional<std::uint64_t> size_;
  std::string why_unordered_;
};

void check(const ShareOptions& options);
void check_weights(std::span<const double> weights);

}  // namespace stoker::detail
