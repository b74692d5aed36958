#include "stoker/pipeline/features/tar_members.h"

#include <algorithm>
#include <vector>

#include "stoker/pipeline/formats/webdataset.h"
#include "stoker/pipeline/formats/webdataset_reader.h"

namespace stoker::detail {
namespace {

std::vector<Feature> images_in(const Example& sample) {
  std::vector<Feature> files = sample.features();
  std::erase_if(files, [](const Feature& file) { return !is_image_ending(file.name()); });
  return files;
}

}  // namespace

bool has_single_images(const DataInfo& data) {
  return std::ranges::all_of(data.samples, [](const Record& sample) {
    return images_in(Example(sample.bytes.text())).size() <= 1;
  });
}

std::optional<Feature> image_in_place_of(std::string_view name, const Example& sample) {
  if (!is_image_ending(name)) return std::nullopt;
  const std::vector<Feature> images = images_in(sample);
  return images.size() == 1 ? std::optional(images[0]) : std::nullopt;
}

// The key comes last, since buckets go by the first field.
std::string all_members_as_bytes(const DataInfo& data) {
  const bool single_images = has_single_images(data);
  std::vector<std::string_view> names;
  for (const Record& sample : data.samples) {
    for (const Feature& file : Example(sample.bytes.text()).features()) {
      const std::string_view name = file.name();
      const bool is_known =
          std::ranges::count(names, name) > 0 ||
          (single_images && is_image_ending(name) && std::ranges::any_of(names, is_image_ending));
      const bool can_be_named = name.find_first_of(",=[]") == std::string_view::npos;
      if (!is_known && can_be_named && name != sample_key) names.push_back(name);
    }
  }
  std::string specification;
  for (const std::string_view name : names) specification.append(name).append(":bytes,");
  return specification.append(sample_key).append(":bytes");
}

}  // namespace stoker::detail
