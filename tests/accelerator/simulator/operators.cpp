// The operators that are more than a kernel, and autocast's rules.

#include <algorithm>
#include <span>

#include <ATen/EmptyTensor.h>
#include <ATen/autocast_mode.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/unfold_native.h>
#include <ATen/ops/view_native.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include "tests/accelerator/simulator/kernels.h"
#include "tests/accelerator/simulator/memory.h"

namespace stoker::simulator {
namespace {

constexpr c10::DispatchKeySet own_keys(c10::DispatchKey::PrivateUse1);

at::Tensor make_empty(at::IntArrayRef shape, std::optional<at::ScalarType> type,
                      std::optional<at::Layout> /*layout*/, std::optional<at::Device> device,
                      std::optional<bool> /*pinned*/, std::optional<at::MemoryFormat> format) {
  const c10::DeviceGuard guard(*device);
  return at::detail::empty_generic(shape, &device_allocator(), own_keys,
                                   c10::dtype_or_default(type), format);
}

at::Tensor make_strided(at::IntArrayRef shape, at::IntArrayRef strides,
                        std::optional<at::ScalarType> type, std::optional<at::Layout> /*layout*/,
                        std::optional<at::Device> device, std::optional<bool> /*pinned*/) {
  const c10::DeviceGuard guard(*device);
  return at::detail::empty_strided_generic(shape, strides, &device_allocator(), own_keys,
                                           c10::dtype_or_default(type));
}

// libtorch's `resize_` returns its argument by reference.
// NOLINTBEGIN(bugprone-return-const-ref-from-parameter)
const at::Tensor& give_shape(const at::Tensor& tensor, at::IntArrayRef shape,
                             std::optional<at::MemoryFormat> format) {
  if (tensor.sizes() == shape && !format) return tensor;
  const c10::DeviceGuard guard(tensor.device());
  const bool was_empty = tensor.numel() == 0;
  tensor.unsafeGetTensorImpl()->set_sizes_contiguous(shape);
  if (format) tensor.unsafeGetTensorImpl()->empty_tensor_restride(*format);
  if (tensor.nbytes() > tensor.storage().nbytes()) {
    TORCH_CHECK(was_empty, "the simulator cannot grow a tensor that holds values");
    tensor.storage().set_data_ptr_noswap(device_allocator().allocate(tensor.nbytes()));
    tensor.storage().set_nbytes(tensor.nbytes());
  }
  return tensor;
}
// NOLINTEND(bugprone-return-const-ref-from-parameter)

void note_stream(at::Tensor& tensor, at::Stream stream) {
  record_use(tensor.storage().data_ptr(), queue_of(stream));
}

// The CPU's kernel would draw from the CPU's generator, whenever it came to run.
std::tuple<at::Tensor, at::Tensor> drop_out(const at::Tensor& input, double rate,
                                            std::optional<bool> /*training*/) {
  const at::Tensor kept = input.new_empty(input.sizes()).bernoulli_(1 - rate);
  return {input.mul(kept).div_(1 - rate), kept.to(at::kBool)};
}

// Lets `set_data` move a variable to a device, as it can to CUDA's.
bool can_replace(const at::Tensor& /*tensor*/, const at::Tensor& /*other*/) {
  return true;
}

// Registrations last as long as their library does.
torch::Library& new_library(const char* name, c10::DispatchKey key) {
  return *new torch::Library(torch::Library::IMPL, name, key, __FILE__, __LINE__);
}

enum class Cast : std::uint8_t { down, up, to_widest };

template <Cast cast>
void cast_and_call(const c10::OperatorHandle& operation, c10::Stack* stack) {
  const c10::impl::ExcludeDispatchKeyGuard below(c10::DispatchKey::AutocastPrivateUse1);
  const std::span arguments = std::span(*stack).last(operation.schema().arguments().size());
  const bool has_float = std::ranges::any_of(arguments, [](const c10::IValue& argument) {
    return argument.isTensor() && argument.toTensor().defined() &&
           argument.toTensor().scalar_type() == at::kFloat;
  });
  const at::ScalarType type = cast == Cast::up || (cast == Cast::to_widest && has_float)
                                  ? at::kFloat
                                  : at::autocast::get_autocast_dtype(at::kPrivateUse1);
  for (c10::IValue& argument : arguments) {
    if (argument.isTensor())
      argument = at::autocast::cached_cast(type, argument.toTensor(), at::kPrivateUse1);
  }
  operation.callBoxed(stack);
}

template <Cast cast>
void add_rule(torch::Library& library, std::string name, const std::string& overload) {
  if (!overload.empty()) name += "." + overload;
  library.impl(name.c_str(), torch::CppFunction::makeFromBoxedFunction<&cast_and_call<cast>>());
}

}  // namespace

void register_operators() {
  const auto as_kernel = torch::CppFunction::makeFromBoxedFunction<&launch>;
  new_library("_", c10::DispatchKey::PrivateUse1).fallback(as_kernel());
  torch::Library& own = new_library("aten", c10::DispatchKey::PrivateUse1);
  own.impl("empty.memory_format", &make_empty);
  own.impl("empty_strided", &make_strided);
  own.impl("resize_", &give_shape);
  own.impl("as_strided", &at::native::as_strided_tensorimpl);
  own.impl("view", &at::native::view);
  own.impl("_reshape_alias", &at::native::_reshape_alias);
  own.impl("unfold", &at::native::unfold);
  own.impl("_copy_from", &copy);
  own.impl("record_stream", &note_stream);
  own.impl("native_dropout", &drop_out);
  own.impl("_has_compatible_shallow_copy_type", &can_replace);
  // By default these choose among the kernels of the devices that libtorch knows.
  own.impl("convolution", as_kernel());
  own.impl("convolution_backward", as_kernel());
}

// The rules are CUDA's, from libtorch's own lists.
void register_autocast() {
  new_library("_", c10::DispatchKey::AutocastPrivateUse1)
      .fallback(torch::CppFunction::makeFallthrough());
  torch::Library& rules = new_library("aten", c10::DispatchKey::AutocastPrivateUse1);
#define STOKER_DOWN(name, ...) add_rule<Cast::down>(rules, #name, #__VA_ARGS__);
#define STOKER_UP(name, ...) add_rule<Cast::up>(rules, #name, #__VA_ARGS__);
#define STOKER_TO_WIDEST(name, ...) add_rule<Cast::to_widest>(rules, #name, #__VA_ARGS__);
  AT_FORALL_LOWER_PRECISION_FP(STOKER_DOWN)
  AT_FORALL_FP32(STOKER_UP)
  AT_FORALL_FP32_SET_OPT_DTYPE(STOKER_UP)
  AT_FORALL_PROMOTE(STOKER_TO_WIDEST)
}

}  // namespace stoker::simulator
