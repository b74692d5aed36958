#include "stoker/trainer/process.h"

#include <cstdlib>
#include <limits>

#include <ATen/Context.h>
#include <ATen/Parallel.h>

#include "stoker/trainer/devices/tensor_pool.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace stoker {

void tune_process_for_training() {
#ifdef __GLIBC__
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, std::numeric_limits<int>::max());
#endif
  detail::pool_large_tensors();
  // LLVM's OpenMP would spin for 200 ms. GNU's stops after a few by itself.
  setenv("KMP_BLOCKTIME", "1", /*overwrite=*/0);
  at::set_num_threads(1);
  at::globalContext().setBenchmarkCuDNN(true);
}

void use_deterministic_kernels(bool wanted) {
  // With a workspace of its own choosing, cuBLAS may pick other kernels when streams overlap.
  if (wanted) setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", /*overwrite=*/0);
  at::Context& context = at::globalContext();
  context.setBenchmarkCuDNN(!wanted);
  context.setDeterministicCuDNN(wanted);
  context.setDeterministicAlgorithms(wanted, /*warn_only=*/false);
  context.setDeterministicFillUninitializedMemory(false);
}

}  // namespace stoker
