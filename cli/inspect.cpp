#include "stoker/tools/inspect/inspect.h"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "stoker/cli/command.h"
#include "stoker/cli/input_report.h"
#include "stoker/cli/tables.h"
#include "stoker/pipeline/input/options/input_flags.h"
#include "stoker/pipeline/input/recipe.h"
#include "stoker/runtime/messages/units.h"

namespace stoker::cli {
namespace {

// `headings` are those of the names and of the counts.
Json add_table(const std::map<std::string, FieldSummary>& fields,
               const std::pair<std::string, std::string>& headings, Report& report) {
  Json json = Json::object();
  std::vector<std::vector<std::string>> rows{{headings.first, "type", "length", headings.second}};
  for (const auto& [name, field] : fields) {
    const std::string type = fmt::format("{}", fmt::join(field.types, " or "));
    json[name] = {{"type", type},
                  {headings.second, field.records},
                  {"min_length", field.min_length},
                  {"max_length", field.max_length}};
    const std::string least =
        field.min_length == field.max_length ? "" : with_commas(field.min_length) + " to ";
    rows.push_back({name, type, least + with_commas(field.max_length), with_commas(field.records)});
  }
  if (rows.size() > 1) report.text += "\n" + format_table(rows, 2);
  return json;
}

void add_fields(const Inspection& found, Report& report) {
  Json fields = add_table(found.fields, {"field", "records"}, report);
  Json lists = add_table(found.feature_lists, {"feature list", "steps"}, report);
  if (fields.empty() && lists.empty() && found.records > 0) {
    report.text += "The records have no named fields with a value.\n";
  }
  report.json["fields"] = std::move(fields);
  report.json["feature_lists"] = std::move(lists);
}

void add_images(const Inspection& found, const DataInfo& info, Report& report) {
  if (!info.shape.empty()) {
    report.json["image_shape"] = info.shape;
    report.text += "Images have the shape " + to_string(info.shape) + ".\n";
  }
  report.json["image_formats"] = found.image_formats;
  report.json["exif_oriented"] = found.exif_oriented;
  if (found.image_formats.empty()) return;
  std::vector<std::string> counts;
  counts.reserve(found.image_formats.size());
  for (const auto& [format, count] : found.image_formats)
    counts.push_back(with_commas(count) + " " + format);
  report.text +=
      fmt::format("Images: {}. --exif_orientation would change {}.\n", fmt::join(counts, ", "),
                  found.exif_oriented == 0 ? "none" : with_commas(found.exif_oriented));
}

// `headings` are those of the numbers and of the counts.
Json add_counts(const std::map<std::int64_t, std::uint64_t>& counts,
                std::span<const std::string> names,
                const std::pair<std::string, std::string>& headings, Report& report) {
  constexpr std::size_t most_shown = 20;
  Json json = Json::array();
  std::vector<std::vector<std::string>> rows{
      {headings.first, names.empty() ? "" : "class", headings.second}};
  for (const auto& [label, count] : counts) {
    json.push_back({{headings.first, label}, {headings.second, count}});
    if (rows.size() > most_shown) continue;
    const bool named = label >= 0 && label < std::ssize(names);
    rows.push_back({std::to_string(label), named ? names[label] : "", with_commas(count)});
  }
  if (rows.size() > 1) report.text += "\n" + format_table(rows, 2);
  if (counts.size() > most_shown) {
    report.text +=
        fmt::format("  and {} more, up to {} {}\n", with_commas(counts.size() - most_shown),
                    headings.first, counts.rbegin()->first);
  }
  return json;
}

void add_labels(const Inspection& found, const DataInfo& info, Report& report) {
  report.json["class_names"] = info.class_names;
  report.json["labels"] = add_counts(found.labels, info.class_names, {"label", "records"}, report);
  if (!found.mask_classes.empty()) {
    const auto names =
        info.annotations.has_objects() ? std::span<const std::string>() : info.class_names;
    report.json["mask_classes"] = add_counts(found.mask_classes, names, {"value", "masks"}, report);
  }
  if (info.annotations.boxes.empty() || !found.labels.empty()) return;
  report.json["objects"] =
      add_counts(found.objects, info.class_names, {"label", "objects"}, report);
  report.json["images_without_objects"] = found.images_without_objects;
  report.json["cut_boxes"] = found.cut_boxes;
  report.json["empty_boxes"] = found.empty_boxes;
  if (found.images_without_objects > 0)
    report.text += fmt::format("Without objects, and kept: {}.\n",
                               counted(found.images_without_objects, "image"));
}

// How many files of a split are read, or why none is.
std::string files_words(const DataLayout::Split& split) {
  if (!split.is_read) return "not read";
  return with_commas(split.files) + (split.has_labels ? "" : ", without labels");
}

void add_layout(const Inspection& found, const DataLayout& layout, Report& report) {
  Json splits = Json::array();
  std::vector<std::vector<std::string>> rows{{"split", "is for", "in", "files"}};
  for (const DataLayout::Split& split : layout.splits) {
    splits.push_back({{"name", split.name},
                      {"role", to_string(split.role)},
                      {"path", split.path},
                      {"has_labels", split.has_labels},
                      {"read", split.is_read},
                      {"files", split.files}});
    rows.push_back({split.name, to_string(split.role), split.path, files_words(split)});
  }
  report.json["splits"] = std::move(splits);
  report.json["unlabelled"] = found.unlabelled;
  report.json["labels_files"] = layout.labels_files;
  report.json["passed_over"] = found.passed_over;
  report.json["passed_over_folders"] = layout.passed_over_folders;
  if (!layout.labels_files.empty())
    report.text +=
        fmt::format("The classes are named by {}.\n", fmt::join(layout.labels_files, ", "));
  if (found.passed_over > 0) {
    report.text +=
        fmt::format("Passed over as no data: {}, such as {}.\n", counted(found.passed_over, "file"),
                    layout.notable == 0 ? "hidden ones, notes and copies"
                                        : fmt::to_string(fmt::join(layout.first_notable, ", ")));
  }
  if (rows.size() > 1) report.text += "\n" + format_table(rows, 3) + "\n";
}

std::string soundness_words(const Inspection& found, const DataLayout& layout) {
  if (found.bad_records > 0) return "Besides them, " + counted(found.bad_records, "bad record");
  if (found.unlabelled > 0)
    return "No bad record, but " + counted(found.unlabelled, "image") + " without a label";
  if (!found.warnings.empty())
    return "No bad record, but see the " +
           std::string(found.warnings.size() == 1 ? "warning" : "warnings");
  return layout.notable > 0 ? "No bad record, but see what was passed over" : "All are sound";
}

class Inspect final : public Command {
 public:
  std::string description() const override {
    return R"(Reads the data once, checks its checksums, decodes its images, and says what it holds.
Bad records are listed on standard error, and make the exit status 1. A PATH is a file, a
folder, a glob, name@N, a URL or pipe:COMMAND, perhaps with a {000..127} range.

  stoker inspect 'flowers/train-*'

It reads every split unless --split names one, and lists each with its role, its folder and
whether it has labels. If the first records are labelled images, all must be, with labels in
range. It counts the files that were passed over, and the images that --exif_orientation would
change. It warns of files that are sorted by class, of tars whose samples differ in their files,
and of images that decode in full but with a complaint.

With --json it gives `format`, `compression`, `records` (the sound ones), `bad_records`,
`fields`, `feature_lists`, `labels`, `image_formats`, `exif_oriented`, `splits`, `unlabelled`,
`labels_files`, `passed_over`, `passed_over_folders`, `problems` and `warnings`.)";
  }

  void declare(Flags& flags) override {
    flags.positionals("PATH...", paths_);
    flags.add({.name = "data",
               .help = "The same as a PATH.",
               .placeholder = "PATTERN",
               .set = [this](std::string_view path) { paths_.emplace_back(path); },
               .repeatable = true});
    flags.add("split", options_.dataset_split_name, "Reads only this split. auto reads them all.")
        .aliases = {"dataset_split_name"};
    flags.add("labels_offset", options_.labels_offset,
              "As in training. The names in a labels.txt may begin at this label.");
    using detail::Topic;
    detail::add_input_flags(flags, options_, {Topic::layout, Topic::limits, Topic::decoding});
    for (const char* name : {"targets", "box_format", "mask_values", "exif_orientation"})
      detail::add_input_flag(flags, options_, name);
  }

  Report run(const Flags& /*flags*/) override {
    if (paths_.empty()) throw ConfigError("name the data to inspect: stoker inspect PATH...");
    OpenOptions open = detail::open_options_of(options_);
    open.use = SplitUse::inspection;
    const auto data = open_data(paths_, open);
    notice("Data: " + describe(*data, options_));
    Json problems = Json::array();
    const auto list = [&](const DataError& error) {
      notice(error.what());
      constexpr std::size_t most_kept = 1000;
      if (problems.size() < most_kept) problems.push_back(error.what());
    };
    const Inspection found = inspect(data, {.on_bad = list,
                                            .max_pixels = options_.max_pixels,
                                            .decoding = detail::decoding_of(options_)});

    std::uint64_t bytes = 0;
    for (const DataFile& file : data->files()) bytes += file.size;
    const DataInfo& info = data->info();
    Report report{
        {{"format", info.format},
         {"compression", found.compression},
         {"records", found.records},
         {"bad_records", found.bad_records},
         {"files", data->files().size()},
         {"bytes", bytes},
         {"payload_bytes", found.payload_bytes},
         {"problems", problems}},
        fmt::format("{} in {} ({}): {}, compression {}. {}.\n", counted(found.records, "record"),
                    counted(data->files().size(), "file"), detail::format_bytes(bytes), info.format,
                    found.compression, soundness_words(found, data->layout())),
        found.bad_records == 0 ? 0 : 1};
    add_layout(found, data->layout(), report);
    report_warnings(report, found.warnings);
    add_images(found, info, report);
    add_fields(found, report);
    add_labels(found, info, report);
    return report;
  }

 private:
  std::vector<std::string> paths_;
  InputOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_inspect() {
  return std::make_unique<Inspect>();
}

}  // namespace stoker::cli
