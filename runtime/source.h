#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "stoker/runtime/error.h"
#include "stoker/runtime/identity.h"
#include "stoker/runtime/scheduler/chunk.h"

namespace stoker {

/// What every source that can be read again tells its pipeline.
class Source {
 public:
  virtual ~Source() = default;

  /// For messages: a path or a pattern.
  virtual std::string name() const { return "the source"; }

  /// Changes when the data does, but not when it moves. State saved with another is refused.
  virtual std::string fingerprint() const = 0;

  /// Whether a state with the fingerprint `saved` is of this data. It may throw StateMismatch where
  /// it can say more.
  virtual bool is_same_data(std::string_view saved) const { return saved == fingerprint(); }

  /// Hashes of samples of the data's bytes, taken when a pipeline starts. They show a change that
  /// keeps the fingerprint. A state is refused if they differ from its own, as far as both lists
  /// go, so a source that can see only some of its samples may return a shorter list.
  virtual std::vector<std::uint64_t> content_hashes() const { return {}; }

  /// Called once, before any read. Returns the bytes that the source will hold of the budget.
  virtual std::size_t prepare(std::size_t /*memory_budget*/) { return 0; }
};

/// Records that can be fetched in any order. A shuffle permutes them fully, with no window.
template <class T>
class IndexedSource : public Source {
 public:
  using Output = T;

  virtual std::uint64_t size() const = 0;

  /// A source that must make a pass over the data before it knows its `size` divides that into
  /// steps. The running pipeline first calls `build_index` for each, several at once and on threads
  /// that may wait, and then `prepare`. It cancels them through `stop`.
  virtual std::size_t index_steps() const { return 0; }
  virtual void build_index(std::size_t /*step*/, const std::stop_token& /*stop*/) {}

  /// Called from many threads at once. A DataError marks this record as bad. A call that waits
  /// should watch `stop`.
  virtual T get(std::uint64_t index, const std::stop_token& stop) const = 0;

  /// The record's `file` and `record`, which must tell it from all the others.
  virtual Identity identify(std::uint64_t index) const { return {.record = index}; }
};

namespace detail {

/// Large enough to make a system call and a task cheap, and small enough to stay in the cache.
inline constexpr std::size_t usual_block_bytes = std::size_t{256} << 10U;

template <class T>
struct ReadBlock {
  Chunk<T> records;
  std::vector<std::uint64_t> resume_offsets;  // One for each record.
};

}  // namespace detail

/// Takes a reader's records. With each comes the offset at which the next one starts, for
/// `Reader::seek`; a reader that cannot seek leaves it out.
template <class T>
class RecordSink {
 public:
  RecordSink(detail::ReadBlock<T>& block, Identity& next, std::size_t wanted_bytes,
             const std::stop_token& stop) noexcept
      : block_(&block), next_(&next), wanted_bytes_(wanted_bytes), stop_(&stop) {}

  void add(T record, std::uint64_t next_offset = 0) {
    block_->records.add(*next_, std::move(record));
    advance(next_offset);
  }

  /// A bad record after which the file goes on. It takes a record's place in the order.
  void add_bad(const DataError& error, std::uint64_t next_offset = 0) {
    block_->records.add_failure(*next_, std::make_exception_ptr(error));
    advance(next_offset);
  }

  /// Leaves out a record, as sampling does. It keeps its number, and shows that the data is not
  /// empty.
  void pass_over() noexcept { ++next_->record; }

  /// The number of the record that comes next, from 0.
  std::uint64_t record() const noexcept { return next_->record; }
  /// How much one call of `read` should add. It grows to megabytes where reads are seen to wait.
  std::size_t wanted_bytes() const noexcept { return wanted_bytes_; }
  bool full() const noexcept {
    return block_->records.bytes >= wanted_bytes_ ||
           block_->resume_offsets.size() > wanted_bytes_ / 64;
  }
  const std::stop_token& stop_token() const noexcept { return *stop_; }
  /// No part of the interface: what has been added.
  const detail::ReadBlock<T>& added() const noexcept { return *block_; }

 private:
  void advance(std::uint64_t next_offset) {
    block_->resume_offsets.push_back(next_offset);
    ++next_->record;
  }

  detail::ReadBlock<T>* block_;
  Identity* next_;
  std::size_t wanted_bytes_;
  const std::stop_token* stop_;
};

/// One pass over one file. It gets one call at a time, though not always on the same thread.
template <class T>
class Reader {
 public:
  virtual ~Reader() = default;

  /// Adds some records, best until `out.full()`, and returns false at the end of the file. A
  /// DataError ends the file, and takes a record's place after those that were added. Any other
  /// exception ends the run at that place.
  virtual bool read(RecordSink<T>& out) = 0;

  /// Called before any `read` when a pipeline is restored, with an offset that was given to the
  /// sink. After false, the file is read from its start, and the earlier records are dropped.
  virtual bool seek(std::uint64_t /*offset*/) { return false; }

  /// What it holds between calls, for the memory budget.
  virtual std::size_t size_bytes() const { return 0; }
};

/// Files, or anything like them, that are each read from front to back.
template <class T>
class FileSource : public Source {
 public:
  using Output = T;

  virtual std::size_t files() const = 0;

  /// Called from many threads at once, and again for every epoch. What may wait for long belongs in
  /// `Reader::read`, which can be told to stop.
  virtual std::unique_ptr<Reader<T>> open(std::size_t file, std::uint64_t epoch) const = 0;

  /// For a source whose readers give only some of the files in each epoch: within how many epochs
  /// they give all. It takes as many empty ones in a row to show that there is no record.
  virtual std::uint64_t cycle() const { return 1; }

  /// Whether a reader holds much memory, and is quick to open. Few are then opened before their
  /// turn.
  virtual bool has_heavy_readers() const { return false; }

  /// In bytes. Until it has seen some records, a pipeline makes room for one like it in each read.
  virtual std::size_t largest_known_record() const { return 0; }
};

}  // namespace stoker
