#include "stoker/tools/summary/projector.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <iterator>

#include <fmt/format.h>

#include "stoker/pipeline/core/numbers.h"
#include "stoker/pipeline/image/preview.h"
#include "stoker/pipeline/io/atomic_file.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/runtime/messages/utf8.h"

namespace stoker::detail {
namespace {

std::string pbtxt_string(std::string_view text) {
  std::string escaped;
  for (const char letter : as_utf8(text)) {
    const auto byte = static_cast<unsigned char>(letter);
    escaped += std::isalnum(byte) != 0 ? std::string(1, letter) : fmt::format("\\{:03o}", byte);
  }
  return '"' + escaped + '"';
}

// The format has no escapes, and a blank line would move every label after it.
std::string tsv_cell(std::string_view text) {
  std::string cell = as_utf8(text);
  std::ranges::replace_if(cell, [](unsigned char letter) { return letter < ' '; }, ' ');
  return trim(cell).empty() ? "-" : cell;
}

std::string vectors_tsv(const Array& vectors) {
  const Numbers numbers(vectors);
  const auto dimensions = static_cast<std::size_t>(vectors.shape()[1]);
  std::string tsv;
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    fmt::format_to(std::back_inserter(tsv), "{:.5g}{}", std::isfinite(numbers[i]) ? numbers[i] : 0,
                   (i + 1) % dimensions == 0 ? '\n' : '\t');
  }
  return tsv;
}

// A single column must have no heading.
std::string labels_tsv(const std::map<std::string, std::vector<std::string>>& columns) {
  std::string tsv;
  const auto add_line = [&](const auto& text_of) {
    for (const auto& column : columns) tsv.append(tsv_cell(text_of(column))).push_back('\t');
    tsv.back() = '\n';
  };
  if (columns.size() > 1) add_line([](const auto& column) { return column.first; });
  for (std::size_t row = 0; row < columns.begin()->second.size(); ++row) {
    add_line([row](const auto& column) { return column.second[row]; });
  }
  return tsv;
}

// The projector wants as many rows as columns.
std::string sprite_png(const Array& thumbnails) {
  Shape shape = thumbnails.shape();
  const auto side = static_cast<std::int64_t>(std::ceil(std::sqrt(shape[0])));
  shape[0] = side * side - shape[0];
  const Array blanks(DType::uint8, shape, Buffer::copy_of(std::string(element_count(shape), '\0')));
  return image::detail::draw_grid(std::array{thumbnails, blanks}, image::Layout::channels_last,
                                  /*gap=*/0)
      .bytes;
}

}  // namespace

void Projector::write(const std::string& tag, const Embeddings& embeddings) {
  auto entry = std::ranges::find(entries_, tag, &Entry::tag);
  if (entry == entries_.end()) entry = entries_.insert(entry, {tag});
  std::error_code shows_below;
  std::filesystem::create_directories(folder_, shows_below);
  const auto stored = [&](std::string_view ending, std::string_view content) {
    std::string name = fmt::format("embeddings-{}{}", entry - entries_.begin(), ending);
    write_atomically(folder_ / name, content);
    return name;
  };

  std::string config = fmt::format("  tensor_name: {}\n  tensor_path: \"{}\"\n", pbtxt_string(tag),
                                   stored(".tsv", vectors_tsv(embeddings.vectors)));
  if (!embeddings.labels.empty()) {
    config += fmt::format("  metadata_path: \"{}\"\n",
                          stored(".labels.tsv", labels_tsv(embeddings.labels)));
  }
  if (const std::optional<Array>& pictures = embeddings.thumbnails) {
    config += fmt::format("  sprite {{ image_path: \"{}\" single_image_dim: [{}, {}] }}\n",
                          stored(".png", sprite_png(*pictures)), pictures->shape()[2],
                          pictures->shape()[1]);
  }
  entry->config = "embeddings {\n" + config + "}\n";

  std::string all;
  for (const Entry& each : entries_) all += each.config;
  write_atomically(folder_ / "projector_config.pbtxt", all);
}

}  // namespace stoker::detail
