#pragma once

#include <algorithm>
#include <array>
#include <exception>
#include <optional>
#include <string>
#include <string_view>

#include <c10/util/Exception.h>

namespace stoker::detail {

/// The line in which libtorch says that memory has run out, if it does. The type cannot tell:
/// CUDA's libraries and TorchScript's interpreter each throw another.
inline std::optional<std::string> out_of_memory(const std::exception& error) {
  constexpr std::array<std::string_view, 3> signs{"out of memory", "_ALLOC_FAILED",
                                                  "can't allocate memory"};
  const auto* own = dynamic_cast<const c10::Error*>(&error);
  const std::string text = own != nullptr ? own->msg() : error.what();
  std::size_t place =
      dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr ? 0 : std::string::npos;
  for (const std::string_view sign : signs) place = std::min(place, text.find(sign));
  if (place == std::string::npos) return std::nullopt;
  const std::size_t begin = text.rfind('\n', place) + 1;
  return text.substr(begin, text.find('\n', place) - begin);
}

}  // namespace stoker::detail
