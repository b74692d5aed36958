#include "stoker/pipeline/image/detail/plan.h"

#include <algorithm>
#include <numeric>

#include "stoker/pipeline/image/detail/boxes.h"
#include "stoker/pipeline/image/detail/kinds.h"
#include "stoker/runtime/error.h"

namespace stoker::image::detail {
namespace {

/// A batch of images with this many bytes leaves the caches before its consumer comes for it.
constexpr std::size_t streamed_from = std::size_t{128} * 1024;

/// The recipe's operations, less the one that is left to the consumer.
std::vector<Operation> own_operations(const Recipe& recipe) {
  std::vector<Operation> operations(recipe.operations().begin(), recipe.operations().end());
  if (recipe.deferred_normalize()) {
    auto last = operations.end() - 1;
    while (!std::holds_alternative<Normalize>(*last)) --last;
    operations.erase(last);
  }
  return operations;
}

const Operation& chosen_of(const RandomChoice& choice, Random& random) {
  if (choice.weights.empty()) return choice.operations[random.below(choice.operations.size())];
  double rest =
      random.uniform(0, std::accumulate(choice.weights.begin(), choice.weights.end(), 0.0));
  std::size_t index = 0;
  for (; index + 1 < choice.weights.size() && rest >= choice.weights[index]; ++index)
    rest -= choice.weights[index];
  return choice.operations[index];
}

}  // namespace

Plan::Plan(const Recipe& recipe, int channels)
    : operations_(own_operations(recipe)),
      is_fixed_(std::ranges::all_of(operations_, is_fixed)),
      erased_colour_(recipe.deferred_normalize().value_or(Normalize{}).mean),
      output_(recipe.output(channels)),
      max_made_pixels_(std::max(recipe.decoding().max_pixels, usual_max_pixels)),
      geometry_(max_made_pixels_) {}

void Plan::add(const Operation& operation, Random& random) {
  const auto add_step = [&]<class Step>(const Step& step) {
    if constexpr (Geometric<Step> || Uint8Operation<Step>) {
      geometry_.add(step, random);
    } else if constexpr (OneOf<Step, RandomApply>) {
      if (!random.chance(step.probability)) return;
      for (const Operation& inner : step.operations) add(inner, random);
    } else if constexpr (OneOf<Step, RandomChoice>) {
      add(chosen_of(step, random), random);
    } else if constexpr (OneOf<Step, RandomErasing>) {
      if (const auto box = erased_box(geometry_.size(), step, random)) erased_.push_back(*box);
    } else {
      float_ops_.add(step, random);
    }
  };
  std::visit(add_step, operation);
}

void Plan::draw_anew(Size image, Random& random, Objects* objects) {
  drawn_for_ = {};
  geometry_.start(image, objects);
  float_ops_.start();
  erased_.clear();
  for (const Operation& operation : operations_) add(operation, random);
  geometry_.finish();
  size_ = checked_size(geometry_.size().height, geometry_.size().width, max_made_pixels_);
  bytes_ = area(size_) * output_.channels * value_size(output_.dtype);
  canvas_ = {.dtype = output_.dtype,
             .layout = output_.layout,
             .channels = output_.channels,
             .stride = size_.width,
             .plane = area(size_),
             .affine = float_ops_.opening(),
             .streamed = bytes_ >= streamed_from};
  drawn_for_ = image;
}

Region Plan::window() const noexcept {
  const Pass& pass = geometry_.legs().front().pass;
  const Axis& rows = pass.rows;
  const Axis& columns = pass.columns;
  if (pass.is_resized()) return {rows.offset, columns.offset, {rows.length, columns.length}};
  return {rows.offset + rows.first, columns.offset + columns.first, {rows.count, columns.count}};
}

void check_needs_no_targets(const Recipe& recipe) {
  if (!has_step<RandomIoUCrop, Mosaic>(recipe.operations())) return;
  throw ConfigError(
      "the image recipe is for detection, with a RandomIoUCrop or a Mosaic, and these samples have "
      "no boxes");
}

}  // namespace stoker::image::detail
