#include "stoker/pipeline/core/catalog.h"

#include <algorithm>
#include <filesystem>
#include <string_view>

#include <fmt/format.h>

#include "stoker/pipeline/core/catalog_access.h"
#include "stoker/pipeline/io/patterns.h"
#include "stoker/pipeline/layout/finding.h"
#include "stoker/pipeline/layout/saved_reading.h"
#include "stoker/runtime/state/state.h"

namespace stoker {

Catalog::Catalog() : origin_(std::make_shared<detail::Origin>()) {}

std::string Catalog::name() const {
  if (files_.empty()) return info_.format;
  if (files_.size() == 1) return files_[0].path;
  return fmt::format("{} (and {} more)", files_[0].path, files_.size() - 1);
}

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
  const std::string of_files =
      fmt::format("{}:{}-files:{:016x}", info_.format, files_.size(), hash);
  if (info_.encoding == Encoding::lc0) return of_files;  // Its sources add marks of their own.
  return fmt::format("{}{}{:x}", of_files, detail::labels_mark, labels_stamp_);
}

bool Catalog::is_same_data(std::string_view saved_fingerprint) const {
  return detail::is_same_reading(*this, saved_fingerprint);
}

Location Catalog::locate(const Identity& identity, std::uint64_t offset) const {
  return {identity.file < files_.size() ? files_[identity.file].path : info_.format,
          identity.record, offset};
}

std::shared_ptr<const Catalog> open_data(std::span<const std::string> patterns,
                                         const OpenOptions& options) {
  if (patterns.empty()) throw ConfigError("no data was named");
  std::shared_ptr<const Catalog> data = detail::open_matches(
      patterns, detail::expand_patterns(patterns, options.remote, options.stop), options);
  const auto again = [own = std::vector(patterns.begin(), patterns.end())](
                         const OpenOptions& other) { return open_data(own, other); };
  detail::CatalogAccess::set_origin(*data, {options, again});
  return data;
}

}  // namespace stoker
