#include "stoker/tools/predict/likeliest.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "stoker/runtime/error.h"

namespace stoker {

std::vector<ClassProbability> likeliest_classes(std::span<const float> logits, std::size_t count) {
  if (!std::ranges::all_of(logits, [](float logit) { return logit < HUGE_VALF; }) ||
      std::ranges::none_of(logits, [](float logit) { return std::isfinite(logit); })) {
    throw Error("the model's logits are not finite. Its weights are of a run that went wrong.");
  }
  // With the largest logit subtracted, no exponential can overflow.
  const double largest = std::ranges::max(logits);
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - largest);

  std::vector<std::size_t> labels(logits.size());
  std::iota(labels.begin(), labels.end(), 0);
  std::ranges::stable_sort(labels, std::greater{},
                           [&](std::size_t label) { return logits[label]; });
  labels.resize(std::min(count, labels.size()));

  std::vector<ClassProbability> classes;
  classes.reserve(labels.size());
  for (const std::size_t label : labels)
    classes.push_back({label, std::exp(logits[label] - largest) / total});
  return classes;
}

}  // namespace stoker
