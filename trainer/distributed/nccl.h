#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace stoker::detail {

/// NCCL's functions, as nccl.h has declared them since version 2.4. A result of 0 is success.
struct Nccl {
  using Id = std::array<char, 128>;
  static constexpr int float32 = 7;
  static constexpr int sum = 0;

  int (*make_id)(Id* id) = nullptr;
  int (*join)(void** communicator, int count, Id id, int rank) = nullptr;
  int (*all_reduce)(const void* from, void* to, std::size_t count, int type, int operation,
                    void* communicator, void* stream) = nullptr;
  int (*late_error)(void* communicator, int* error) = nullptr;
  int (*abort)(void* communicator) = nullptr;
  const char* (*explain)(int error) = nullptr;
  /// It comes from libtorch's stable C interface, which gives a cudaStream_t without CUDA's
  /// headers.
  int (*current_stream)(std::int32_t gpu, void** stream) = nullptr;
};

}  // namespace stoker::detail
