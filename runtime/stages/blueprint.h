#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "stoker/runtime/scheduler/stage.h"
#include "stoker/runtime/stages/stream_handle.h"

namespace stoker::detail {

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

  void add(std::unique_ptr<Stage> stage, Role role);
  /// A new number for each stage that draws random numbers.
  std::uint64_t next_salt() noexcept { return salts_++; }

  bool can_save() const noexcept { return settings_.replayable; }
  void give_up_saving() noexcept { settings_.replayable = false; }

  /// Whether a window is needed, which it is not if the source can be permuted instead.
  bool begin_shuffle(const ShuffleOptions& options);
  /// Follows the adding of a ShareStage.
  void begin_share(std::size_t rows) noexcept { shared_rows_ = rows; }
  /// Whether the batches are a share's steps. Precedes the adding of a BatchStage.
  bool begin_batch(std::size_t size);

  std::vector<StreamHandle> start(QueueState& last, std::function<AnyElement()> take,
                                  const FanOutOptions& fan_out, const RunOptions& options);

 private:
  std::vector<std::unique_ptr<Stage>> stages_;
  Settings settings_;
  std::optional<std::uint64_t> seed_;
  std::uint64_t salts_ = 0;
  bool permutable_ = false;        // Nothing but maps follows an indexed source.
  bool source_order_free_ = true;  // No stage so far cares about neighbours.
  std::size_t shared_rows_ = 0;
  bool closes_share_ = false;
  bool share_batched_ = false;
};

void check(const ShareOptions& options);

}  // namespace stoker::detail
