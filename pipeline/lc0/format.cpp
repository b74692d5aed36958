#include "stoker/pipeline/lc0/format.h"

#include "stoker/pipeline/formats/table.h"
#include "stoker/pipeline/io/byte_reader.h"
#include "stoker/pipeline/lc0/chunk_catalog.h"
#include "stoker/pipeline/lc0/positions.h"
#include "stoker/pipeline/lc0/stored_record.h"

namespace stoker::lc0 {
namespace {

bool is_archive_of_chunks(const DataFile& tar, const std::stop_token& stop) {
  namespace base = stoker::detail;
  const bool streamed = tar.remote || base::compression_of(tar) != base::Compression::none;
  const bool found = base::has_early_member(tar, stop, [&](const base::TarMember& member) {
    const std::string name = member.name.substr(member.name.rfind('/') + 1);
    return streamed ? name.starts_with("training.") && name.ends_with(".gz")
                    : detail::is_chunk(base::decompressed_head(
                          base::File(tar, member.offset, member.size), 512));
  });
  if (!found || !streamed) return found;
  throw DataError(
      "this is a compressed tar archive of Lc0 chunks, or a remote one. Put it on a disk, "
      "decompressed.");
}

// A position's tensors are computed from it, so it has no stored field to read.
class PositionRecords final : public RecordParser {
 public:
  std::unique_ptr<FieldReader> reader(const DataInfo& /*data*/,
                                      const Schema& /*wanted*/) const override {
    throw ConfigError("Lc0 chunks have no features to choose from");
  }

  std::string why_no_labelled_images(const DataInfo& /*data*/) const override {
    return "the data is Lc0 chunks, which hold chess positions and no labelled images";
  }

  std::shared_ptr<const Transform> default_transform() const override { return positions(); }

  // Their reader has checked them.
  std::vector<FieldContent> contents(const Record& /*record*/,
                                     const DataInfo& data) const override {
    std::vector<FieldContent> all;
    for (const Field& field : positions()->fields(data)) {
      all.push_back(
          {field.name, to_string(field.dtype), stoker::detail::element_count(field.shape)});
    }
    return all;
  }
};

}  // namespace

const Format& format() {
  static constexpr Format chunks{.name = "lc0",
                                 .description = "Lc0 chunks",
                                 .recognises = detail::is_chunk,
                                 .open = detail::open_chunks,
                                 .fills_archive = is_archive_of_chunks};
  return chunks;
}

const RecordParser& encoding() {
  static const PositionRecords records;
  return records;
}

}  // namespace stoker::lc0
