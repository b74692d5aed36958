#include "stoker/trainer/devices/gpu_survey.h"

#include <filesystem>

#include <ATen/ops/ones.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include "stoker/trainer/devices/gpu_streams.h"

namespace stoker::detail {
namespace {

// It runs a kernel, since a card that this libtorch has no code for still opens and allocates.
std::optional<std::string> try_kernel(int gpu) {
  try {
    const at::Tensor ones = at::ones({2}, at::TensorOptions(at::kFloat).device(open_gpu(gpu)));
    if (ones.sum().item<float>() != 2) return "it gave a wrong sum";
    return std::nullopt;
  } catch (const c10::Error& error) {
    return error.msg().substr(0, error.msg().find('\n'));
  }
}

int count_gpus() {
  try {
    const auto& hooks = at::globalContext().getAcceleratorHooksInterface(gpu_type());
    return hooks.isAvailable() ? hooks.deviceCount() : 0;
  } catch (const c10::Error&) {
    return 0;  // The driver is broken, which the notice for no GPU covers.
  }
}

// "9.10.2", for 91002. cuDNN before 9 and NCCL before 2.9 count in thousands.
std::string dotted_version(std::int64_t number) {
  const std::int64_t major = number < 10'000 ? 1000 : 10'000;
  return fmt::format("{}.{}.{}", number / major, number % major / 100, number % 100);
}

std::string nccl_version() {
  void* library = dlopen("libnccl.so.2", RTLD_NOW | RTLD_NOLOAD);
  auto* get = library != nullptr ? reinterpret_cast<int (*)(int*)>(dlsym(library, "ncclGetVersion"))
                                 : nullptr;
  int number = 0;
  return get != nullptr && get(&number) == 0 ? dotted_version(number) : "";
}

}  // namespace

CudaVersions cuda_versions() {
  if (!c10::impl::hasDeviceGuardImpl(at::kCUDA)) return {};
  const at::CUDAHooksInterface& hooks = at::detail::getCUDAHooks();
  const std::int64_t cuda = hooks.versionCUDART();
  return {.cuda = fmt::format("{}.{}", cuda / 1000, cuda % 1000 / 10),
          .cudnn = hooks.hasCuDNN() ? dotted_version(hooks.versionCuDNN()) : "",
          .nccl = nccl_version()};
}

GpuSurvey survey_gpus() {
  std::error_code absent;
  return {.driver_loaded = std::filesystem::exists("/dev/nvidiactl", absent) ||
                           std::filesystem::exists("/usr/lib/wsl/lib/libcuda.so.1", absent),
          .libtorch_has_cuda = c10::impl::hasDeviceGuardImpl(at::kCUDA),
          .count = count_gpus(),
          .fault = try_kernel};
}

}  // namespace stoker::detail
