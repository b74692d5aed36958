#include "stoker/pipeline/layout/split_names.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "stoker/pipeline/formats/side_files.h"
#include "stoker/pipeline/io/text.h"

namespace stoker::detail {
namespace {

struct Word {
  std::string text;
  std::size_t offset = 0;
};

std::vector<Word> words_of(std::string_view name) {
  const auto is_small = [](char letter) { return letter >= 'a' && letter <= 'z'; };
  const auto is_capital = [](char letter) { return letter >= 'A' && letter <= 'Z'; };
  const auto is_letter = [&](char letter) {
    return is_small(letter) || is_capital(letter) || static_cast<unsigned char>(letter) >= 0x80;
  };
  const std::string lower = lower_case(name);
  std::vector<Word> words;
  for (std::size_t at = 0; at < name.size(); ++at) {
    if (!is_letter(name[at])) continue;
    if (at == 0 || !is_letter(name[at - 1]) || (is_capital(name[at]) && is_small(name[at - 1])))
      words.push_back({.offset = at});
    words.back().text += lower[at];
  }
  return words;
}

bool is_filler(std::string_view word) {
  constexpr auto fillers = std::to_array<std::string_view>(
      {"set",    "sets",  "data",   "dataset", "image", "images", "img", "imgs",
       "photos", "pics",  "labels", "split",   "seg",   "folder", "dir", "files",
       "shards", "batch", "jpg",    "jpeg",    "png",   "x",      "y",   "v"});
  return std::ranges::find(fillers, word) != fillers.end();
}

using Spelling = std::pair<std::string_view, SplitRole>;
constexpr auto spellings = std::to_array<Spelling>(
    {{"train", SplitRole::train},           {"training", SplitRole::train},
     {"trainval", SplitRole::train},        {"val", SplitRole::validation},
     {"valid", SplitRole::validation},      {"validate", SplitRole::validation},
     {"validating", SplitRole::validation}, {"validation", SplitRole::validation},
     {"dev", SplitRole::validation},        {"test", SplitRole::test},
     {"testing", SplitRole::test},          {"eval", SplitRole::test},
     {"evaluation", SplitRole::test},       {"holdout", SplitRole::test},
     {"heldout", SplitRole::test},          {"pred", SplitRole::other},
     {"predict", SplitRole::other},         {"prediction", SplitRole::other},
     {"inference", SplitRole::other},       {"unlabeled", SplitRole::other},
     {"unlabelled", SplitRole::other}});

// A filler may be joined on, as in trainset and xtest. With `any_ending`, so may anything else.
SplitRole role_of_word(std::string_view word, bool any_ending = false) {
  if (word.starts_with('x') || word.starts_with('y')) word.remove_prefix(1);
  for (const auto& [spelling, role] : spellings) {
    if (!word.starts_with(spelling)) continue;
    const std::string_view ending = word.substr(spelling.size());
    if (ending.empty() || is_filler(ending)) return role;
    if (any_ending && (spelling == "train" || spelling == "test")) return role;
  }
  return SplitRole::none;
}

// The last word for a split counts, since a data set's own name comes first and may have one too.
FileSplit split_of_file(std::string_view name, bool any_ending) {
  const std::string lower = lower_case(name);
  for (const auto& [mark, role] :
       {Spelling{"data_batch", SplitRole::train}, Spelling{"t10k", SplitRole::test}}) {
    if (const std::size_t at = lower.find(mark); at != std::string::npos)
      return {role, std::string(name.substr(0, at))};
  }
  FileSplit split;
  for (const Word& word : words_of(name)) {
    const SplitRole role = role_of_word(word.text, any_ending);
    if (role != SplitRole::none && role != SplitRole::other)
      split = {role, std::string(name.substr(0, word.offset))};
  }
  return split;
}

std::vector<FileSplit> each_split(std::span<const DataFile> files, bool any_ending) {
  std::vector<FileSplit> splits;
  splits.reserve(files.size());
  for (const DataFile& file : files) splits.push_back(split_of_file(file_name(file), any_ending));
  return splits;
}

}  // namespace

SplitName split_of_folder(std::string_view name) {
  SplitName split;
  for (const Word& word : words_of(name)) {
    const SplitRole role = role_of_word(word.text);
    if (role == SplitRole::none) {
      if (!is_filler(word.text)) split.rest += word.text + " ";
    } else if (split.role == SplitRole::none || split.role == SplitRole::other) {
      split.role = role;
    } else if (role != split.role && role != SplitRole::other) {
      return {};  // A folder such as train_test_split holds splits, and is none.
    }
  }
  return split;
}

bool is_generic_name(std::string_view name) {
  const std::vector<Word> words = words_of(name);
  return !words.empty() && std::ranges::all_of(words, [](const Word& word) {
    return word.text == "unknown" || word.text == "all" || word.text == "jpegimages" ||
           (word.text.size() > 1 && is_filler(word.text));
  });
}

std::vector<FileSplit> splits_of_files(std::span<const DataFile> files) {
  const auto count = [](const std::vector<FileSplit>& splits, SplitRole role) {
    return static_cast<std::size_t>(std::ranges::count(splits, role, &FileSplit::role));
  };
  std::vector<FileSplit> splits = each_split(files, /*any_ending=*/false);
  if (count(splits, SplitRole::none) == 0) return splits;
  std::vector<FileSplit> loose = each_split(files, /*any_ending=*/true);
  if (count(loose, SplitRole::none) == 0 && count(loose, SplitRole::train) > 0 &&
      count(loose, SplitRole::train) < files.size()) {
    return loose;
  }
  constexpr std::size_t most_kinds_of_shard = 4;
  std::set<std::string> kinds;
  for (std::size_t i = 0; i < files.size() && kinds.size() <= most_kinds_of_shard; ++i) {
    if (splits[i].role == SplitRole::none) kinds.insert(without_digits(file_name(files[i])));
  }
  const bool by_chance =
      kinds.size() > most_kinds_of_shard && count(splits, SplitRole::none) > files.size() / 2;
  return by_chance ? std::vector<FileSplit>(files.size()) : splits;
}

bool has_word(std::string_view name, std::string_view word) {
  const std::string lower = lower_case(name);
  const std::string wanted = lower_case(word);
  const auto is_letter = [&](std::size_t at) {
    return at < lower.size() && lower[at] >= 'a' && lower[at] <= 'z';
  };
  for (std::size_t at = 0; (at = lower.find(wanted, at)) != std::string::npos; ++at) {
    if (!is_letter(at - 1) && !is_letter(at + wanted.size())) return true;
  }
  return false;
}

std::string without_digits(std::string_view name) {
  std::string rest(name);
  std::erase_if(rest, [](char letter) { return letter >= '0' && letter <= '9'; });
  return rest;
}

}  // namespace stoker::detail
