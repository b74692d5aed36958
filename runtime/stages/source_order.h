#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "stoker/runtime/scheduler/stage.h"
#include "stoker/runtime/source.h"
#include "stoker/runtime/stages/permutation.h"

namespace stoker::detail {

/// The order in which each epoch visits a source's files, or an indexed source's records.
class SourceOrder {
 public:
  SourceOrder() = default;
  /// The source must outlive it. Without a `size`, `set_size` must precede `at`.
  SourceOrder(const Source& source, std::optional<std::uint64_t> size, const Settings& settings);

  /// Before `set_size`, this is the size that a restored state had, or else 0.
  std::uint64_t size() const noexcept { return size_; }
  /// Throws StateMismatch if a restored state had another.
  void set_size(std::uint64_t size);

  /// What stands at `position` in `epoch`.
  std::uint64_t at(std::uint64_t epoch, std::uint64_t position);

  /// Sets the size of one epoch, where epochs differ. The size that a state records is unchanged.
  void resize(std::uint64_t size);

  void save(StateWriter& state) const;
  void restore(StateReader& state);
  /// The epoch that a state was in, if it is for other data. `state` is at its source's section.
  std::optional<std::uint64_t> epoch_of_other(StateReader state) const;

  std::exception_ptr no_records() const;
  std::exception_ptr none_kept(std::uint64_t records) const;

 private:
  /// What a state says of its data.
  struct SavedData {
    std::string fingerprint;
    std::uint64_t size = 0;
    std::vector<std::uint64_t> content;
  };

  static SavedData read_data(StateReader& state);
  bool is_rewritten(const SavedData& saved) const;

  const Source* source_ = nullptr;
  std::string name_;
  std::string fingerprint_;
  std::vector<std::uint64_t> content_;
  bool has_size_ = true;
  std::uint64_t size_ = 0;
  std::uint64_t epoch_size_ = 0;
  std::uint64_t seed_ = 0;
  bool shuffled_ = false;
  std::string shuffle_setting_;
  std::uint64_t epoch_ = 0;
  std::optional<Permutation> permutation_;  // The order of `epoch_`.
};

}  // namespace stoker::detail
