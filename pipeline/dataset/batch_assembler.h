#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <stop_token>
#include <vector>

#include "stoker/pipeline/core/batch.h"
#include "stoker/pipeline/core/batch_builder.h"
#include "stoker/pipeline/core/catalog.h"
#include "stoker/runtime/scheduler/stage.h"

namespace stoker::detail {

class ImageCache;

/// Makes a BatchStage run a Transform straight into pooled batches.
class BatchAssembler {
  // The row writers that no job is using. A job moves one list node, so that nothing can throw.
  struct IdleWriters {
    std::mutex mutex;
    std::list<RowWriter> writers;
  };

 public:
  using Output = Batch;
  using BatchBuilder = detail::BatchBuilder;

  /// One job's loan of a row writer, with its scratch memory.
  class Writer {
   public:
    Writer(BatchAssembler& assembler, const std::stop_token& stop);
    Writer(const Writer&) = delete;
    Writer& operator=(const Writer&) = delete;
    ~Writer();

    static void expect(const Record& record) noexcept {
      const std::size_t size = std::min<std::size_t>(record.bytes.size(), 4096);
      for (std::size_t at = 0; at < size; at += 64) __builtin_prefetch(record.bytes.data() + at);
      if (size > 0) __builtin_prefetch(record.bytes.data() + size - 1);
    }
    void write(BatchBuilder& builder, std::size_t index, const Record& record,
               const Identity& identity);

   private:
    BatchAssembler* assembler_;
    const std::stop_token* stop_;
    std::list<RowWriter> borrowed_;
  };

  /// Throws ConfigError if the transform does not suit the data, or its fields make no sense.
  BatchAssembler(std::shared_ptr<const Catalog> catalog,
                 std::shared_ptr<const Transform> transform);
  /// With a cache as its transform, which it starts and accounts for.
  BatchAssembler(std::shared_ptr<const Catalog> catalog, const std::shared_ptr<ImageCache>& cache);

  void start(const Settings& settings);
  std::size_t expected_bytes(std::size_t rows) const;
  std::size_t held_bytes() const;
  void note_spare(std::size_t bytes, std::size_t batch_bytes);

  BatchBuilder begin(std::size_t rows);
  Writer writer(const std::stop_token& stop) { return {*this, stop}; }
  static void move_row(BatchBuilder& from, std::size_t from_row, BatchBuilder& to,
                       std::size_t to_row);
  static Identity identity(const BatchBuilder& builder, std::size_t row);
  Batch finish(BatchBuilder builder, std::size_t rows);

 private:
  static void collate(const BatchBuilder::Column& column, std::size_t rows, BufferPool& pool,
                      Batch& batch);

  std::shared_ptr<const Catalog> catalog_;
  std::shared_ptr<const Transform> transform_;
  std::shared_ptr<ImageCache> cache_;
  std::shared_ptr<Allocator> allocator_;
  std::vector<Field> fields_;
  std::deque<BufferPool> pools_;  // One for each field.
  std::unique_ptr<IdleWriters> idle_ = std::make_unique<IdleWriters>();
  std::uint64_t key_ = 0;
};

}  // namespace stoker::detail
