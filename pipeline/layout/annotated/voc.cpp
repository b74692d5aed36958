// Pascal VOC: an XML file for each image.

#include <algorithm>
#include <cmath>
#include <set>
#include <sstream>
#include <utility>

#include <boost/property_tree/ptree.hpp>
#include <boost/property_tree/xml_parser.hpp>
#include <fmt/format.h>

#include "stoker/pipeline/formats/tables/cell_value.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/pipeline/layout/annotated/layouts.h"

namespace stoker::detail {
namespace {

namespace tree = boost::property_tree;

struct VocFile {
  AnnotatedImage image;
  std::vector<std::string> names;
};

// The parser calls itself for each level.
void check_nesting(std::string_view xml) {
  constexpr int deepest = 64;
  int depth = 0;
  for (std::size_t at = 1; at < xml.size(); ++at) {
    const std::string_view two = xml.substr(at - 1, 2);
    if (two == "</" || two == "/>") {
      depth = std::max(depth - 1, 0);
    } else if (two[0] == '<' && two != "<!" && two != "<?" && ++depth > deepest) {
      throw DataError(fmt::format("it nests deeper than {}", deepest));
    }
  }
}

double number_at(const tree::ptree& node, const std::string& path) {
  const std::string text = node.get(path, "");
  if (const auto number = float_in_text(text, /*has_decimal_comma=*/true);
      number && std::abs(*number) < 1e9)
    return *number;
  throw DataError(fmt::format("its {} should be a number, and is '{:.40}'", path, text));
}

void parse_voc(const DataFile& file, VocFile& parsed) {
  constexpr std::uint64_t largest = std::uint64_t{64} << 20U;
  if (file.size > largest) throw DataError("it has over 64M bytes");
  const std::string text = head_of(file.path, file.size);
  check_nesting(text);
  std::istringstream stream(text);
  tree::ptree document;
  tree::read_xml(stream, document,
                 tree::xml_parser::trim_whitespace | tree::xml_parser::no_comments);
  const tree::ptree& root = document.get_child("annotation");
  if (!root.get("size.height", "").empty()) {
    parsed.image.size = {static_cast<std::int64_t>(number_at(root, "size.height")),
                         static_cast<std::int64_t>(number_at(root, "size.width"))};
  }
  for (const tree::ptree::value_type& child : root) {
    if (child.first != "object") continue;
    const tree::ptree& node = child.second;
    const std::string& name = parsed.names.emplace_back(node.get("name", ""));
    if (name.empty() || !is_utf8(name))
      throw DataError("an object's name is missing, or is not UTF-8");
    const auto side = [&](const std::string& which) {
      return static_cast<float>(number_at(node, "bndbox." + which));
    };
    const std::string difficult = lower_case(node.get("difficult", ""));
    // Pixels count from 1, and the box includes its last.
    parsed.image.objects.push_back(
        {.box = {side("xmin") - 1, side("ymin") - 1, side("xmax"), side("ymax")},
         .is_difficult = difficult == "1" || difficult == "true"});
  }
}

VocFile read_voc(const DataFile& file) {
  VocFile parsed;
  const auto failed = [&](const std::exception& error) {
    return VocFile{{.problem = fmt::format("{} cannot be read: {}", file.path, error.what())}};
  };
  try {
    parse_voc(file, parsed);
  } catch (const DataError& error) {
    return failed(error);
  } catch (const tree::ptree_error& error) {
    return failed(error);
  }
  return parsed;
}

bool is_voc_file(const std::string& path) {
  const std::string head = head_of(path, 512);
  return head.find("<annotation>") != std::string::npos ||
         head.find("<annotation ") != std::string::npos;
}

void number_classes(VocFile& file, const std::vector<std::string>& classes) {
  for (std::size_t i = 0; i < file.names.size(); ++i) {
    const auto found = std::ranges::find(classes, file.names[i]);
    if (found == classes.end())
      file.image.problem =
          fmt::format("the class '{:.80}' is unknown: the list of classes lacks it", file.names[i]);
    file.image.objects[i].label = found - classes.begin();
  }
}

}  // namespace

AnnotatedImages find_voc(Site& site) {
  if (site.names_a_file() || std::ranges::none_of(site.glimpsed({".xml"}), is_voc_file)) return {};
  PairedImages images(site, [&](const DataFile& file) {
    // A folder such as labelled may have both, and any other picture among annotations is a mask.
    return site.place_of(file.path).kind != FolderKind::annotations ||
           !head_of(file.path.substr(0, file.path.rfind('.')) + ".xml", 1).empty();
  });
  const PairedImages::Partners files = images.pair_with(
      [](const DataFile& file) { return lower_case_extension(file.path) == ".xml"; });
  if (files.empty()) return {};
  AnnotatedImages all{
      .annotations = {.warnings = images.warnings()}, .has_boxes = true, .has_difficulty = true};
  PairedImages::Chosen chosen =
      images.choose(files, image_sets(site, site.wants("mask") ? "segmentation" : "main"));
  if (chosen.images.empty() || site.has_class_folders(chosen.images)) return {};

  // The classes are those of all the splits, so that each has the same numbers.
  std::vector<VocFile> parsed(files.size());
  std::set<std::string> names;
  for (std::size_t i = 0; i < files.size(); ++i) {
    check_not_stopped(site.options().stop);
    if (files[i] != nullptr) parsed[i] = read_voc(*files[i]);
    names.insert(parsed[i].names.begin(), parsed[i].names.end());
  }
  all.class_names = site.listed_classes({"/labels.txt", "/classes.txt"});
  if (all.class_names.empty()) all.class_names.assign(names.begin(), names.end());
  all.images = std::move(chosen.images);
  for (std::size_t i = 0; i < all.images.size(); ++i) {
    if (!chosen.places[i]) continue;
    VocFile& file = parsed[*chosen.places[i]];
    number_classes(file, all.class_names);
    file.image.image = std::move(all.images[i].image);
    file.image.id = all.images[i].id;
    all.images[i] = std::move(file.image);
  }
  const PairedImages::Partners masks = images.pair_with([](const DataFile& file) {
    return file.path.find("/SegmentationClass/") != std::string::npos;
  });
  const auto has_mask = [&](const std::optional<std::size_t>& place) {
    return place && masks[*place] != nullptr;
  };
  if (site.wants("mask") ? std::ranges::any_of(chosen.places, has_mask)
                         : std::ranges::all_of(chosen.places, has_mask))
    add_masks(site, masks, chosen, all);
  return all;
}

}  // namespace stoker::detail
