#pragma once

#include <cstdint>

#include "stoker/trainer/model.h"

namespace stoker::detail {

/// While it lives, the operations of this thread that would draw from libtorch's global generator
/// draw from one that the pass keys. It serves modules that know nothing of `Pass::random`.
///
/// Each such operation borrows the global generator under a lock, and leaves it as it was.
class OwnRandomness {
 public:
  explicit OwnRandomness(const Pass& pass);
  OwnRandomness(const OwnRandomness&) = delete;
  OwnRandomness& operator=(const OwnRandomness&) = delete;
  ~OwnRandomness();

 private:
  at::Generator random_;
  std::uint64_t callback_ = 0;
};

}  // namespace stoker::detail
