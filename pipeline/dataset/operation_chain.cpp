#include "stoker/pipeline/dataset/operation_chain.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace stoker::detail {
namespace {

// A packed sample is each field's shape, followed by its elements.
class PackedSample {
 public:
  explicit PackedSample(const Record& record) : rest_(record.bytes.span()) {}

  // Moves on to the next field, and returns its elements.
  std::span<const std::byte> next(const Field& field, Shape& shape) {
    shape.resize(field.shape.size());
    std::ranges::copy(take(shape.size() * sizeof(std::int64_t)),
                      std::as_writable_bytes(std::span(shape)).begin());
    return take(element_count(shape) * size_of(field.dtype));
  }

 private:
  std::span<const std::byte> take(std::size_t count) {
    return std::exchange(rest_, rest_.subspan(count)).first(count);
  }

  std::span<const std::byte> rest_;
};

class Unpacker final : public Transform {
 public:
  explicit Unpacker(Schema fields) : fields_(std::move(fields)) {}

  Schema fields(const DataInfo& /*data*/) const override { return fields_; }

  RowWriter writer(const DataInfo& /*data*/) const override {
    return [this, shape = Shape()](const Record& record, Row& row, Context& /*context*/) mutable {
      PackedSample sample(record);
      for (std::size_t i = 0; i < fields_.size(); ++i) {
        const std::span<const std::byte> elements = sample.next(fields_[i], shape);
        std::ranges::copy(elements, row.bytes(i, fields_[i].dtype, shape).begin());
      }
    };
  }

  FieldMeasure measure(const DataInfo& /*data*/, std::size_t field) const override {
    const Shape& declared = fields_[field].shape;
    const auto axis = std::ranges::find(declared, Field::varies) - declared.begin();
    return [fields = fields_, field, axis](const Record& record, const Identity& /*identity*/) {
      PackedSample sample(record);
      Shape shape;
      for (std::size_t i = 0; i <= field; ++i) sample.next(fields[i], shape);
      return shape[axis];
    };
  }

 private:
  Schema fields_;
};

}  // namespace

// One task's writer and steps, with their scratch memory.
class OperationChain::Runner {
 public:
  Runner(const OperationChain& chain, const DataInfo& data)
      : chain_(&chain),
        memory_(chain.binding_.fields_, chain.binding_.live_),
        head_(chain.head_->writer(data)) {
    for (const StepMaker& make : chain.makers_) steps_.push_back(make ? make() : nullptr);
  }

  // False if the sample is dropped.
  bool run(const Record& record, Row* row, Context& context) {
    const std::uint64_t key = Random(context.random()).next();
    memory_.begin(row);
    Sample sample(memory_);
    head_(record, sample, context);
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      Context own(context.identity(), Random{key, chain_->first_step_ + i}.next(),
                  context.stop_token());
      if (!steps_[i] || steps_[i](sample, own)) continue;
      if (chain_->may_drop_[i]) return false;
      throw ConfigError("an operation dropped a sample, but did not call Binding::may_drop");
    }
    for (const std::size_t number : chain_->binding_.live_) memory_.written(number);
    return true;
  }

  std::optional<Buffer> pack(const Record& record, Context& context) {
    if (!run(record, nullptr, context)) return std::nullopt;
    std::size_t size = 0;
    for (const std::size_t number : chain_->binding_.live_) {
      const SampleMemory::Slot& slot = memory_.written(number);
      size += std::span(slot.shape).size_bytes() + slot.bytes.size();
    }
    Buffer packed(size);
    std::byte* out = packed.data();
    for (const std::size_t number : chain_->binding_.live_) {
      const SampleMemory::Slot& slot = memory_.written(number);
      out = std::ranges::copy(std::as_bytes(std::span(slot.shape)), out).out;
      out = std::ranges::copy(slot.bytes, out).out;
    }
    return packed;
  }

 private:
  const OperationChain* chain_;
  SampleMemory memory_;
  RowWriter head_;
  std::vector<Step> steps_;
};

OperationChain::OperationChain(std::shared_ptr<const Transform> head, Operations operations,
                               const DataInfo& data, std::size_t first_step)
    : head_(std::move(head)), first_step_(first_step) {
  for (Field& field : head_->fields(data)) binding_.write(std::move(field));
  head_fields_ = binding_.fields_.size();
  for (const std::shared_ptr<const Operation>& operation : operations) {
    makers_.push_back(operation->bind(binding_));
    may_drop_.push_back(std::exchange(binding_.may_drop_, false));
    if (may_drop_.back()) steps_to_filter_ = makers_.size();
  }
}

RowWriter OperationChain::writer(const DataInfo& data) const {
  return
      [runner = std::make_shared<Runner>(*this, data)](
          const Record& record, Row& row, Context& context) { runner->run(record, &row, context); };
}

FieldMeasure OperationChain::measure(const DataInfo& data, std::size_t field) const {
  const std::size_t number = binding_.live_[field];
  return number < head_fields_ ? head_->measure(data, number) : nullptr;
}

OperationChain::Packer OperationChain::packer(const DataInfo& data) const {
  return std::bind_front(&Runner::pack, std::make_shared<Runner>(*this, data));
}

std::shared_ptr<const Transform> OperationChain::unpacker() const {
  return std::make_shared<Unpacker>(binding_.schema());
}

}  // namespace stoker::detail
