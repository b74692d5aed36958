#include "stoker/tools/inspect/inspect.h"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "stoker/pipeline/core/located.h"
#include "stoker/pipeline/dataset.h"
#include "stoker/pipeline/formats/read_plan.h"
#include "stoker/pipeline/input/class_order.h"
#include "stoker/tools/inspect/record_findings.h"

namespace stoker {
namespace {

using detail::Findings;

std::string compression_of_all(const Catalog& data) {
  std::set<std::string> found;
  for (std::size_t i = 0; i < data.files().size(); ++i) found.emplace(data.compression(i));
  found.erase("");
  if (found.empty()) return "none";
  return found.size() == 1 ? *found.begin() : "mixed";
}

std::uint64_t files_passed_over(const DataLayout& layout) {
  namespace fs = std::filesystem;
  std::uint64_t count = layout.passed_over_files;
  for (const std::string& folder : layout.passed_over_folders) {
    std::error_code error;
    for (fs::recursive_directory_iterator entry(
             folder, fs::directory_options::skip_permission_denied, error);
         !error && entry != fs::recursive_directory_iterator(); entry.increment(error)) {
      std::error_code unknown;
      count += entry->is_directory(unknown) ? 0 : 1;
    }
  }
  return count;
}

void summarize(const FieldContent& content, FieldSummary& field) {
  field.types.emplace(content.type);
  ++field.records;
  field.min_length = std::min(field.min_length, content.length);
  field.max_length = std::max(field.max_length, content.length);
}

void add_targets(const detail::TargetFindings& found, Inspection& result) {
  for (const std::int64_t label : found.classes) ++result.objects[label];
  for (std::size_t label = 0; label < found.mask_classes.size(); ++label) {
    if (found.mask_classes[label]) ++result.mask_classes[static_cast<std::int64_t>(label)];
  }
  result.images_without_objects += found.classes.empty() && found.mask_classes.none() ? 1 : 0;
  result.cut_boxes += found.cut_boxes;
  result.empty_boxes += found.empty_boxes;
}

void warn_of_targets(const Annotations& stored, const std::string& first_cut, Inspection& result) {
  std::vector<std::string>& warnings = result.warnings;
  warnings.insert(warnings.end(), stored.warnings.begin(), stored.warnings.end());
  for (const std::string& doubt : {stored.mask_doubt, stored.box_doubt}) {
    if (!doubt.empty()) warnings.push_back("They were not checked, since " + doubt);
  }
  if (result.cut_boxes > 0) {
    warnings.push_back(
        fmt::format("Boxes that reach outside their image, and are cut to it: {}, such as in {}.",
                    result.cut_boxes, first_cut));
  }
  if (result.empty_boxes > 0)
    warnings.push_back(
        fmt::format("Boxes that have no area, and are dropped: {}.", result.empty_boxes));
}

// Returns what to say of the images that the decoders complained about.
std::string add_all(Stream<Findings>& findings, const DataInfo& data, Inspection& result) {
  std::string first_cut;
  std::uint64_t irregular = 0;
  std::string first;
  for (const Findings& found : findings) {
    ++result.records;
    result.payload_bytes += found.payload_bytes;
    if (found.targets) add_targets(*found.targets, result);
    if (first_cut.empty()) first_cut = found.place_of_cut_box;
    if (found.label) ++result.labels[*found.label];
    for (const FieldContent& content : found.fields)
      summarize(content, (content.is_step ? result.feature_lists : result.fields)[content.name]);
    for (const image::ImageFacts& image : found.images) {
      ++result.image_formats[std::string(image.format)];
      result.exif_oriented += image.orientation != 1 ? 1 : 0;
      if (!image.warning.empty() && irregular++ == 0) first = image.warning;
    }
  }
  warn_of_targets(data.annotations, first_cut, result);
  if (irregular == 0) return "";
  return fmt::format("{} of the images decoded in full, but with a complaint. The first is {}.",
                     irregular, first);
}

std::string unlike_samples(const Inspection& found) {
  const auto rare = std::ranges::find_if(found.fields, [&](const auto& field) {
    return field.second.records < found.records && !field.second.types.contains("image");
  });
  if (rare == found.fields.end()) return "";
  return fmt::format(
      "Only {} of the {} samples have a .{}. If all should, the archive is not in the order of its "
      "names: make it with tar --sort=name.",
      rare->second.records, found.records, rare->first);
}

}  // namespace

Inspection inspect(const std::shared_ptr<const Catalog>& data, const InspectOptions& options) {
  const DataInfo& info = data->info();
  const detail::Requirements required = detail::requirements_of(info);
  const std::size_t first_test_file = data->files().size() - data->layout().last_test_files;
  image::Decoding decoding = options.decoding;
  decoding.max_pixels = options.max_pixels;
  std::atomic<std::uint64_t> in_archives = 0;
  detail::Records records = data->read({.held_records = 4096, .passed_over = &in_archives});
  const auto examine = [&, fetch = records.fetch](Record record, Context& context) {
    Findings found = detail::at_record(*data, context.identity(), record.offset, [&] {
      if (record.unfetched > 0) fetch(record, context.identity(), context.stop_token());
      if (context.identity().file < first_test_file || !info.encoding->is_self_describing() ||
          detail::has_label(record, info))
        return detail::examine(record, info, required, decoding);
      Findings unlabelled = detail::examine(record, info, {}, decoding);
      unlabelled.label.reset();
      return unlabelled;
    });
    if (found.targets && found.targets->cut_boxes > 0)
      found.place_of_cut_box = to_string(data->locate(context.identity(), record.offset));
    for (image::ImageFacts& image : found.images) {
      if (image.warning.empty()) continue;
      image.warning.insert(0, to_string(data->locate(context.identity(), record.offset)) + ": ");
    }
    return found;
  };
  Stream<Findings> findings =
      std::move(records.flow)
          .map(examine, {.execution = records.fetch ? Execution::adaptive : Execution::compute})
          .start({.on_error = OnError::skip, .max_errors = UINT64_MAX, .on_skip = options.on_bad});
  Inspection result;
  const std::string complaints = add_all(findings, info, result);
  result.warnings.push_back(complaints);
  result.bad_records = findings.statistics().skipped;
  if (required.image) {
    result.unlabelled = result.records;
    for (const auto& [label, count] : result.labels) result.unlabelled -= count;
  }
  result.compression = compression_of_all(*data);
  result.passed_over = in_archives + files_passed_over(data->layout());
  if (info.format == "webdataset") result.warnings.push_back(unlike_samples(result));
  if (required.image) result.warnings.push_back(detail::poor_mixing({}, data, &result.labels));
  std::erase(result.warnings, "");
  return result;
}

}  // namespace stoker
