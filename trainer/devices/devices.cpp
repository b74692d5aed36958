// Makes the devices that a placement names.

#include <algorithm>
#include <map>
#include <mutex>

#include <ATen/ops/avg_pool2d_backward_ops.h>
#include <torch/library.h>

#include "stoker/runtime/machine.h"
#include "stoker/trainer/devices/gpu_device.h"
#include "stoker/trainer/loop/clones.h"

namespace stoker::detail {
namespace {

// libtorch's CUDA kernel for channels-last tensors leaves the padding out of its indices, and so
// gives a gradient that is off by a pixel. The kernel for row-major ones is right. libtorch chooses
// by the input's layout, and reads nothing else of the input but its shape.
at::Tensor average_pool_gradient(c10::DispatchKeySet keys, const at::Tensor& gradient,
                                 const at::Tensor& input, at::IntArrayRef kernel,
                                 at::IntArrayRef stride, at::IntArrayRef padding, bool ceil_mode,
                                 bool counts_padding, std::optional<std::int64_t> divisor) {
  const bool faulty = input.device().type() == gpu_type() &&
                      input.suggest_memory_format() == at::MemoryFormat::ChannelsLast &&
                      std::ranges::any_of(padding, [](std::int64_t side) { return side != 0; });
  const at::Tensor result = at::_ops::avg_pool2d_backward::redispatch(
      keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, c10::DispatchKey::BackendSelect),
      gradient, faulty ? input.new_empty(input.sizes()) : input, kernel, stride, padding, ceil_mode,
      counts_padding, divisor);
  return faulty ? result.contiguous(at::MemoryFormat::ChannelsLast) : result;
}

// This holds for the whole process, since the backward pass runs on libtorch's own threads.
void correct_average_pool_gradient() {
  static std::once_flag once;
  std::call_once(once, [] {
    static auto* const library = new torch::Library(
        torch::Library::IMPL, "aten", c10::DispatchKey::BackendSelect, __FILE__, __LINE__);
    library->impl("avg_pool2d_backward", &average_pool_gradient);
  });
}

}  // namespace

std::vector<std::shared_ptr<Device>> open_devices(const Placement& placement) {
  if (placement.num_clones == 0 ||
      (!placement.gpus.empty() && placement.gpus.size() != placement.num_clones)) {
    throw ConfigError("a placement needs at least one clone, and a GPU for each or for none.");
  }
  if (placement.gpus.empty()) return {placement.num_clones, std::make_shared<CpuDevice>()};

  correct_average_pool_gradient();
  std::map<int, std::shared_ptr<Device>> opened;
  std::vector<std::shared_ptr<Device>> devices;
  for (const int gpu : placement.gpus) {
    if (!opened.contains(gpu)) opened[gpu] = std::make_shared<GpuDevice>(open_gpu(gpu));
    devices.push_back(opened[gpu]);
  }
  return devices;
}

std::size_t threads_per_clone(const Placement& placement) {
  if (placement.threads_per_clone != 0) return placement.threads_per_clone;
  if (!placement.gpus.empty() || placement.num_clones == 0) return 1;
  return std::max<std::size_t>(usable_cores() / placement.num_clones, 1);
}

}  // namespace stoker::detail
