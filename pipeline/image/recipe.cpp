#include "stoker/pipeline/image/recipe.h"

#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/image/detail/kinds.h"
#include "stoker/pipeline/image/detail/rehearsal.h"
#include "stoker/runtime/error.h"

namespace stoker::image {
namespace {

void check_decoding(const Decoding& decoding, std::span<const Operation> operations) {
  if (decoding.max_pixels < 1) {
    throw ConfigError(fmt::format("max_pixels must be at least 1, not {}", decoding.max_pixels));
  }
  if (const int bits = decoding.bits_in_use; bits != 0 && (bits < 8 || bits > 16))
    throw ConfigError(fmt::format("bits_in_use must be from 8 to 16, not {}", bits));
  if (!decoding.palette_indices) return;
  if (decoding.background || decoding.bits_in_use != 0)
    throw ConfigError("palette indices are no colours, so they take no background or bits_in_use");
  const auto blends = [](const auto& step) {
    if constexpr (requires { step.filter; }) {
      return step.filter != Filter::nearest;
    } else if constexpr (requires { step.bilinear; }) {
      return step.bilinear;
    } else {
      return false;
    }
  };
  for (const Operation& operation : operations) {
    if (!detail::any_step({&operation, 1}, blends)) continue;
    throw ConfigError(
        fmt::format("the image recipe's {} would blend palette indices. Give it the filter nearest",
                    detail::name_of(operation)));
  }
}

}  // namespace

Recipe::Recipe(std::initializer_list<Operation> operations)
    : Recipe(std::vector<Operation>(operations)) {}

Recipe::Recipe(std::vector<Operation> operations) : operations_(std::move(operations)) {
  output(3);  // Throws now what no image could get past.
}

Recipe Recipe::then(Operation operation) const {
  Recipe longer = *this;
  longer.operations_.push_back(std::move(operation));
  longer.output(3);
  return longer;
}

Recipe Recipe::with_dtype(DType dtype) const {
  if (dtype != DType::uint8 && dtype != DType::float16 && dtype != DType::bfloat16 &&
      dtype != DType::float32) {
    throw ConfigError("an image recipe can give float32, float16, bfloat16 or uint8");
  }
  Recipe copy = *this;
  copy.dtype_ = dtype;
  copy.output(3);
  return copy;
}

Recipe Recipe::with_layout(Layout layout) const {
  Recipe copy = *this;
  copy.layout_ = layout;
  return copy;
}

Recipe Recipe::with_decoding(const Decoding& decoding) const {
  Recipe copy = *this;
  copy.decoding_ = decoding;
  copy.output(3);
  return copy;
}

std::optional<Normalize> Recipe::deferred_normalize() const {
  if (dtype_ != DType::uint8) return std::nullopt;
  return detail::rehearse(operations_, 3, false).closing;
}

Recipe Recipe::keeping_grey() const {
  Recipe copy = *this;
  copy.keeps_grey_ = true;
  return copy;
}

Output Recipe::output(int channels) const {
  if (channels != 1 && channels != 3) {
    throw ConfigError(fmt::format("images are decoded to 1 or 3 channels, not {}", channels));
  }
  check_decoding(decoding_, operations_);
  Output output = detail::rehearse(operations_, channels, dtype_ == DType::uint8).output;
  output.dtype = dtype_.value_or(output.dtype);
  output.layout = layout_.value_or(output.layout);
  return output;
}

}  // namespace stoker::image
