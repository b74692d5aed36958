#include "stoker/pipeline/image/preprocessor.h"

#include <stdexcept>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/formats/image_signatures.h"
#include "stoker/pipeline/image/detail/painter.h"
#include "stoker/pipeline/image/detail/picture.h"
#include "stoker/pipeline/image/detail/plan.h"

namespace stoker::image {

class Preprocessor::State {
 public:
  State(const Recipe& recipe, int channels)
      : picture(recipe.decoding()), plan(recipe, channels), painter(channels) {
    detail::check_needs_no_targets(recipe);
  }

  Size draw(Random& random) {
    plan.draw(picture.size(), random);
    is_planned = true;
    return plan.size();
  }

  detail::Picture picture;
  detail::Plan plan;
  detail::Painter painter;
  bool is_planned = false;
};

bool is_image(std::span<const std::byte> bytes) noexcept {
  return !stoker::detail::image_kind(
              {reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()})
              .empty();
}

Preprocessor::Preprocessor(const Recipe& recipe, int channels)
    : state_(std::make_unique<State>(recipe, channels)) {}

Preprocessor::Preprocessor(Preprocessor&& other) noexcept = default;
Preprocessor& Preprocessor::operator=(Preprocessor&& other) noexcept = default;
Preprocessor::~Preprocessor() = default;

Size Preprocessor::plan(std::span<const std::byte> encoded, Random& random) {
  state_->is_planned = false;
  state_->picture.open_file(encoded);
  return state_->draw(random);
}

Size Preprocessor::plan(const Pixels& pixels, Random& random) {
  state_->is_planned = false;
  state_->picture.open_raw(pixels);
  return state_->draw(random);
}

void Preprocessor::write(std::span<std::byte> destination) {
  if (!state_->is_planned) throw std::logic_error("Preprocessor::write needs a plan first");
  if (destination.size() != state_->plan.bytes()) {
    throw std::logic_error(fmt::format("Preprocessor::write got {} bytes for an image of {}",
                                       destination.size(), state_->plan.bytes()));
  }
  state_->is_planned = false;
  state_->painter.write(state_->picture.source(), state_->plan, destination);
}

ImageFacts Preprocessor::facts() const {
  return state_->picture.facts();
}

}  // namespace stoker::image
