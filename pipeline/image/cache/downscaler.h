#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "stoker/pipeline/image/detail/scratch.h"
#include "stoker/pipeline/image/preprocessor.h"

namespace stoker::detail {

/// All that a cached image depends on, besides its record.
struct Cap {
  /// The longest that the shorter side may be. 0 for no cap.
  int side = 0;
  image::Filter filter = image::Filter::antialiased;
  int channels = 3;
  image::Decoding decoding;
};

/// The cap for images that go on to `recipe`. A `side` of 0 takes what the recipe can use.
Cap cap_for(const image::Recipe& recipe, int channels, int side);

/// Differs between caps that give different pixels.
std::string describe(const Cap& cap);

/// Decodes images whole, and shrinks those that are above the cap. One thread uses it at a time.
class Downscaler {
 public:
  explicit Downscaler(const Cap& cap);

  /// `source` is as in a LabelledImage. The result lies in `scratch`. Throws DataError.
  image::Pixels decode(const image::Pixels& source, image::detail::Scratch<std::byte>& scratch);

 private:
  Cap cap_;
  image::Preprocessor whole_;
  std::optional<image::Preprocessor> shrunk_;
};

}  // namespace stoker::detail
