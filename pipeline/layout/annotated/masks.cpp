// Images with a mask each, with a caption each, or with nothing.

#include <algorithm>
#include <utility>

#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/formats/side_files.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/pipeline/layout/annotated/layouts.h"

namespace stoker::detail {
namespace {

// CamVid's class_dict.csv has "Sky,128,128,128", and CVAT's labelmap.txt "sky:128,128,128::".
void read_colours(const std::string& path, AnnotatedImages& all) {
  constexpr std::string_view between = ",;:\t";
  std::vector<std::string> names;
  for (const std::string& line : lines_of_file(path)) {
    std::vector<std::string_view> cells;
    for (std::string_view rest = line; !rest.empty();) {
      const std::string_view cell = rest.substr(0, rest.find_first_of(between));
      rest.remove_prefix(std::min(cell.size() + 1, rest.size()));
      cells.push_back(trim(cell));
    }
    std::uint32_t colour = 0;
    std::size_t channel = 1;
    for (; channel < std::min<std::size_t>(cells.size(), 4) &&
           number_in<std::uint8_t>(cells[channel]);
         ++channel)
      colour = (colour << 8U) | *number_in<std::uint8_t>(cells[channel]);
    if (channel < 4 || line.starts_with('#') || names.size() == 255) continue;
    names.emplace_back(cells[0]);
    all.annotations.mask_reading.colours.push_back(colour);
  }
  if (!all.has_boxes) all.class_names = std::move(names);
}

bool may_have_masks(const Site& site) {
  return std::ranges::any_of(site.folders(), [&](const Glimpse& folder) {
    return folder.named_as_masks > 0 ||
           (folder.path != site.base() &&
            kind_of_folder(last_name(folder.path)) == FolderKind::annotations);
  });
}

}  // namespace

bool is_mask_file(Site& site, const DataFile& file) {
  if (!has_image_name(file) || file.path.find("/SegmentationObject/") != std::string::npos)
    return false;
  return is_named_as_mask(file.path) || site.place_of(file.path).kind == FolderKind::annotations;
}

void add_masks(Site& site, const PairedImages::Partners& masks, const PairedImages::Chosen& chosen,
               AnnotatedImages& all) {
  all.has_masks = true;
  for (std::size_t i = 0; i < all.images.size(); ++i) {
    if (!chosen.places[i]) continue;
    if (const DataFile* mask = masks[*chosen.places[i]]) {
      all.images[i].mask = *mask;
    } else {
      all.images[i].problem = "its mask is missing";
    }
  }
  const std::vector<std::string> tables = site.glimpsed({"class_dict.csv", "/labelmap.txt"});
  if (!tables.empty()) read_colours(tables[0], all);
}

AnnotatedImages find_masks(Site& site) {
  if (site.names_a_file() || !may_have_masks(site)) return {};
  // Folders called mask and nomask are classes.
  const auto is_image = [&](const DataFile& file) {
    if (is_named_as_mask(file.path)) return false;
    const FolderPlace& place = site.place_of(file.path);
    if (place.kind != FolderKind::other) return place.kind == FolderKind::images;
    const std::string folder = folder_of(file);
    const auto seen = std::ranges::find(site.folders(), folder, &Glimpse::path);
    return site.insists() || role_of_annotated_folder(last_name(folder)) != SplitRole::none ||
           (seen != site.folders().end() && seen->named_as_masks > 0);
  };
  PairedImages images(site, is_image);
  if (images.size() == 0) return {};
  std::size_t candidates = 0;
  const PairedImages::Partners masks = images.pair_with([&](const DataFile& file) {
    candidates += is_mask_file(site, file) ? 1 : 0;
    return is_mask_file(site, file);
  });
  const auto pairs = masks.size() - static_cast<std::size_t>(std::ranges::count(masks, nullptr));
  if (pairs == 0 || (!site.insists() && 4 * pairs < candidates)) return {};
  PairedImages::Chosen chosen = images.choose(masks, image_sets(site, "segmentation"));
  AnnotatedImages all{.images = std::move(chosen.images),
                      .annotations = {.warnings = images.warnings()}};
  add_masks(site, masks, chosen, all);
  if (auto names = site.listed_classes({"/labels.txt", "/classes.txt"}); !names.empty())
    all.class_names = std::move(names);
  return all;
}

AnnotatedImages find_images(Site& site) {
  if (site.names_a_file() || (site.options().format.empty() && site.glimpsed({".txt"}).empty()))
    return {};
  PairedImages images(site, [&](const DataFile& file) {
    return site.wants("caption") || !is_named_as_mask(file.path);
  });
  if (!site.wants("caption")) return {.images = images.choose({}).images};
  const PairedImages::Partners texts = images.pair_with([](const DataFile& file) {
    return lower_case_extension(file.path) == ".txt" && !is_clutter(file_name(file));
  });
  if (texts.empty()) return {};
  PairedImages::Chosen chosen = images.choose(texts);
  for (std::size_t i = 0; i < chosen.images.size(); ++i) {
    try {
      if (const DataFile* text = texts[*chosen.places[i]])
        chosen.images[i].captions = lines_of_file(text->path);
    } catch (const ConfigError& error) {
      chosen.images[i].problem = error.what();
    }
  }
  return {.images = std::move(chosen.images),
          .annotations = {.warnings = images.warnings()},
          .has_captions = true};
}

}  // namespace stoker::detail
