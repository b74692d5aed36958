#include "stoker/pipeline/image/mixing/mixer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <memory>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/image/mixing/average.h"
#include "stoker/pipeline/image/mixing/beta.h"

namespace stoker::image::detail {
namespace {

constexpr std::uint64_t mixing_key = 0x78696D;  // "mix": apart from the stages' random numbers.
constexpr const char* second_label = "second_label";
constexpr const char* label_weight = "label_weight";

// One clone's images, each of which takes from the one before it, and the first from the last.
class Ring {
 public:
  explicit Ring(const Array& images)
      : first_(images.data()),
        rows_(static_cast<std::size_t>(images.shape()[0])),
        row_bytes_(images.size_bytes() / rows_) {}

  std::size_t row_bytes() const noexcept { return row_bytes_; }

  // Calls `take(own, other, size)` on the bytes [begin, end) of each image. It goes backwards
  // through all the images a piece at a time, so that each piece is read before it is changed, and
  // is still in the processor's cache when it is.
  template <class Take>
  void roll(std::size_t begin, std::size_t end, Take take) {
    for (; begin < end; begin += last_.size()) {
      const std::size_t size = std::min(end - begin, last_.size());
      std::byte* own = first_ + (rows_ - 1) * row_bytes_ + begin;
      std::memcpy(last_.data(), own, size);
      for (; own != first_ + begin; own -= row_bytes_) take(own, own - row_bytes_, size);
      take(own, last_.data(), size);
    }
  }

 private:
  std::byte* first_;
  std::size_t rows_;
  std::size_t row_bytes_;
  alignas(64) std::array<std::byte, 32768> last_{};
};

// A stage's body: see MapStage.
class Mixer {
 public:
  Mixer(const MixOptions& options, const Output& output, std::size_t num_clones)
      : options_(options), output_(output), num_clones_(num_clones) {}

  void start(const stoker::detail::Settings& settings) {
    seed_ = settings.seed;
    pool_ = std::make_unique<BufferPool>(PoolOptions{.allocator = settings.allocator});
  }

  void operator()(Batch&& batch, stoker::detail::Chunk<Batch>& out, Context& context) const {
    for (const Field& field : mixing_fields()) {
      batch.add(field.name, Array(field.dtype, {static_cast<std::int64_t>(batch.size())},
                                  pool_->acquire(batch.size() * size_of(field.dtype))));
    }
    for (std::size_t clone = 0; clone < num_clones_; ++clone) {
      if (const Batch rows = batch.part(clone, num_clones_); rows.size() > 0) mix(rows);
    }
    out.add(context.identity(), std::move(batch));
  }

 private:
  // A record comes once an epoch, so the first row names the clone's batch, on whichever worker.
  void mix(const Batch& rows) const {
    const Identity& first = rows.identity(0);
    Random random{mixing_key,  seed_,        first.source, first.file,
                  first.epoch, first.record, first.part};
    const bool cuts =
        options_.mixup_alpha == 0 || (options_.cutmix_alpha > 0 && random.chance(0.5));
    const float weight = cuts ? cut_mix(rows["image"], random) : mix_up(rows["image"], random);

    const auto labels = rows["label"].as<std::int64_t>();
    std::ranges::rotate_copy(labels, labels.end() - 1,
                             rows[second_label].as<std::int64_t>().begin());
    std::ranges::fill(rows[label_weight].as<float>(), weight);
  }

  float mix_up(const Array& images, Random& random) const {
    const auto weight = static_cast<float>(symmetric_beta(options_.mixup_alpha, random));
    const DType dtype = images.dtype();
    Ring ring(images);
    ring.roll(0, ring.row_bytes(), [&](std::byte* own, const std::byte* other, std::size_t size) {
      average(dtype, own, other, size / size_of(dtype), weight);
    });
    return weight;
  }

  // The box can reach over the edge, so the weight is taken from what is left of it.
  float cut_mix(const Array& images, Random& random) const {
    const double reach = 0.5 * std::sqrt(1 - symmetric_beta(options_.cutmix_alpha, random));
    const auto span_along = [&](std::size_t side) {
      const std::size_t centre = random.below(side);
      const auto half = static_cast<std::size_t>(reach * static_cast<double>(side));
      return std::pair(centre - std::min(half, centre), std::min(centre + half, side));
    };
    const auto height = static_cast<std::size_t>(output_.height);
    const auto width = static_cast<std::size_t>(output_.width);
    const auto [left, right] = span_along(width);
    const auto [top, bottom] = span_along(height);

    Ring ring(images);
    const std::size_t planes = output_.layout == Layout::channels_first ? output_.channels : 1;
    const std::size_t pixel = ring.row_bytes() / (planes * height * width);
    for (std::size_t plane = 0; plane < planes; ++plane) {
      for (std::size_t y = top; y < bottom; ++y) {
        const std::size_t line = (plane * height + y) * width;
        ring.roll((line + left) * pixel, (line + right) * pixel, std::memcpy);
      }
    }
    return static_cast<float>(1 - static_cast<double>((right - left) * (bottom - top)) /
                                      static_cast<double>(width * height));
  }

  MixOptions options_;
  Output output_;
  std::size_t num_clones_;
  std::uint64_t seed_ = 0;
  std::unique_ptr<BufferPool> pool_;
};

}  // namespace

bool check(const MixOptions& options) {
  for (const auto& [name, alpha] : {std::pair("mixup_alpha", options.mixup_alpha),
                                    std::pair("cutmix_alpha", options.cutmix_alpha)}) {
    if (!std::isfinite(alpha) || alpha < 0) {
      throw ConfigError(fmt::format("{} must be above 0, or 0 for none, not {}", name, alpha));
    }
  }
  return options.mixup_alpha > 0 || options.cutmix_alpha > 0;
}

std::vector<Field> mixing_fields() {
  return {{second_label, DType::int64, {}}, {label_weight, DType::float32, {}}};
}

Flow<Batch> mixed(Flow<Batch> batches, const MixOptions& options, const Output& output,
                  std::size_t num_clones, std::size_t concurrency) {
  namespace core = stoker::detail;
  if (output.height == 0 || output.width == 0) {
    throw ConfigError(
        "Mixup and CutMix need images of one size. Choose a recipe that resizes or crops.");
  }
  // Left to itself, the queue in front of a map holds two elements for each core.
  core::Chain<Batch> chain = core::chain_of(std::move(batches).prefetch(2));
  auto stage = std::make_unique<core::MapStage<Batch, Batch, Mixer>>(
      chain.last_queue(), Mixer(options, output, num_clones),
      MapOptions{.concurrency = concurrency, .name = "mixup"}, core::Outputs::exactly_one, 0);
  stage->traits.weight = 6;  // As the batch stage's, since its queue holds batches too.
  core::StageQueue<Batch>& last = stage->queue();
  chain.blueprint().add(std::move(stage), core::Blueprint::Role::one_to_one);
  return core::flow_of(core::Chain<Batch>(std::move(chain.blueprint()), last));
}

}  // namespace stoker::image::detail
