#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/runtime/scheduler/stage.h"
#include "stoker/runtime/state/merge_position_log.h"

namespace stoker::detail {

struct MergeRules {
  /// A mix has one weight for each part. A concat has none.
  std::vector<double> weights;
  /// The sequence ends after this many elements, or with its last part.
  std::uint64_t length = endless;
};

/// Decides which part fills each place of a mix or a concat, and saves the position of the whole.
///
/// A state holds the parts' states as they were before the oldest place that is still owed. A
/// restored run makes the choices from there again, and drops the elements that were delivered.
///
/// `choose`, `end` and `fill` belong to the running job, and `log`, `save` and `trim` to the logs'
/// lock. The rest needs the graph's.
class MergeOrder {
 public:
  MergeOrder(MergeRules rules, std::size_t parts);

  bool mixes() const noexcept { return !rules_.weights.empty(); }
  void connect(std::vector<Upstream*> parts) { parts_ = std::move(parts); }
  void set_seed(std::uint64_t seed) noexcept { seed_ = seed; }
  Upstream& part(std::size_t index) const { return *parts_[index]; }

  /// The part for the next place, or nothing at the end of the sequence.
  std::optional<std::size_t> choose() const;
  /// Notes that the chosen part has no more elements.
  void end(std::size_t part);
  /// Moves on to the next place. Returns false if this one was delivered before the restore.
  bool fill() noexcept;

  /// Wakes the parts that will be needed after the job that has just ended.
  void wake_next_parts();
  /// Notes the parts whose elements a job has used.
  void log(std::span<const std::uint32_t> used) { log_.add(used); }

  /// See the methods of Stage that have these names.
  void save(const Progress& output, StateWriter& state) const;
  void restore(StateReader& state);
  std::optional<std::uint64_t> epoch_of_other(StateReader state) const;
  void restart(std::uint64_t epoch, const StateReader* state);
  void trim(std::uint64_t ordinal);

 private:
  struct Saved {
    std::uint64_t place = 0;
    std::uint64_t last_part = 0;
    std::vector<std::string> parts;
  };

  const char* section() const noexcept;
  const char* setting_name() const noexcept;
  std::string setting() const;
  Saved read(StateReader& state) const;
  std::optional<Saved> read_if_alike(StateReader state) const;
  void begin_at(const Saved& saved);

  MergeRules rules_;
  std::uint64_t seed_ = 0;
  std::vector<Upstream*> parts_;
  std::size_t woken_ = 0;
  Replay replay_;
  MergePositionLog log_;

  // Only the running job changes these members.
  std::vector<std::uint8_t> ended_;
  std::size_t first_part_ = 0;  // All the parts before it have ended.
  std::uint64_t place_ = 0;
  std::uint64_t emitted_ = 0;
};

/// How many of its elements a mix had delivered, by the state of a pipeline that begins with it.
std::uint64_t delivered_by_mix(std::string_view saved);

}  // namespace stoker::detail
