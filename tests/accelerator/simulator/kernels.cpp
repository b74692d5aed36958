#include "tests/accelerator/simulator/kernels.h"

#include <map>
#include <sstream>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <ATen/ops/empty_strided.h>
#include <ATen/record_function.h>

#include "stoker/runtime/random.h"
#include "tests/accelerator/simulator/memory.h"

namespace stoker::simulator {
namespace {

// A kernel runs on whichever thread waits for it, and must not feel that thread's settings.
struct AsOnDevice {
  c10::impl::ExcludeDispatchKeyGuard keys{c10::autograd_dispatch_keyset_with_ADInplaceOrView |
                                          c10::autocast_dispatch_keyset};
  at::DisableRecordFunctionGuard unobserved;
};

using Visitor = std::function<at::Tensor(const at::Tensor&)>;

c10::IValue map_tensors(const c10::IValue& value, const Visitor& visit) {
  if (value.isTensor()) return value.toTensor().defined() ? visit(value.toTensor()) : value;
  if (!value.isTensorList() && !value.isOptionalTensorList()) return value;
  const c10::impl::GenericList mapped(value.toList().elementType());
  for (const c10::IValue& item : value.toListRef()) mapped.push_back(map_tensors(item, visit));
  return mapped;
}

c10::Stack map_tensors(c10::Stack values, const Visitor& visit) {
  for (c10::IValue& value : values) value = map_tensors(value, visit);
  return values;
}

template <class Values>
std::vector<at::Tensor> tensors_in(const Values& values) {
  std::vector<at::Tensor> found;
  map_tensors(values, [&](const at::Tensor& tensor) { return found.emplace_back(tensor); });
  return found;
}

bool is_written(const c10::Argument& argument) {
  return argument.alias_info() != nullptr && argument.alias_info()->isWrite();
}

// As on CUDA, only a single number may come from the host.
at::Device common_device(const c10::OperatorHandle& operation, const c10::Stack& arguments) {
  std::optional<at::Device> device;
  for (const at::Tensor& tensor : tensors_in(arguments)) {
    if (tensor.is_cpu() && tensor.dim() == 0) continue;
    TORCH_CHECK(device.value_or(tensor.device()) == tensor.device(),
                "Expected all tensors to be on the same device, but ", operation.operator_name(),
                " found ", *device, " and ", tensor.device());
    device = tensor.device();
  }
  TORCH_CHECK(device && !device->is_cpu(), operation.operator_name(),
              " has a device's generator, but no tensor there");
  return *device;
}

at::Generator draw_for_kernel(const c10::IValue& given, at::Device device) {
  at::Generator own =
      given.isNone() ? at::globalContext().defaultGenerator(device) : given.toGenerator();
  TORCH_CHECK(own.device().type() == device.type(), "Expected a generator for ", device);
  own.set_offset(own.get_offset() + 1);
  return at::make_generator<at::CPUGeneratorImpl>(
      Random{own.current_seed(), own.get_offset()}.next());
}

at::Tensor zeros_like_it(const at::Tensor& tensor) {
  if (tensor.is_cpu()) return tensor;
  at::Tensor zeros = at::empty_strided(tensor.sizes(), tensor.strides(), tensor.scalar_type());
  if (zeros.numel() > 0) std::memset(zeros.data_ptr(), 0, zeros.storage().nbytes());
  return zeros;
}

// The host needs the results' shapes before the kernel runs. They follow from the shapes of the
// arguments, so one run on zeros tells them for good.
const c10::Stack& result_shapes(const c10::OperatorHandle& operation, const c10::Stack& arguments) {
  static auto* const known = new std::map<std::string, c10::Stack>;
  std::ostringstream key;
  key << operation.operator_name();
  for (const c10::IValue& argument : arguments) {
    const std::vector<at::Tensor> tensors = tensors_in(argument);
    for (const at::Tensor& each : tensors) key << each.sizes() << each.strides() << each.dtype();
    if (tensors.empty() && !argument.isTensor() && !argument.isGenerator()) key << argument;
    key << ';';
  }
  if (!known->contains(key.str())) {
    c10::Stack stack = map_tensors(arguments, zeros_like_it);
    for (c10::IValue& argument : stack) {
      if (argument.isGenerator()) argument = argument.toGenerator().clone();
    }
    operation.callBoxed(stack);
    (*known)[key.str()] = map_tensors(stack, [](const at::Tensor& result) {
      return at::empty_strided(result.sizes(), result.strides(),
                               result.options().device(at::kMeta));
    });
  }
  return known->at(key.str());
}

at::Tensor for_kernel(const at::Tensor& tensor) {
  return tensor.is_cpu() ? tensor : kernels_view(tensor);
}

// The arguments that the operator returns, if it writes into its arguments.
c10::Stack written_results(const c10::FunctionSchema& schema, const c10::Stack& arguments) {
  c10::Stack results;
  for (const c10::Argument& result : schema.returns()) {
    if (result.alias_info() == nullptr) continue;
    TORCH_CHECK(is_written(result), "the simulator lacks the view ", schema.name());
    const auto same = std::ranges::find_if(schema.arguments(), [&](const c10::Argument& argument) {
      return is_written(argument) && *argument.alias_info() == *result.alias_info();
    });
    results.push_back(arguments[same - schema.arguments().begin()]);
  }
  return results;
}

c10::Stack allocate_like(const c10::Stack& shapes, at::Device device) {
  return map_tensors(shapes, [&](const at::Tensor& shape) {
    return at::empty_strided(shape.sizes(), shape.strides(), shape.options().device(device));
  });
}

// An `out` argument may come empty, for the operator to give it its shape.
void size_outputs(const c10::OperatorHandle& operation, const c10::Stack& arguments,
                  const c10::Stack& results) {
  const std::vector<at::Tensor> outputs = tensors_in(results);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].numel() > 0 || !operation.schema().arguments().back().is_out()) continue;
    outputs[i].resize_(tensors_in(result_shapes(operation, arguments))[i].sizes());
  }
}

// CUDA's kernel for the channels last forgets the padding, and its gradient is off by that much.
void imitate_faulty_pool(const c10::Stack& arguments, const at::Tensor& result) {
  const std::vector<std::int64_t> padding = arguments[4].toIntVector();
  if (arguments[1].toTensor().suggest_memory_format() != at::MemoryFormat::ChannelsLast) return;
  result.copy_(result.roll({padding.front(), padding.back()}, {2, 3}).clone());
}

void run_kernel(const c10::OperatorHandle& operation, const c10::Stack& arguments,
                const std::vector<at::Tensor>& outputs) {
  const AsOnDevice settings;
  c10::Stack stack = arguments;
  operation.callBoxed(stack);
  const std::vector<at::Tensor> results = tensors_in(stack);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const bool in_place = results[i].data_ptr() == outputs[i].data_ptr();
    if (!in_place || results[i].strides() != outputs[i].strides())
      outputs[i].copy_(results[i].clone());
  }
  if (operation.operator_name().name == "aten::avg_pool2d_backward")
    imitate_faulty_pool(arguments, outputs.front());
}

void note_arguments(const c10::FunctionSchema& schema, const c10::Stack& arguments, Point point) {
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    for (const at::Tensor& tensor : tensors_in(arguments[i])) {
      note_access(tensor, is_written(schema.arguments()[i]), point);
    }
  }
}

// For an operator whose results' values or shapes the host needs, such as `item` and `nonzero`.
c10::Stack run_at_once(const c10::OperatorHandle& operation, const c10::Stack& arguments,
                       at::Device device) {
  const Event before = record(current_queue(device.index()));
  note_arguments(operation.schema(), arguments, before.point);
  synchronize(before);
  c10::Stack stack = map_tensors(arguments, for_kernel);
  operation.callBoxed(stack);
  if (c10::Stack written = written_results(operation.schema(), arguments); !written.empty())
    return written;
  return map_tensors(stack, [&](const at::Tensor& result) {
    at::Tensor kept = tensors_in(allocate_like({result}, device)).front();
    kernels_view(kept).copy_(result);
    return kept;
  });
}

Point enqueue_copy(const at::Tensor& from, const at::Tensor& to, Queue queue) {
  const auto held = [](const at::Tensor& side) {
    if (!side.is_cpu() || !is_pinned(side.const_data_ptr())) return for_kernel(side);
    return owns_pinned_memory(side) ? side : kernels_view(side);
  };
  // The driver takes pageable memory in before the call returns.
  const bool staged = from.is_cpu() && !is_pinned(from.const_data_ptr());
  const Point point =
      enqueue(queue, [source = staged ? from.clone() : held(from), target = held(to)] {
        const AsOnDevice settings;
        target.copy_(source);
        return true;
      });
  note_access(from, /*writes=*/false, point);
  note_access(to, /*writes=*/true, point);
  return point;
}

}  // namespace

void launch(const c10::OperatorHandle& operation, c10::Stack* stack) {
  const AsOnDevice settings;
  const c10::FunctionSchema& schema = operation.schema();
  c10::Stack arguments = torch::jit::pop(*stack, schema.arguments().size());
  const at::Device device = common_device(operation, arguments);
  const std::scoped_lock lock(machine_mutex());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (schema.arguments()[i].name() == "generator")
      arguments[i] = draw_for_kernel(arguments[i], device);
  }

  c10::Stack results;
  if (operation.hasTag(at::Tag::data_dependent_output) ||
      operation.hasTag(at::Tag::dynamic_output_shape)) {
    results = run_at_once(operation, arguments, device);
  } else {
    results = written_results(schema, arguments);
    if (results.size() == schema.returns().size()) {
      size_outputs(operation, arguments, results);
    } else {
      results = allocate_like(result_shapes(operation, arguments), device);
    }
    const Point point = enqueue(current_queue(device.index()),
                                [operation, inputs = map_tensors(arguments, for_kernel),
                                 outputs = tensors_in(map_tensors(results, for_kernel))] {
                                  run_kernel(operation, inputs, outputs);
                                  return true;
                                });
    note_arguments(schema, arguments, point);
    for (const at::Tensor& result : tensors_in(results))
      note_access(result, /*writes=*/true, point);
  }
  stack->insert(stack->end(), results.begin(), results.end());
}

at::Tensor copy(const at::Tensor& from, const at::Tensor& to, bool non_blocking) {
  const AsOnDevice settings;
  if (to.numel() == 0) return to;
  const std::scoped_lock lock(machine_mutex());
  const Queue queue = current_queue((from.is_cpu() ? to : from).device().index());
  if (from.device() == to.device()) {
    enqueue_copy(from, to, queue);
  } else if (!from.is_cpu() && !to.is_cpu()) {
    // libtorch makes each device's current stream wait for the other's, before and after.
    const Queue receiver = current_queue(to.device().index());
    counts().bytes_between_devices += to.nbytes();
    block(queue, record(receiver));
    enqueue_copy(from, to, queue);
    block(receiver, record(queue));
  } else {
    const bool pinned = is_pinned((from.is_cpu() ? from : to).const_data_ptr());
    (to.is_cpu() ? counts().bytes_to_host : counts().bytes_to_device) += to.nbytes();
    if (!pinned) counts().pageable_bytes += to.nbytes();
    enqueue_copy(from, to, queue);
    if (!non_blocking || (to.is_cpu() && !pinned)) synchronize(record(queue));
  }
  return to;
}

}  // namespace stoker::simulator
