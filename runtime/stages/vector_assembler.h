#pragma once

#include <cstddef>
#include <optional>
#include <stop_token>
#include <utility>
#include <vector>

#include "stoker/runtime/scheduler/stage.h"

namespace stoker::detail {

/// Makes a BatchStage collect its elements in vectors. Jobs call it without the graph's lock, and
/// several at once write different rows of one builder.
template <class T>
class VectorAssembler {
 public:
  using Output = std::vector<T>;
  using BatchBuilder = std::vector<std::optional<Element<T>>>;

  /// One job's means of writing rows.
  struct Writer {
    /// Told of a value a few rows before it is written.
    static void expect(const T& /*value*/) {}
    static void write(BatchBuilder& builder, std::size_t row, T&& value, const Identity& identity) {
      builder[row].emplace(identity, std::move(value));
    }
  };

  static void start(const Settings& /*settings*/) {}
  /// 0 if only a finished batch can tell.
  static std::size_t expected_bytes(std::size_t /*rows*/) { return 0; }
  /// As a Stage's, for an assembler that keeps things between batches.
  static std::size_t held_bytes() { return 0; }
  static void note_spare(const Spare& /*spare*/, std::size_t /*batch_bytes*/) {}
  /// How many writers there is memory for.
  static std::size_t most_jobs() { return SIZE_MAX; }

  static BatchBuilder begin(std::size_t rows) { return BatchBuilder(rows); }
  static Writer writer(const std::stop_token& /*stop*/) { return {}; }
  static void move_row(BatchBuilder& from, std::size_t from_row, BatchBuilder& to,
                       std::size_t to_row) {
    to[to_row].emplace(std::move(*from[from_row]));
  }
  static Identity identity(const BatchBuilder& builder, std::size_t row) {
    return builder[row]->identity;
  }

  /// The first `rows` rows have been written.
  static Output finish(BatchBuilder builder, std::size_t rows) {
    Output values;
    values.reserve(rows);
    for (std::size_t row = 0; row < rows; ++row)
      values.push_back(std::move(*builder[row]->value()));
    return values;
  }
};

}  // namespace stoker::detail
