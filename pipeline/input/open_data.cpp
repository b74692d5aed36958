// Finding data among all the formats that Stoker has.

#include <algorithm>
#include <utility>

#include "stoker/pipeline/core/catalog_access.h"
#include "stoker/pipeline/dataset.h"
#include "stoker/pipeline/input/presets.h"
#include "stoker/pipeline/io/patterns.h"
#include "stoker/pipeline/layout/finding.h"

namespace stoker {
namespace {

// A competition's test split has its images, and keeps their labels to itself.
bool is_unlabelled_test_split(const Catalog& data, const OpenOptions& options) {
  const auto is_other = [](const DataLayout::Split& split) {
    return split.role == SplitRole::validation && !split.is_read;
  };
  return options.split == "auto" && options.use == SplitUse::evaluation &&
         data.info().has(FieldRole::image) && !data.info().has(FieldRole::label) &&
         std::ranges::any_of(data.layout().splits, is_other);
}

}  // namespace

std::shared_ptr<const Catalog> open_data(std::span<const std::string> patterns,
                                         const OpenOptions& options) {
  if (patterns.empty()) throw ConfigError("no data was named");
  OpenOptions all = options;
  for (const Format* own : all.formats) {
    if (own == nullptr || own->open == nullptr) throw ConfigError("a format has no open function");
  }
  for (const auto* preset : detail::format_presets()) all.formats.push_back(&preset->format());
  const auto open = [&] {
    return detail::open_matches(patterns, detail::expand_patterns(patterns, all.remote, all.stop),
                                all);
  };
  std::shared_ptr<const Catalog> data = open();
  if (is_unlabelled_test_split(*data, all)) {
    all.use = SplitUse::validation;
    if (auto other = open(); other->info().has(FieldRole::label)) data = std::move(other);
  }
  const auto again = [own = std::vector(patterns.begin(), patterns.end())](
                         const OpenOptions& other) { return open_data(own, other); };
  detail::CatalogAccess::set_origin(*data, {options, again});
  return data;
}

Dataset read(const std::string& pattern, const SourceOptions& options, const OpenOptions& open) {
  return Dataset(open_data({&pattern, 1}, open), options);
}

}  // namespace stoker
