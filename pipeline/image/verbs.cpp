// The verbs of `Dataset` and `Samples` that are about images, and the operation that applies a
// recipe.

#include <algorithm>
#include <utility>

#include "stoker/pipeline/dataset.h"
#include "stoker/pipeline/image/annotated.h"
#include "stoker/pipeline/image/detail/image_field.h"
#include "stoker/pipeline/image/labelled.h"
#include "stoker/pipeline/image/mixing/mixer.h"
#include "stoker/pipeline/image/preprocess.h"

namespace stoker {

Samples Dataset::map(const image::Recipe& recipe, const MapOptions& options) && {
  check_usable();
  const DataInfo& data = catalog_->info();
  if (data.has(FieldRole::label) || data.annotations.empty())
    return std::move(*this).map(image::labelled(recipe), options);
  auto transform = image::annotated(recipe, {.mosaic_images = catalog_});
  return std::move(*this).map(std::move(transform), options);
}

Samples Samples::mix(const image::MixOptions& options) && {
  after_batching_ = nullptr;
  if (!image::detail::check(options)) return std::move(*this);
  after_batching_ = [options, concurrency = options_.concurrency](
                        Flow<Batch> batches, const Schema& fields, std::size_t num_clones) {
    const Field* images = find_field(fields, "image");
    const Field* labels = find_field(fields, "label");
    if (images == nullptr || labels == nullptr || labels->dtype != DType::int64 ||
        !labels->shape.empty()) {
      throw ConfigError("mix needs a map with a recipe, or with image::labelled");
    }
    return image::detail::mixed(std::move(batches), options, image::detail::output_of(*images),
                                num_clones, concurrency);
  };
  return std::move(*this);
}

std::shared_ptr<const Operation> image::preprocess(Recipe recipe, std::string field, int channels) {
  const Output output = recipe.output(channels);
  return make_operation([=, recipe = std::move(recipe), name = std::move(field)](Binding& binding) {
    const std::size_t from = binding.read(name);
    const Field stored = binding.field(from);
    if (size_of(stored.dtype) != 1 || stored.axes == "CHW" ||
        (stored.shape.size() != 1 && stored.shape.size() != 3)) {
      throw ConfigError("a recipe needs an image file or uint8 pixels in HWC order, and not " +
                        to_string(stored));
    }
    Field result = detail::image_field(output);
    result.name = name;
    const std::size_t to = binding.write(std::move(result));
    return [=]() -> Step {
      return [=, preprocessor = std::make_shared<Preprocessor>(recipe, channels)](
                 Sample& sample, Context& context) {
        const Value value{.bytes = sample.stored_bytes(from), .shape = sample.shape(from)};
        detail::write_image(*preprocessor, output, detail::pixels_of(value), context.random(),
                            sample, to);
        return true;
      };
    };
  });
}

}  // namespace stoker
