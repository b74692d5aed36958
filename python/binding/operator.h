#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "stoker/python/binding/calls.h"
#include "stoker/runtime/operator.h"
#include "stoker/runtime/stages/operator_stage.h"

namespace stoker::python {

/// An Operator whose methods are Python's. A whole job crosses at once, as for `Calls`. Python
/// answers each element with its outputs and the operator's state after it, and `process` and
/// `save` then give those out.
class PythonOperator final : public Operator<Value, Value>, public detail::JobPreparer<Value> {
 public:
  PythonOperator(const std::shared_ptr<Channel>& channel, bool can_save, bool spans_epochs);

  detail::Prepared prepare(detail::Slices<Value>& inputs, std::uint64_t key, std::size_t most_bytes,
                           const std::stop_token& stop) override;
  void process(Value value, Emitter<Value>& out, Context& context) override;
  void flush(Emitter<Value>& out) override;

  bool spans_epochs() const override { return spans_epochs_; }
  bool can_save() const override { return can_save_; }
  std::optional<std::string> save() const override { return saved_; }
  void restore(std::string_view saved) override;

 private:
  void emit(Value answer, Emitter<Value>& out);

  std::shared_ptr<Channel> channel_;
  bool can_save_;
  bool spans_epochs_;
  std::optional<std::string> saved_;
  std::stop_token stop_;
};

}  // namespace stoker::python
