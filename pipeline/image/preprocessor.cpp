#include "stoker/pipeline/image/preprocessor.h"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "stoker/pipeline/formats/image_signatures.h"
#include "stoker/pipeline/image/codecs/codecs.h"
#include "stoker/pipeline/image/codecs/flattening.h"
#include "stoker/pipeline/image/codecs/raw.h"
#include "stoker/pipeline/image/codecs/upright.h"
#include "stoker/pipeline/image/detail/boxes.h"
#include "stoker/pipeline/image/detail/float_ops.h"
#include "stoker/pipeline/image/detail/geometry.h"
#include "stoker/pipeline/image/detail/kinds.h"
#include "stoker/pipeline/image/detail/renderer.h"
#include "stoker/pipeline/image/detail/uint8_augmenter.h"
#include "stoker/pipeline/image/kernels/copy.h"
#include "stoker/pipeline/image/kernels/store.h"
#include "stoker/runtime/error.h"

namespace stoker::image {
namespace {

std::span<const std::uint8_t> as_numbers(std::span<const std::byte> bytes) noexcept {
  return {reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()};
}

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

[[noreturn]] void refuse_colours(std::string_view format) {
  throw DataError(
      fmt::format("palette_indices is set, but this {} has none. Save the mask as a PNG with a "
                  "palette, or with 8 bits of grey",
                  format));
}

}  // namespace

class Preprocessor::State {
 public:
  State(const Recipe& recipe, int channels)
      : operations_(own_operations(recipe)),
        is_fixed_(std::ranges::all_of(operations_, detail::is_fixed)),
        erased_colour_(recipe.deferred_normalize().value_or(Normalize{}).mean),
        output_(recipe.output(channels)),
        channels_(channels),
        decoding_(recipe.decoding()),
        max_made_pixels_(std::max(decoding_.max_pixels, detail::usual_max_pixels)),
        codecs_(decoding_),
        flattening_(decoding_),
        renderer_(channels),
        geometry_(max_made_pixels_) {}

  Size plan(std::span<const std::uint8_t> file, Random& random) {
    planned_ = nullptr;
    opened_ = nullptr;
    detail::Decoder& decoder = codecs_.decoder_for(file);
    stored_size_ = decoder.open(file);
    opened_ = &decoder;
    if (decoding_.palette_indices && !decoder.has_indices()) refuse_colours(codecs_.format());
    detail::Source& source = flattened(decoder);
    if (decoder.orientation() != 1 && (decoding_.exif_orientation || decoder.is_always_turned())) {
      return plan(upright_, upright_.open(source, stored_size_, decoder.orientation()), random);
    }
    return plan(source, stored_size_, random);
  }

  Size plan(const Pixels& pixels, Random& random) {
    planned_ = nullptr;
    opened_ = nullptr;
    const Size size = raw_.open(pixels, decoding_.max_pixels);
    return plan(pixels.channels == 4 ? flattened(raw_) : raw_, size, random);
  }

  void write(std::span<std::byte> destination) {
    check_room(destination.size());
    detail::Source& source = source_of_last_pass(*std::exchange(planned_, nullptr));
    const detail::Pass& pass = geometry_.passes().back();
    canvas_.data = destination.data();
    if (float_ops_.is_only_opening()) {
      draw(source, pass, canvas_);
    } else {
      write_coloured(source, pass);
    }
    if (canvas_.streamed) detail::finish_streaming();
    for (const detail::Region& box : erased_) detail::fill(canvas_, box, erased_colour_);
  }

  ImageFacts facts() const {
    if (opened_ == nullptr) return {};
    return {.format = codecs_.format(),
            .height = stored_size_.height,
            .width = stored_size_.width,
            .orientation = opened_->is_always_turned() ? 1 : opened_->orientation(),
            .warning = std::string(opened_->warning()),
            .has_alpha = opened_->depth().has_alpha,
            .bits = opened_->depth().bits};
  }

 private:
  detail::Source& flattened(detail::Source& stored) {
    if (stored.depth().is_plain() || decoding_.palette_indices) return stored;
    flattening_.open(stored);
    return flattening_;
  }

  Size plan(detail::Source& source, Size image, Random& random) {
    // For small images, making the same plan again would be much of the work.
    if (!is_fixed_ || image != planned_for_) make_plan(image, random);
    planned_ = &source;
    return size_;
  }

  void make_plan(Size image, Random& random) {
    planned_for_ = {};
    geometry_.start(image);
    effects_.clear();
    float_ops_.start();
    erased_.clear();
    const auto add = [&]<class Step>(const Step& step) {
      if constexpr (detail::Geometric<Step>) {
        geometry_.add(step, random);
      } else if constexpr (detail::Uint8Operation<Step>) {
        detail::draw(step, geometry_.size(), random, effects_);
      } else if constexpr (detail::OneOf<Step, RandomErasing>) {
        if (const auto box = detail::erased_box(geometry_.size(), step, random))
          erased_.push_back(*box);
      } else {
        float_ops_.add(step, random);
      }
    };
    for (const Operation& operation : operations_) std::visit(add, operation);
    size_ = detail::checked_size(geometry_.size().height, geometry_.size().width, max_made_pixels_);
    bytes_ = detail::area(size_) * output_.channels * detail::value_size(output_.dtype);
    canvas_ = {.dtype = output_.dtype,
               .layout = output_.layout,
               .channels = output_.channels,
               .stride = size_.width,
               .plane = detail::area(size_),
               .affine = float_ops_.opening(),
               .streamed = bytes_ >= streamed_from};
    planned_for_ = image;
  }

  void check_room(std::size_t bytes) const {
    if (planned_ == nullptr) throw std::logic_error("Preprocessor::write needs a plan first");
    if (bytes != bytes_) {
      throw std::logic_error(
          fmt::format("Preprocessor::write got {} bytes for an image of {}", bytes, bytes_));
    }
  }

  /// Runs every pass but the last, each into the buffer that the one before did not use.
  detail::Source& source_of_last_pass(detail::Source& image) {
    const std::span<const detail::Pass> passes = geometry_.passes();
    detail::Source* source = &image;
    for (std::size_t i = 0; i + 1 < passes.size(); ++i) {
      const Size size = passes[i].size();
      std::uint8_t* const pixels = between_passes_[i % 2].room_for(detail::area(size) * channels_);
      renderer_.render(*source, passes[i],
                       detail::Canvas::of(pixels, size, channels_, Layout::channels_last));
      raw_ = detail::RawSource(detail::View::dense(pixels, size, channels_));
      source = &raw_;
    }
    return *source;
  }

  /// The last pass, and the augmentation on whole levels.
  void draw(detail::Source& source, const detail::Pass& pass, const detail::Canvas& canvas) {
    if (effects_.empty()) {
      renderer_.render(source, pass, canvas);
      return;
    }
    uint8_augmenter_.start(size_, channels_);
    renderer_.render(source, pass,
                     detail::Canvas::of(uint8_augmenter_.image().data, size_, channels_,
                                        Layout::channels_first));
    for (const detail::DrawnEffect& drawn : effects_) uint8_augmenter_.apply(drawn);
    detail::copy(uint8_augmenter_.image(), canvas, in_transit_);
  }

  /// For operations that need the whole image as floats. They work in the destination if they can.
  void write_coloured(detail::Source& source, const detail::Pass& pass) {
    const std::ptrdiff_t count = detail::area(size_) * channels_;
    const bool in_place = canvas_.is_float_planes() && output_.channels == channels_;
    float* const values = in_place ? reinterpret_cast<float*>(canvas_.data)
                                   : floats_.room_for(count + detail::FloatRun::slack);
    detail::Canvas floats = detail::Canvas::of(values, size_, channels_);
    floats.affine = float_ops_.opening();
    draw(source, pass, floats);
    float_ops_.finish({{values, values + count}, channels_, size_.height, size_.width});
    if (!in_place) detail::store({values, floats.plane, floats.plane}, canvas_, 0);
  }

  std::vector<Operation> operations_;
  bool is_fixed_;
  std::array<float, 3> erased_colour_;
  Output output_;
  int channels_;
  Decoding decoding_;
  /// A low limit on what is read must not forbid enlarging it.
  std::int64_t max_made_pixels_;

  detail::Codecs codecs_;
  detail::FlatteningSource flattening_;
  const detail::Decoder* opened_ = nullptr;
  Size stored_size_;
  detail::UprightSource upright_;
  detail::RawSource raw_;
  detail::Renderer renderer_;
  std::array<detail::Scratch<std::uint8_t>, 2> between_passes_;
  detail::Uint8Augmenter uint8_augmenter_;
  detail::Scratch<float> in_transit_;
  detail::Scratch<float> floats_;

  /// The image between `plan` and `write`, and else null. The members below are its plan.
  detail::Source* planned_ = nullptr;
  detail::Geometry geometry_;
  std::vector<detail::DrawnEffect> effects_;
  detail::FloatOps float_ops_;
  std::vector<detail::Region> erased_;
  Size planned_for_;
  Size size_;
  std::size_t bytes_ = 0;
  detail::Canvas canvas_;
};

bool is_image(std::span<const std::byte> bytes) noexcept {
  return !stoker::detail::image_kind(as_numbers(bytes)).empty();
}

Preprocessor::Preprocessor(const Recipe& recipe, int channels)
    : state_(std::make_unique<State>(recipe, channels)) {}

Preprocessor::Preprocessor(Preprocessor&& other) noexcept = default;
Preprocessor& Preprocessor::operator=(Preprocessor&& other) noexcept = default;
Preprocessor::~Preprocessor() = default;

Size Preprocessor::plan(std::span<const std::byte> encoded, Random& random) {
  return state_->plan(as_numbers(encoded), random);
}

Size Preprocessor::plan(const Pixels& pixels, Random& random) {
  return state_->plan(pixels, random);
}

void Preprocessor::write(std::span<std::byte> destination) {
  state_->write(destination);
}

ImageFacts Preprocessor::facts() const {
  return state_->facts();
}

}  // namespace stoker::image
