// How a saved state knows a catalog's files and labels. The declarations are in core/catalog.h.

#include <algorithm>
#include <filesystem>
#include <string_view>

#include <fmt/format.h>

#include "stoker/pipeline/core/catalog.h"
#include "stoker/pipeline/io/patterns.h"
#include "stoker/pipeline/layout/saved_reading.h"
#include "stoker/runtime/state/state.h"

namespace stoker {

std::string Catalog::fingerprint() const {
  // Patterns may mix relative and absolute paths.
  const std::string here = std::filesystem::current_path();
  std::vector<std::string> paths;
  paths.reserve(files_.size());
  for (const DataFile& file : files_) paths.push_back(detail::full_name(file, here));
  std::string_view common = paths.empty() ? std::string_view() : paths[0];
  for (const std::string& path : paths) {
    common = {common.begin(), std::ranges::mismatch(common, path).in1};
  }
  const std::size_t folder = common.rfind('/') + 1;

  std::uint64_t hash = 0;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    hash = detail::stable_hash(std::string_view(paths[i]).substr(folder), hash + files_[i].size);
  }
  std::string of_files = fmt::format("{}:{}-files:{:016x}", info_.format, files_.size(), hash);
  if (!may_have_labels_) return of_files;
  return fmt::format("{}{}{:x}", of_files, detail::labels_mark, labels_stamp_);
}

bool Catalog::is_same_data(std::string_view saved_fingerprint) const {
  return detail::is_same_reading(*this, saved_fingerprint);
}

}  // namespace stoker
