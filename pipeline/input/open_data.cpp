// Finding data among all the formats that Stoker has.

#include <algorithm>
#include <exception>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/core/catalog_access.h"
#include "stoker/pipeline/dataset.h"
#include "stoker/pipeline/image/targets/survey.h"
#include "stoker/pipeline/input/presets.h"
#include "stoker/pipeline/io/patterns.h"
#include "stoker/pipeline/layout/class_names.h"
#include "stoker/pipeline/layout/finding.h"
#include "stoker/pipeline/layout/label_tables/loaded_table.h"
#include "stoker/pipeline/layout/relabelling.h"
#include "stoker/pipeline/text/token_catalog.h"

namespace stoker {
namespace {

// Hugging Face gives such a split the label -1.
bool has_known_labels(const DataInfo& data) {
  if (!data.has(FieldRole::label)) return false;
  const bool has_numbers =
      data.is_table && find_field(data.fields, data.label_field)->dtype != DType::string;
  const auto is_known = [&](const Record& sample) {
    try {
      return stored_label(sample, data) != -1;
    } catch (const DataError&) {
      return false;
    }
  };
  return !has_numbers || data.samples.empty() || std::ranges::any_of(data.samples, is_known);
}

// A competition's test split has its images, and keeps their labels to itself.
bool is_unlabelled_test_split(const Catalog& data, const OpenOptions& options) {
  const auto is_other = [](const DataLayout::Split& split) {
    return split.role == SplitRole::validation && !split.is_read;
  };
  const bool wants_labels = data.info().has(FieldRole::image) || data.info().has(FieldRole::label);
  return options.split == "auto" && options.use == SplitUse::evaluation && wants_labels &&
         !has_known_labels(data.info()) && std::ranges::any_of(data.layout().splits, is_other);
}

// Where a table's labels are names, the classes are those names in the order of their bytes.
bool has_unlisted_classes(const DataInfo& data) {
  const Field* label = find_field(data.fields, data.label_field);
  return data.encoding == Encoding::row && data.has(FieldRole::image) && label != nullptr &&
         label->dtype == DType::string && data.class_names.empty();
}

std::vector<std::string> names_of_labels(const Catalog& data, const std::stop_token& stop) {
  const Schema wanted{
      {.name = data.info().label_field, .dtype = DType::string, .is_optional = true}};
  const std::unique_ptr<FieldReader> reader = data.info().encoding->reader(data.info(), wanted);
  std::set<std::string, std::less<>> names;
  detail::visit_records(data, std::vector{wanted[0].name}, stop,
                        [&](const Record& row, const Identity&) {
                          Value value;
                          reader->read(row, {&value, 1});
                          if (value.strings.size() == 1 && !names.contains(value.strings[0]))
                            names.emplace(value.strings[0]);
                          return true;
                        });
  return {names.begin(), names.end()};
}

// As Hugging Face's tables do, in each file.
bool has_own_class_list(const Catalog& data) {
  return data.info().is_table && !data.info().holds_out_files &&
         data.info().has(FieldRole::label) && !data.info().class_names.empty() &&
         data.layout().labels_files.empty();
}

std::shared_ptr<const Catalog> with_classes_of(const Catalog& training,
                                               const std::shared_ptr<const Catalog>& data) {
  const std::vector<std::string>& names = training.info().class_names;
  if (names.empty() || names == data->info().class_names) return data;
  detail::JoinedNames joined;
  joined.add(names);
  std::vector<std::int64_t> labels = joined.add(data->info().class_names);
  if (joined.names().size() > names.size()) {
    throw ConfigError(fmt::format("{} has the class '{}', which the training split lacks.",
                                  data->name(), joined.names().back()));
  }
  return detail::relabelled(
      data, {names, {std::move(labels)}, std::vector<std::uint32_t>(data->files().size())});
}

void check_all_apply(const OpenOptions& options, const Catalog& data) {
  const DataInfo& info = data.info();
  const bool has_label_table = info.is_table && info.format == "image_folder";
  const auto require = [&](bool is_set, bool applies, std::string_view option,
                           std::string_view kind) {
    if (!is_set || applies || options.is_part) return;
    throw ConfigError(fmt::format("{} is for {}, and {} is in the format {}. Leave it out.", option,
                                  kind, data.name(), info.format));
  };
  const bool has_csv = info.format == "csv" || has_label_table;
  require(!options.tables.csv_delimiter.empty(), has_csv, "csv_delimiter", "CSV files");
  require(options.tables.csv_header.has_value(), has_csv, "csv_header", "CSV files");
  require(!options.tables.label_separator.empty(), has_label_table, "label_separator",
          "a table of labels beside images");
  require(!options.token_dtype.empty(), info.format == "tokens", "token_dtype", "files of tokens");
}

// Megatron's files are known by the prefix that they share.
detail::Matches expand_with_prefixes(std::vector<std::string>& patterns,
                                     const OpenOptions& options) {
  try {
    return detail::expand_patterns(patterns, options.remote, options.stop);
  } catch (const ConfigError&) {
    const std::exception_ptr problem = std::current_exception();
    const auto has_match = [&](const std::string& pattern) {
      try {
        detail::expand_patterns({&pattern, 1}, options.remote, options.stop);
        return true;
      } catch (const ConfigError&) {
        return false;
      }
    };
    for (std::string& pattern : patterns) {
      if (has_match(pattern)) continue;
      pattern += ".idx";
      if (!has_match(pattern)) std::rethrow_exception(problem);
    }
    return detail::expand_patterns(patterns, options.remote, options.stop);
  }
}

std::shared_ptr<const Catalog> open_patterns(std::vector<std::string> patterns,
                                             OpenOptions options) {
  detail::Matches matches = expand_with_prefixes(patterns, options);
  if (options.format.empty() && !matches.files.empty() &&
      text::detail::has_remote_index(matches.files[0], options)) {
    options.format = "tokens";
  }
  if (options.annotations.targets != "none" || !options.format.empty())
    return detail::open_matches(patterns, std::move(matches), options);
  try {
    return detail::open_matches(patterns, matches, options);
  } catch (const ConfigError&) {
    // Images that need no labels may lie in any folders.
    const std::exception_ptr problem = std::current_exception();
    options.format = "images";
    try {
      return detail::open_matches(patterns, std::move(matches), options);
    } catch (const ConfigError&) {
      std::rethrow_exception(problem);
    }
  }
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
  all.formats.push_back(&text::detail::token_format(!all.token_dtype.empty()));
  const auto open = [&](const OpenOptions& how) {
    return open_patterns({patterns.begin(), patterns.end()}, how);
  };
  std::shared_ptr<const Catalog> data = open(all);
  if (is_unlabelled_test_split(*data, all)) {
    all.use = SplitUse::validation;
    if (auto other = open(all); has_known_labels(other->info())) data = std::move(other);
  }
  const bool has_training =
      std::ranges::any_of(data->layout().splits, [](const DataLayout::Split& split) {
        return split.role == SplitRole::train && !split.is_read;
      });
  all.split = "train";
  if (has_unlisted_classes(data->info())) {
    detail::CatalogAccess::name_classes(
        *data, names_of_labels(has_training ? *open(all) : *data, all.stop));
  } else if (has_training && has_own_class_list(*data)) {
    data = with_classes_of(*open(all), data);
  }
  check_all_apply(options, *data);
  image::detail::survey_annotations(*data, options);
  const auto again = [own = std::vector(patterns.begin(), patterns.end())](
                         const OpenOptions& other) { return open_data(own, other); };
  detail::CatalogAccess::set_origin(*data, {options, again});
  return data;
}

Dataset read(const std::string& pattern, const SourceOptions& options, const OpenOptions& open) {
  return Dataset(open_data({&pattern, 1}, open), options);
}

}  // namespace stoker
