#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace stoker {

struct ClassProbability {
  /// The class's place among the logits.
  std::size_t label = 0;
  /// Its softmax over all the classes.
  double probability = 0;
};

/// Returns the `count` likeliest classes of one sample, or all if there are fewer, with the
/// likeliest first. Of equals, the lower label comes first. A logit of minus infinity rules its
/// class out. Throws Error if a logit is NaN or plus infinity, or if no class is left.
std::vector<ClassProbability> likeliest_classes(std::span<const float> logits, std::size_t count);

}  // namespace stoker
