#include "stoker/pipeline/catalog.h"

#include <algorithm>
#include <filesystem>
#include <string_view>

#include <fmt/format.h>

#include "stoker/pipeline/formats/finding.h"
#include "stoker/pipeline/io/patterns.h"
#include "stoker/runtime/detail/state.h"

namespace stoker {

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
  return fmt::format("{}:{}-files:{:016x}", info_.format, files_.size(), hash);
}

Location Catalog::locate(const Identity& identity, std::uint64_t offset) const {
  return {identity.file < files_.size() ? files_[identity.file].path : info_.format,
          identity.record, offset};
}

std::shared_ptr<const Catalog> open_data(std::span<const std::string> patterns,
                                         const OpenOptions& options) {
  if (patterns.empty()) throw ConfigError("no data was named");
  OpenOptions chosen = options;
  if (chosen.split == "auto") chosen.split = "train";
  return detail::open_any_format(detail::expand_patterns(patterns, options.remote), chosen);
}

}  // namespace stoker
