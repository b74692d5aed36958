#include "stoker/pipeline/dataset/operation.h"

#include <algorithm>
#include <utility>

#include "stoker/pipeline/core/numbers.h"
#include "stoker/pipeline/core/padding.h"
#include "stoker/pipeline/dataset/sample_memory.h"
#include "stoker/runtime/error.h"

namespace stoker {

Schema Binding::schema() const {
  Schema fields;
  fields.reserve(live_.size());
  for (const std::size_t number : live_) fields.push_back(fields_[number]);
  return fields;
}

std::size_t Binding::read(std::string_view name) const {
  return live_[index_of(schema(), name)];
}

std::size_t Binding::write(Field field) {
  const auto replaced = std::ranges::find_if(
      live_, [&](std::size_t number) { return fields_[number].name == field.name; });
  (replaced == live_.end() ? live_.emplace_back() : *replaced) = fields_.size();
  fields_.push_back(std::move(field));
  return fields_.size() - 1;
}

void Binding::remove(std::string_view name) {
  std::erase(live_, read(name));
}

void Binding::rename(std::string_view name, std::string new_name) {
  const std::size_t number = read(name);
  if (name != new_name && find_field(schema(), new_name) != nullptr)
    throw ConfigError("the samples already have a field named '" + new_name + "'");
  fields_[number].name = std::move(new_name);
}

void Binding::set_pad(std::string_view name, double pad) {
  fields_[read(name)].pad = pad;
}

Sample::Sample(detail::SampleMemory& memory) noexcept : Row(memory), memory_(&memory) {}

std::span<const std::byte> Sample::stored_bytes(std::size_t number) const {
  return memory_->written(number).bytes;
}

std::span<const std::int64_t> Sample::shape(std::size_t number) const {
  return memory_->written(number).shape;
}

void Sample::check_type(std::size_t number, DType dtype) const {
  const DType held = memory_->field(number).dtype;
  if (held != dtype) detail::throw_wrong_dtype(held, dtype);
}

std::shared_ptr<const Operation> make_operation(std::function<StepMaker(Binding&)> bind) {
  class FunctionOperation final : public Operation {
   public:
    explicit FunctionOperation(std::function<StepMaker(Binding&)> function)
        : bind_(std::move(function)) {}
    StepMaker bind(Binding& binding) const override { return bind_(binding); }

   private:
    std::function<StepMaker(Binding&)> bind_;
  };
  if (!bind) throw ConfigError("the operation's function is null");
  return std::make_shared<FunctionOperation>(std::move(bind));
}

std::shared_ptr<const Operation> cast_field(std::string name, DType dtype) {
  return make_operation([name = std::move(name), dtype](Binding& binding) -> StepMaker {
    const std::size_t from = binding.read(name);
    Field field = binding.field(from);
    const DType stored = std::exchange(field.dtype, dtype);
    const std::size_t to = binding.write(std::move(field));
    return [=] {
      return [=](Sample& sample, Context& /*context*/) {
        detail::convert_numbers(stored, sample.stored_bytes(from), dtype,
                                sample.bytes(to, dtype, sample.shape(from)), name);
        return true;
      };
    };
  });
}

std::shared_ptr<const Operation> rename_field(std::string name, std::string new_name) {
  return make_operation([name = std::move(name), new_name = std::move(new_name)](Binding& binding) {
    binding.rename(name, new_name);
    return nullptr;
  });
}

std::shared_ptr<const Operation> remove_field(std::string name) {
  return make_operation([name = std::move(name)](Binding& binding) {
    binding.remove(name);
    return nullptr;
  });
}

std::shared_ptr<const Operation> pad_field(std::string name, double pad) {
  return make_operation([name = std::move(name), pad](Binding& binding) {
    binding.set_pad(name, pad);
    return nullptr;
  });
}

std::shared_ptr<const Operation> keep_if(std::string name, std::function<bool(const Array&)> keep) {
  return make_operation([name = std::move(name), keep = std::move(keep)](Binding& binding) {
    binding.may_drop();
    const std::size_t number = binding.read(name);
    return [keep, number, dtype = binding.field(number).dtype] {
      return [=](Sample& sample, Context& /*context*/) {
        const std::span<const std::int64_t> shape = sample.shape(number);
        return keep(Array(dtype, {shape.begin(), shape.end()},
                          Buffer::copy_of(sample.stored_bytes(number))));
      };
    };
  });
}

}  // namespace stoker
