#pragma once

#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

#include "tests/pipeline/layout/trees.h"

namespace stoker::testing {

using Numbers = std::vector<std::int64_t>;

inline Numbers count_to(std::int64_t end) {
  Numbers numbers(end);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

inline Strings with(Strings flags, const Strings& more) {
  flags.insert(flags.end(), more.begin(), more.end());
  return flags;
}

/// One field of int64, from the next `most` batches.
inline Numbers column_of(Stream<Batch>& batches, const std::string& field,
                         std::size_t most = SIZE_MAX) {
  Numbers all;
  for (const Batch& batch : drain(batches, most)) {
    const Numbers own = values_of<std::int64_t>(batch[field]);
    all.insert(all.end(), own.begin(), own.end());
  }
  return all;
}

inline Numbers column_of(const Strings& flags, const std::string& field,
                         const std::string& state = "") {
  Stream<Batch> batches = start_flags(flags, state);
  return column_of(batches, field);
}

/// What `workers` give together, a batch of each in turn, for global batches of `rows`.
inline Numbers column_of_workers(const Strings& flags, const std::string& field,
                                 std::size_t workers, std::size_t rows,
                                 const std::string& state = "") {
  std::vector<Stream<Batch>> all;
  all.reserve(workers);
  for (std::size_t task = 0; task < workers; ++task) {
    all.push_back(start_flags(with(flags, {"--worker_replicas=" + std::to_string(workers),
                                           "--task=" + std::to_string(task),
                                           "--batch_size=" + std::to_string(rows / workers)}),
                              state));
  }
  Numbers joined;
  for (std::size_t before = SIZE_MAX; joined.size() != before;) {
    before = joined.size();
    for (Stream<Batch>& one : all)
      std::ranges::copy(column_of(one, field, 1), std::back_inserter(joined));
  }
  return joined;
}

/// Stops after each of several batches, and goes on from there with one worker and with several.
inline void expect_resumes(const Strings& flags, const std::string& field) {
  constexpr std::size_t rows = 6;
  const Strings alone = with(flags, {"--batch_size=6"});
  const Numbers whole = column_of(alone, field);
  for (const std::size_t batches : {0, 1, 7, 18}) {
    Stream<Batch> first = start_flags(alone);
    Numbers before = column_of(first, field, batches);
    // A state that was restored and saved again is as good.
    Stream<Batch> second = start_flags(alone, first.save());
    std::ranges::copy(column_of(second, field, 1), std::back_inserter(before));
    std::ranges::copy(column_of_workers(flags, field, 1 + batches % 3, rows, second.save()),
                      std::back_inserter(before));
    EXPECT_EQ(before, whole) << "after " << batches << " batches";
  }
}

class TableTest : public TreeTest {
 protected:
  /// Returns the file's path.
  std::string saved(const std::string& bytes, const std::string& name = "table.csv") const {
    write_file(dir / name, bytes);
    return dir / name;
  }
};

template <class Failure = DataError>
std::string failure_of(const Strings& flags) {
  return message_of<Failure>([&] {
    Stream<Batch> batches = start_flags(with({"--nois_training"}, flags));
    drain(batches);
  });
}

}  // namespace stoker::testing
