#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "stoker/pipeline/core/encoding.h"
#include "stoker/pipeline/formats/example_pixels.h"

namespace stoker::detail {

/// Where tf.Examples of raw pixels keep their image and their label.
///
/// Such records differ only in those two. One that has the model's other bytes therefore has both
/// in the same places, and needs no parsing.
class RawLayout {
 public:
  /// `parser` reads an image and a label, which is the feature `label_key`. The result is empty
  /// unless the bytes around them tell all that the parser would.
  static std::optional<RawLayout> learn(const Record& model, std::string_view label_key,
                                        FieldReader& parser);

  /// Sets the image and the label, or returns false if the record has another layout.
  bool read(const Record& record, std::span<Value> values) noexcept;

 private:
  bool fits(std::string_view bytes) const noexcept;

  std::string model_;
  PixelShape shape_{};
  std::size_t pixels_at_ = 0;
  std::size_t pixels_end_ = 0;
  std::size_t label_at_ = 0;
  std::int64_t label_ = 0;
};

}  // namespace stoker::detail
