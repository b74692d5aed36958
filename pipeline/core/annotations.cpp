#include "stoker/pipeline/core/annotations.h"

#include <algorithm>
#include <charconv>
#include <memory>

#include <fmt/format.h>

#include "stoker/pipeline/core/suggest.h"
#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

// A list may be written as Python prints one.
std::vector<std::string_view> listed_words(std::string_view text) {
  constexpr std::string_view around = " \t[]()'\"";
  std::vector<std::string_view> words;
  while (!text.empty()) {
    std::string_view word = text.substr(0, text.find(','));
    text.remove_prefix(std::min(word.size() + 1, text.size()));
    word.remove_prefix(std::min(word.find_first_not_of(around), word.size()));
    if (!word.empty()) words.push_back(word.substr(0, word.find_last_not_of(around) + 1));
  }
  return words;
}

std::uint32_t colour_in(std::string_view word) {
  const bool is_hex = word.starts_with('#');
  const std::string_view digits = word.substr(is_hex ? 1 : 0);
  const char* const end = std::to_address(digits.end());
  std::uint32_t value = 0;
  const auto read = std::from_chars(std::to_address(digits.begin()), end, value, is_hex ? 16 : 10);
  if (read.ec == std::errc() && read.ptr == end && (is_hex ? digits.size() == 6 : value <= 255))
    return is_hex ? value : value * 0x010101U;
  throw ConfigError(
      fmt::format("mask_values must be indices, binary, or each class's level or colour, as in "
                  "0,127,255 or #000000,#ff0000, and not '{}'",
                  word));
}

}  // namespace

TargetList parse_targets(std::string_view text) {
  const std::vector<std::string> known{"mask",      "boxes",          "classes", "crowd",
                                       "keypoints", "instance_masks", "caption", "none"};
  TargetList targets;
  for (const std::string_view word : listed_words(text)) {
    const std::string name(word.substr(0, word.find('=')));
    if (std::ranges::count(known, name) == 0) throw_unknown_name("target", name, known);
    targets[name] = word.substr(std::min(name.size() + 1, word.size()));
  }
  if (targets.size() > 1 && targets.contains("none"))
    throw ConfigError("targets has none beside others");
  return targets;
}

void set_box_format(std::string_view text, Annotations& annotations) {
  const std::vector<std::string> known{"xyxy",     "xywh",     "cxcywh",     "yxyx",
                                       "rel_xyxy", "rel_xywh", "rel_cxcywh", "rel_yxyx"};
  const auto found = std::ranges::find(known, text);
  if (found == known.end()) throw_unknown_name("box_format", text, known);
  annotations.box_format = static_cast<BoxFormat>(1 + ((found - known.begin()) % 4));
  annotations.are_shares = text.starts_with("rel_");
}

MaskReading parse_mask_values(std::string_view text) {
  MaskReading reading{.is_binary = text == "binary"};
  if (reading.is_binary || text == "indices") return reading;
  for (const std::string_view word : listed_words(text)) {
    const std::uint32_t colour = colour_in(word);
    if (std::ranges::count(reading.colours, colour) > 0 || reading.colours.size() == 255)
      throw ConfigError("mask_values takes up to 255 values, each once");
    reading.colours.push_back(colour);
  }
  return reading;
}

void check_flip_joints(const std::vector<std::int64_t>& joints) {
  for (std::int64_t joint = 0; const std::int64_t other : joints) {
    if (other < 0 || other >= std::ssize(joints) || joints[other] != joint++) {
      throw ConfigError(
          "flip_joints must give each joint its mirror image, counted from 0, so that two flips "
          "change nothing: 0,2,1 swaps the second and the third.");
    }
  }
}

}  // namespace stoker::detail
