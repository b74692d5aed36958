#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <stop_token>
#include <vector>

#include "stoker/runtime/error.h"
#include "stoker/runtime/state/state.h"

namespace stoker::detail {

/// The files of an epoch. There is at least one.
struct FileList {
  /// Their numbers, for `FileSource::open` and `Identity::file`.
  std::vector<std::uint32_t> files;
  /// What each is known by in a saved state, and so in another process.
  std::vector<std::uint64_t> keys;
};

/// A second base for a FileSource whose files come and go. It gets one call at a time.
class ChangingFiles {
 public:
  virtual ~ChangingFiles() = default;

  /// The files for one more epoch: the same pointer as before if they are the same.
  virtual std::shared_ptr<const FileList> look(const std::stop_token& stop) = 0;
  /// The list that had these keys. Throws FilesGone.
  virtual std::shared_ptr<const FileList> find(std::span<const std::uint64_t> keys) = 0;
};

class FilesGone : public StateMismatch {
 public:
  using StateMismatch::StateMismatch;
};

/// Which files each epoch has had, from the oldest that a saved state may need.
///
/// The reads add and look at lists while a consumer trims and saves, so those have a lock.
class EpochLists {
 public:
  /// The first record of `epoch` is at `place`, in the sequence over all epochs.
  struct Start {
    std::uint64_t place = 0;
    std::uint64_t epoch = 0;
  };

  explicit EpochLists(ChangingFiles& source) : source_(&source) {}
  ChangingFiles& source() const noexcept { return *source_; }

  /// Drops all lists, and goes on from there.
  void begin_at(const Start& start);
  bool has(std::uint64_t epoch) const noexcept { return epoch < end_; }
  const FileList& of(std::uint64_t epoch) const;
  /// Gives a list to the first epoch that has none.
  void add(std::shared_ptr<const FileList> list);

  void add(const Start& start);
  /// The start of the epoch that `place` is in.
  Start start_before(std::uint64_t place) const;
  void trim(std::uint64_t place);

  /// Writes the lists from `first_epoch` to that of the record before `end_place`. Later ones were
  /// only read ahead, so a restored run looks again.
  void save(std::uint64_t first_epoch, std::uint64_t end_place, StateWriter& state) const;
  /// It must be called after `begin_at`.
  void restore(StateReader& state);

 private:
  struct Change {
    std::uint64_t epoch = 0;
    std::shared_ptr<const FileList> list;
  };

  ChangingFiles* source_;
  mutable std::mutex mutex_;
  std::deque<Change> changes_;
  std::deque<Start> starts_{Start()};
  std::uint64_t end_ = 0;
  std::uint64_t restored_end_ = 0;
};

}  // namespace stoker::detail
