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

// Returns what to say of the images that the decoders complained about.
std::string add_all(Stream<Findings>& findings, Inspection& result) {
  std::uint64_t irregular = 0;
  std::string first;
  for (const Findings& found : findings) {
    ++result.records;
    result.payload_bytes += found.payload_bytes;
    if (found.label) ++result.labels[*found.label];
    for (const FieldContent& content : found.fields)
      summarize(content, (content.is_step ? result.feature_lists : result.fields)[content.name]);
    for (const image::ImageFacts& image : found.images) {
      ++result.image_formats[std::string(image.format)];
      result.exif_oriented += image.orientation != 1 ? 1 : 0;
      if (!image.warning.empty() && irregular++ == 0) first = image.warning;
    }
  }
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
  result.warnings.push_back(add_all(findings, result));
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
