#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "stoker/pipeline/transform.h"
#include "stoker/runtime/error.h"

namespace stoker::detail {

/// The fields of one sample after another, by their numbers in a `Binding`. Those that reach the
/// batch lie in its row, and the others in scratch memory that is used again.
class SampleMemory final : public RowMemory {
 public:
  struct Slot {
    std::span<std::byte> bytes;
    Shape shape;
    bool is_written = false;
    /// Its number in the row, if it reaches the batch.
    std::optional<std::size_t> output;
    std::vector<std::byte> scratch;
  };

  /// `fields` must outlive it.
  SampleMemory(const Schema& fields, std::span<const std::size_t> outputs)
      : fields_(&fields), slots_(fields.size()) {
    for (std::size_t i = 0; i < outputs.size(); ++i) slots_[outputs[i]].output = i;
  }

  /// Starts a sample. With no row, all its fields stay in scratch memory.
  void begin(Row* row) noexcept {
    row_ = row;
    for (Slot& slot : slots_) slot.is_written = false;
  }

  std::span<std::byte> bytes(std::size_t number, DType dtype, GivenShape shape) override {
    const Field& declared = checked(*fields_, number, dtype, shape);
    Slot& slot = slots_[number];
    if (shape != nullptr) slot.shape.assign(shape->begin(), shape->end());
    if (shape == nullptr) slot.shape = declared.shape;
    slot.is_written = true;
    if (row_ != nullptr && slot.output)
      return slot.bytes = row_->bytes(*slot.output, dtype, slot.shape);
    const std::size_t size = element_count(slot.shape) * size_of(dtype);
    if (slot.scratch.size() < size) slot.scratch.resize(size);
    return slot.bytes = std::span(slot.scratch).first(size);
  }

  const Field& field(std::size_t number) const { return fields_->at(number); }

  /// Throws ConfigError for a field that has not been written.
  const Slot& written(std::size_t number) const {
    if (slots_.at(number).is_written) return slots_[number];
    throw ConfigError("the field '" + field(number).name + "' was declared, but not written");
  }

 private:
  const Schema* fields_;
  std::vector<Slot> slots_;
  Row* row_ = nullptr;
};

}  // namespace stoker::detail
