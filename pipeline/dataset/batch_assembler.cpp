#include "stoker/pipeline/dataset/batch_assembler.h"

#include <algorithm>
#include <new>
#include <utility>

#include "stoker/pipeline/core/catalog_access.h"
#include "stoker/pipeline/core/located.h"
#include "stoker/pipeline/dataset/caching_transform.h"
#include "stoker/pipeline/dataset/collator.h"
#include "stoker/pipeline/dataset/writer_pool.h"

namespace stoker::detail {
namespace {

class BatchRow final : public RowMemory {
 public:
  BatchRow(const Schema& fields, BatchBuilder& builder, std::size_t index) noexcept
      : fields_(fields), builder_(&builder), index_(index) {}

  std::span<std::byte> bytes(std::size_t number, DType dtype, GivenShape shape) override {
    if (number >= fields_.size() || !is_as_declared(number, dtype, shape))
      return checked_bytes(number, dtype, shape);
    return fixed_bytes(builder_->columns[number]);
  }

 private:
  // The usual case, which is kept apart since it is on the path of the smallest records.
  bool is_as_declared(std::size_t number, DType dtype, GivenShape shape) const noexcept {
    const Field& field = fields_[number];
    const auto same = [](std::int64_t a, std::int64_t b) { return a == b; };  // Avoids memcmp.
    return field.dtype == dtype && builder_->columns[number].ragged.empty() &&
           (shape == nullptr || std::ranges::equal(field.shape, *shape, same));
  }

  std::span<std::byte> fixed_bytes(const BatchBuilder::Column& column) const noexcept {
    return column.rows.span().subspan(index_ * column.row_bytes, column.row_bytes);
  }

  [[gnu::noinline]] std::span<std::byte> checked_bytes(std::size_t number, DType dtype,
                                                       GivenShape shape) {
    checked(fields_, number, dtype, shape);
    BatchBuilder::Column& column = builder_->columns[number];
    if (column.ragged.empty()) return fixed_bytes(column);
    BatchBuilder::RaggedRow& row = column.ragged[index_];
    row.shape.assign(shape->begin(), shape->end());
    row.bytes = Buffer(element_count(*shape) * size_of(dtype));
    return row.bytes.span();
  }

  std::span<const Field> fields_;
  BatchBuilder* builder_;
  std::size_t index_;
};

// Tells a BatchStage what a batch is. VectorAssembler shows the interface.
class BatchAssembler {
 public:
  using Output = Batch;
  using BatchBuilder = detail::BatchBuilder;

  // One job's loan of a row writer, with its scratch memory.
  class Writer {
   public:
    Writer(BatchAssembler& owner, const std::stop_token& stop)
        : owner_(&owner), stop_(&stop), writer_(*owner.writers_, stop) {}

    static void expect(const Record& record) noexcept {
      const std::size_t size = std::min<std::size_t>(record.bytes.size(), 4096);
      for (std::size_t at = 0; at < size; at += 64) __builtin_prefetch(record.bytes.data() + at);
      if (size > 0) __builtin_prefetch(record.bytes.data() + size - 1);
    }

    void write(BatchBuilder& builder, std::size_t index, const Record& record,
               const Identity& identity) {
      new (builder.origins() + index) RowOrigin{identity, record.offset};
      BatchRow memory(owner_->collator_->fields(), builder, index);
      Row row(memory);
      at_record(*owner_->decoding_.catalog, identity, record.offset, [&] {
        writer_.write([&](const RowWriter& writer) {
          Context context(identity, owner_->key_, *stop_);
          writer(record, row, context);
        });
      });
    }

   private:
    BatchAssembler* owner_;
    const std::stop_token* stop_;
    WriterPool<RowWriter>::Loan writer_;
  };

  BatchAssembler(BatchDecoding decoding, std::shared_ptr<Collator> collator)
      : decoding_(std::move(decoding)), collator_(std::move(collator)) {}

  void start(const Settings& settings) {
    if (decoding_.cache) decoding_.cache->start();
    allocator_ = settings.allocator;
    key_ = transform_key(settings);
    const Catalog& data = *decoding_.catalog;
    writers_ = std::make_unique<WriterPool<RowWriter>>(
        [&data, &transform = *decoding_.transform] { return transform.writer(data.info()); },
        settings.memory_budget,
        decoding_.cache || decoding_.is_made_early ? nullptr
                                                   : CatalogAccess::notes(data, settings.repeats));
    collator_->start({.max_idle_bytes = settings.memory_budget / 16, .allocator = allocator_});
  }

  std::size_t expected_bytes(std::size_t rows) const {
    if (collator_->has_ragged_fields()) return 0;
    std::size_t each = sizeof(RowOrigin);
    for (const Field& field : collator_->fields())
      each += element_count(field.shape) * size_of(field.dtype);
    return element_count(Shape{static_cast<std::int64_t>(rows), static_cast<std::int64_t>(each)});
  }

  std::size_t held_bytes() const {
    return writers_->held_bytes() + (decoding_.cache ? decoding_.cache->held_bytes() : 0) +
           (allocator_ ? allocator_->overhead() : 0);
  }

  void note_spare(const Spare& spare, std::size_t batch_bytes) const {
    writers_->note_spare(spare);
    if (decoding_.cache) decoding_.cache->leave_room(spare.for_queues, batch_bytes);
  }
  std::size_t most_jobs() const { return writers_->most_jobs(); }

  BatchBuilder begin(std::size_t rows) const { return collator_->begin(rows); }
  Writer writer(const std::stop_token& stop) { return {*this, stop}; }

  static void move_row(BatchBuilder& from, std::size_t from_row, BatchBuilder& to,
                       std::size_t to_row) {
    new (to.origins() + to_row) RowOrigin(from.origins()[from_row]);
    for (std::size_t i = 0; i < from.columns.size(); ++i) {
      BatchBuilder::Column& source = from.columns[i];
      if (source.ragged.empty()) {
        std::copy_n(source.rows.data() + from_row * source.row_bytes, source.row_bytes,
                    to.columns[i].rows.data() + to_row * source.row_bytes);
      } else {
        to.columns[i].ragged[to_row] = std::move(source.ragged[from_row]);
      }
    }
  }

  static Identity identity(const BatchBuilder& builder, std::size_t row) {
    return builder.origins()[row].identity;
  }

  Batch finish(BatchBuilder builder, std::size_t rows) const {
    return collator_->finish(std::move(builder), rows);
  }

 private:
  BatchDecoding decoding_;
  std::shared_ptr<Collator> collator_;
  std::shared_ptr<Allocator> allocator_;
  std::unique_ptr<WriterPool<RowWriter>> writers_;
  std::uint64_t key_ = 0;
};

struct UnpaddedBatch {
  std::size_t size_bytes() const {
    std::size_t total = builder.origin_bytes.size();
    for (const BatchBuilder::Column& column : builder.columns) {
      total += column.rows.size();
      for (const BatchBuilder::RaggedRow& row : column.ragged)
        total += sizeof(row) + row.bytes.size();
    }
    return total;
  }

  BatchBuilder builder;
  std::size_t rows = 0;
};

// A batch stage finishes one batch at a time, so this leaves the copying to a parallel stage.
struct UnpaddedAssembler : BatchAssembler {
  using BatchAssembler::BatchAssembler;
  using Output = UnpaddedBatch;

  static Output finish(BatchBuilder builder, std::size_t rows) {
    return {std::move(builder), rows};
  }
};

}  // namespace

Flow<Batch> decode_into_batches(Flow<Record> records, BatchDecoding decoding, std::size_t size,
                                const BatchOptions& options, const MapOptions& work) {
  const auto collator = std::make_shared<Collator>(
      decoding.catalog, decoding.transform->fields(decoding.catalog->info()));
  if (!collator->has_ragged_fields()) {
    return flow_of(chain_of(std::move(records))
                       .batch(BatchAssembler(std::move(decoding), collator), size, options, work));
  }
  const auto pad = [collator](UnpaddedBatch batch) {
    return collator->finish(std::move(batch.builder), batch.rows);
  };
  return flow_of(chain_of(std::move(records))
                     .batch(UnpaddedAssembler(std::move(decoding), collator), size, options, work)
                     .map(pad, {.concurrency = work.concurrency, .name = "pad"}));
}

std::uint64_t transform_key(const Settings& settings) {
  return Random{settings.seed, static_cast<std::uint64_t>(Purpose::transform)}.next();
}

}  // namespace stoker::detail
