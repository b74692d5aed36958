#include "stoker/pipeline/core/catalog.h"

#include <mutex>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/core/catalog_access.h"
#include "stoker/pipeline/core/decoding_notes.h"

namespace stoker {

struct detail::KeptNotes {
  std::mutex mutex;
  bool has_been_decoded = false;
  std::shared_ptr<DecodingNotes> notes;
};

std::shared_ptr<detail::DecodingNotes> detail::CatalogAccess::notes(const Catalog& data,
                                                                    bool repeats) {
  KeptNotes& kept = *data.notes_;
  const std::scoped_lock lock(kept.mutex);
  if ((std::exchange(kept.has_been_decoded, true) || repeats) && !kept.notes)
    kept.notes = std::make_shared<DecodingNotes>();
  return kept.notes;
}

Catalog::Catalog()
    : origin_(std::make_shared<detail::Origin>()), notes_(std::make_shared<detail::KeptNotes>()) {}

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
