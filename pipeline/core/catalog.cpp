#include "stoker/pipeline/core/catalog.h"

#include <fmt/format.h>

#include "stoker/pipeline/core/catalog_access.h"

namespace stoker {

Catalog::Catalog() : origin_(std::make_shared<detail::Origin>()) {}

std::string Catalog::name() const {
  if (files_.empty()) return info_.format;
  if (files_.size() == 1) return files_[0].path;
  return fmt::format("{} (and {} more)", files_[0].path, files_.size() - 1);
}

Location Catalog::locate(const Identity& identity, std::uint64_t offset) const {
  return {identity.file < files_.size() ? files_[identity.file].path : info_.format,
          identity.record, offset};
}

}  // namespace stoker
