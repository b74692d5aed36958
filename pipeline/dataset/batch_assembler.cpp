#include "stoker/pipeline/dataset/batch_assembler.h"

#include <algorithm>
#include <new>
#include <utility>

#include "stoker/pipeline/core/located.h"
#include "stoker/pipeline/core/padding.h"
#include "stoker/pipeline/image/cache/image_cache.h"
#include "stoker/runtime/context.h"
#include "stoker/runtime/machine.h"
#include "stoker/runtime/messages/units.h"

namespace stoker::detail {
namespace {

bool varies(const Field& field) {
  return std::ranges::find(field.shape, Field::varies) != field.shape.end();
}

Shape with_rows(std::size_t rows, Shape shape) {
  shape.insert(shape.begin(), static_cast<std::int64_t>(rows));
  return shape;
}

std::size_t bytes_of(DType dtype, const Shape& shape) {
  return element_count(shape) * size_of(dtype);
}

RowOrigin* origins_of(const BatchBuilder& builder) {
  return reinterpret_cast<RowOrigin*>(builder.origins.data());
}

// One very wide and one very tall sample make every row huge.
void check_padding(const Field& field, const Shape& largest, std::size_t rows,
                   std::size_t row_bytes) {
  constexpr std::size_t harmless = std::size_t{1} << 30U;
  if (rows == 0 || row_bytes <= harmless / rows || row_bytes <= available_memory() / rows) return;
  throw Error("padding each '" + field.name + "' of a batch to " + stoker::to_string(largest) +
              " takes " + format_bytes(row_bytes) +
              " a row, which is more than there is memory for. Resize the samples, or lower the "
              "batch size.");
}

}  // namespace

BatchAssembler::Writer::Writer(BatchAssembler& assembler, const std::stop_token& stop)
    : assembler_(&assembler), stop_(&stop) {
  IdleWriters& idle = *assembler.idle_;
  if (const std::scoped_lock lock(idle.mutex); !idle.writers.empty()) {
    borrowed_.splice(borrowed_.begin(), idle.writers, idle.writers.begin());
    return;
  }
  borrowed_.push_back(assembler.transform_->writer(assembler.catalog_->info()));
}

// To the front, so that a thread tends to get back the writer whose memory is in its cache.
BatchAssembler::Writer::~Writer() {
  IdleWriters& idle = *assembler_->idle_;
  const std::scoped_lock lock(idle.mutex);
  idle.writers.splice(idle.writers.begin(), borrowed_);
}

void BatchAssembler::Writer::write(BatchBuilder& builder, std::size_t index, const Record& record,
                                   const Identity& identity) {
  new (origins_of(builder) + index) RowOrigin{identity, record.offset};
  Context context(identity, assembler_->key_, *stop_);
  Row row(builder, index);
  at_record(*assembler_->catalog_, identity, record.offset,
            [&] { borrowed_.front()(record, row, context); });
}

BatchAssembler::BatchAssembler(std::shared_ptr<const Catalog> catalog,
                               std::shared_ptr<const Transform> transform)
    : catalog_(std::move(catalog)),
      transform_(std::move(transform)),
      fields_(transform_->fields(catalog_->info())) {
  for (const Field& field : fields_) {
    if (std::ranges::count(fields_, field.name, &Field::name) > 1) {
      throw ConfigError("the transform has two fields named '" + field.name + "'");
    }
    if (varies(field) && std::ranges::count(fields_, field.name + "_shape", &Field::name) > 0) {
      throw ConfigError("the field '" + field.name + "' varies, so the name '" + field.name +
                        "_shape' is taken");
    }
  }
}

BatchAssembler::BatchAssembler(std::shared_ptr<const Catalog> catalog,
                               const std::shared_ptr<ImageCache>& cache)
    : BatchAssembler(std::move(catalog), std::shared_ptr<const Transform>(cache)) {
  cache_ = cache;
}

void BatchAssembler::start(const Settings& settings) {
  if (cache_) cache_->start();
  allocator_ = settings.allocator;
  key_ = Random{settings.seed, static_cast<std::uint64_t>(Purpose::transform)}.next();
  for (std::size_t i = 0; i < fields_.size(); ++i) {
    pools_.emplace_back(PoolOptions{.max_idle_bytes = settings.memory_budget / 16,
                                    .allocator = settings.allocator});
  }
}

std::size_t BatchAssembler::expected_bytes(std::size_t rows) const {
  std::size_t total = rows * sizeof(RowOrigin);
  for (const Field& field : fields_) {
    if (varies(field)) return 0;
    total += bytes_of(field.dtype, with_rows(rows, field.shape));
  }
  return total;
}

std::size_t BatchAssembler::held_bytes() const {
  return (cache_ ? cache_->held_bytes() : 0) + (allocator_ ? allocator_->overhead() : 0);
}

void BatchAssembler::note_spare(std::size_t bytes, std::size_t batch_bytes) {
  if (cache_) cache_->leave_room(bytes, batch_bytes);
}

BatchBuilder BatchAssembler::begin(std::size_t rows) {
  BatchBuilder builder{.columns = std::vector<BatchBuilder::Column>(fields_.size()),
                       .origins = Buffer(rows * sizeof(RowOrigin))};
  for (std::size_t i = 0; i < fields_.size(); ++i) {
    BatchBuilder::Column& column = builder.columns[i];
    column.field = &fields_[i];
    if (varies(fields_[i])) {
      column.samples.resize(rows);
    } else {
      column.row_bytes = bytes_of(fields_[i].dtype, fields_[i].shape);
      column.rows = pools_[i].acquire(rows * column.row_bytes);
    }
  }
  return builder;
}

void BatchAssembler::move_row(BatchBuilder& from, std::size_t from_row, BatchBuilder& to,
                              std::size_t to_row) {
  new (origins_of(to) + to_row) RowOrigin(origins_of(from)[from_row]);
  for (std::size_t i = 0; i < from.columns.size(); ++i) {
    BatchBuilder::Column& source = from.columns[i];
    if (source.samples.empty()) {
      std::copy_n(source.rows.data() + from_row * source.row_bytes, source.row_bytes,
                  to.columns[i].rows.data() + to_row * source.row_bytes);
    } else {
      to.columns[i].samples[to_row] = std::move(source.samples[from_row]);
    }
  }
}

Identity BatchAssembler::identity(const BatchBuilder& builder, std::size_t row) {
  return origins_of(builder)[row].identity;
}

Batch BatchAssembler::finish(BatchBuilder builder, std::size_t rows) {
  Batch batch;
  batch.size_ = rows;
  batch.catalog_ = catalog_;
  batch.origins_ = std::move(builder.origins).slice(0, rows * sizeof(RowOrigin));
  batch.fields_.reserve(fields_.size());
  for (std::size_t i = 0; i < fields_.size(); ++i) {
    BatchBuilder::Column& column = builder.columns[i];
    if (!column.samples.empty()) {
      collate(column, rows, pools_[i], batch);
      continue;
    }
    batch.fields_.push_back(
        {fields_[i].name, Array(fields_[i].dtype, with_rows(rows, fields_[i].shape),
                                std::move(column.rows).slice(0, rows * column.row_bytes))});
  }
  return batch;
}

void BatchAssembler::collate(const BatchBuilder::Column& column, std::size_t rows, BufferPool& pool,
                             Batch& batch) {
  const Field& field = *column.field;
  const std::size_t axes = field.shape.size();
  const Array shapes(DType::int64, with_rows(rows, {std::ssize(field.shape)}),
                     pool.acquire(rows * axes * sizeof(std::int64_t)));
  Shape largest = field.shape;
  std::ranges::replace(largest, Field::varies, 0);
  for (std::size_t row = 0; row < rows; ++row) {
    const Shape& shape = column.samples[row].shape;
    if (shape.empty())
      throw ConfigError("the transform did not write its field '" + field.name + "'");
    for (std::size_t axis = 0; axis < axes; ++axis) {
      largest[axis] = std::max(largest[axis], shape[axis]);
      shapes.as<std::int64_t>()[row * axes + axis] = shape[axis];
    }
  }

  const std::size_t row_bytes = bytes_of(field.dtype, largest);
  check_padding(field, largest, rows, row_bytes);
  const Buffer padded = pool.acquire(rows * row_bytes);
  for (std::size_t row = 0; row < rows; ++row) {
    copy_padded(column.samples[row].bytes.span(), column.samples[row].shape,
                padded.span().subspan(row * row_bytes, row_bytes), largest);
  }
  batch.fields_.push_back({field.name, Array(field.dtype, with_rows(rows, largest), padded)});
  batch.fields_.push_back({field.name + "_shape", shapes});
}

}  // namespace stoker::detail
