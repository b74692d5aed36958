#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "stoker/pipeline/dataset/operation.h"
#include "stoker/pipeline/dataset/sample_memory.h"

namespace stoker::detail {

using Operations = std::span<const std::shared_ptr<const Operation>>;

/// A transform and the operations after it, bound to one data set and compiled to one transform.
///
/// A chain can be cut in two, where a stage has to see samples before they are batched. The first
/// part then packs each sample into a record, and the second begins by unpacking it. The samples
/// are the same wherever it is cut.
class OperationChain final : public Transform {
 public:
  /// Packs one sample after another. It gives nothing for one that is dropped.
  using Packer = std::function<std::optional<Buffer>(const Record&, Context&)>;

  /// `first_step` is the place of the first operation in the whole chain, for its random numbers.
  OperationChain(std::shared_ptr<const Transform> head, Operations operations, const DataInfo& data,
                 std::size_t first_step = 0);

  Schema fields(const DataInfo& /*data*/) const override { return binding_.schema(); }
  RowWriter writer(const DataInfo& data) const override;
  /// Null unless the head writes that field and can measure it.
  FieldMeasure measure(const DataInfo& data, std::size_t field) const override;

  /// How many operations it takes to know whether a sample is dropped.
  std::size_t steps_to_filter() const noexcept { return steps_to_filter_; }

  /// The chain and the data must outlive it.
  Packer packer(const DataInfo& data) const;
  /// Writes what `packer` has packed into rows, and can measure any field.
  std::shared_ptr<const Transform> unpacker() const;

 private:
  class Runner;

  std::shared_ptr<const Transform> head_;
  std::size_t head_fields_ = 0;
  Binding binding_;
  std::vector<StepMaker> makers_;
  std::vector<bool> may_drop_;
  std::size_t first_step_;
  std::size_t steps_to_filter_ = 0;
};

}  // namespace stoker::detail
