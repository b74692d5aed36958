#include "stoker/pipeline/layout/label_tables/image_index.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>
#include <tuple>
#include <utility>

#include "stoker/pipeline/formats/field_names.h"
#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/formats/side_files.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/pipeline/layout/split_names.h"

namespace stoker::detail {
namespace {

std::string_view without_image_ending(std::string_view name) {
  return has_image_name({std::string(name)}) ? name.substr(0, name.rfind('.')) : name;
}

std::string_view last_part(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

// How many parts two paths have in common at their ends.
std::size_t common_ending(std::string_view a, std::string_view b) {
  std::size_t parts = 0;
  for (; !a.empty() && !b.empty() && last_part(a) == last_part(b); ++parts) {
    a.remove_suffix(std::min(last_part(a).size() + 1, a.size()));
    b.remove_suffix(std::min(last_part(b).size() + 1, b.size()));
  }
  return parts;
}

// Any column of numbers matches pictures that happen to be numbered, so its name has to say that it
// is of files. Plain tables have an id too, which is not taken to point into many class folders.
bool may_number_images(const std::string& column, std::size_t folders) {
  constexpr std::size_t one_for_each_split = 3;
  const std::string lower = lower_case(column);
  const auto has = [&](std::string_view word) { return lower.find(word) != std::string::npos; };
  constexpr auto words = std::to_array<std::string_view>({"image", "img", "file", "photo", "path"});
  if (std::ranges::any_of(words, has) || has_word(lower, "picture")) return true;
  return (has_word(lower, "id") || lower == "name") && folders <= one_for_each_split;
}

}  // namespace

SplitRole role_of_folders(std::string_view path, std::string_view base) {
  SplitRole role = SplitRole::none;
  path.remove_prefix(path.starts_with(base) ? base.size() : 0);
  for (const std::filesystem::path& part : std::filesystem::path(path).parent_path()) {
    const SplitName name = split_of_folder(part.native());
    if (name.is_plain()) role = name.role;
  }
  return role;
}

ImageIndex::ImageIndex(std::span<const DataFile> images, std::string base)
    : images_(images), base_(std::move(base)) {
  for (std::size_t i = 0; i < images.size(); ++i)
    by_stem_[without_image_ending(last_part(images[i].path))].push_back(i);
}

std::vector<std::size_t> ImageIndex::find(std::string name, const DataFile& table,
                                          SplitRole role) const {
  std::ranges::replace(name, '\\', '/');
  const std::string_view stem = without_image_ending(name);
  const auto namesakes = by_stem_.find(last_part(stem));
  if (namesakes == by_stem_.end()) return {};
  std::vector<std::size_t> best;
  std::tuple<std::size_t, bool, bool, bool> best_fit;
  for (const std::size_t index : namesakes->second) {
    const std::string& path = images_[index].path;
    // The test split's image of that name does not stand in for a training image that is missing.
    const SplitRole own = role_of_folders(path, base_);
    const std::size_t parts = common_ending(without_image_ending(path), stem);
    if (parts == 1 && is_held_out(own) && role == SplitRole::train) continue;
    const std::tuple fit(parts, path.starts_with(folder_of(table)),
                         own == (role == SplitRole::none ? SplitRole::train : role),
                         path.ends_with(last_part(name)));
    if (best.empty() || fit > best_fit) {
      best.clear();
      best_fit = fit;
    }
    if (fit == best_fit) best.push_back(index);
  }
  return best;
}

// Labels from 0 to 9 name the images 0.jpg to 9.jpg too, and so does a column that numbers the
// rows.
std::optional<std::size_t> ImageIndex::column_of_names(const LoadedTable& table,
                                                       const std::string& image_field) const {
  constexpr std::size_t most_rows = 200;
  const std::size_t rows = std::min(table.size(), most_rows);
  std::optional<std::size_t> best;
  std::tuple<bool, bool, bool, bool, std::size_t, bool> best_fit;
  for (std::size_t column = 0; column < table.columns().size(); ++column) {
    const Field& field = table.columns()[column];
    std::set<std::string> different;
    std::size_t found = 0;
    bool counts_rows = true;
    bool are_numbers = true;
    std::set<std::string> folders;
    for (std::size_t row = 0; row < rows; ++row) {
      std::string name = table.text(row, column);
      counts_rows &= name == std::to_string(row + (table.text(0, column) == "1" ? 1 : 0));
      std::ranges::replace(name, '\\', '/');
      const auto namesakes = by_stem_.find(last_part(without_image_ending(name)));
      if (namesakes == by_stem_.end()) continue;
      are_numbers &= without_digits(name).empty();
      for (const std::size_t image : namesakes->second) {
        if (are_numbers) folders.insert(folder_of(images_[image]));
      }
      different.insert(std::move(name));
      ++found;
    }
    const std::tuple fit(field.name == image_field, !has_label_name(field.name),
                         10 * different.size() > 9 * found, !counts_rows, different.size(),
                         field.dtype == DType::string);
    const bool repeats_numbers = field.dtype != DType::string && 4 * different.size() < found;
    if (are_numbers && field.name != image_field && !may_number_images(field.name, folders.size()))
      continue;
    if (found == 0 || 2 * found < rows || repeats_numbers || (best && fit <= best_fit)) continue;
    best = column;
    best_fit = fit;
  }
  return best;
}

}  // namespace stoker::detail
