#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>

#include "stoker/runtime/state/progress.h"

namespace stoker::detail {

/// Relates a batch stage's outputs to its inputs. It writes nothing into the state, so a run can
/// resume at another batch size.
class BatchPositionLog {
 public:
  /// One output: a batch of the inputs [begin, end), or the failure at end - 1, which goes out
  /// ahead of the batch that begins at `begin`.
  struct Entry {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    bool failed = false;
  };

  /// With `whole_steps`, a batch that is owed is made again from all its inputs, failures too.
  explicit BatchPositionLog(bool whole_steps) : whole_steps_(whole_steps) {}

  void add(const Entry& entry) { entries_.push_back(entry); }
  Progress save(const Progress& output) const;
  std::uint64_t trim(std::uint64_t ordinal);

 private:
  void append_rows(std::size_t index, Progress& input) const;

  bool whole_steps_;
  std::deque<Entry> entries_;  // The first is the first of its batch.
  std::uint64_t first_output_ = 0;
  std::uint64_t first_input_ = 0;
};

}  // namespace stoker::detail
