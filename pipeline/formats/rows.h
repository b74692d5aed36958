#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "stoker/pipeline/formats/read_plan.h"

namespace stoker::detail {

/// A file that is a header and then rows of one size, plain or compressed.
struct RowFile {
  /// Finds how many of the `claimed` rows it has, or of any number if none is claimed, and what is
  /// wrong with it. A stream may take a pass. Throws DataError if no row can be read.
  void measure(std::optional<std::uint64_t> claimed, const Limits& limits,
               const std::stop_token& stop = {});
  /// Passes all the rows' bytes to `take`, in pieces of any size. Throws DataError.
  void read(const std::function<void(std::span<const std::byte>)>& take) const;

  DataFile file;
  Compression compression = Compression::none;
  std::uint64_t header_size = 0;
  std::uint64_t row_size = 1;
  std::uint64_t rows = 0;
  /// If set, a bad record follows the rows.
  std::string problem;

  /// One for each row, or none.
  std::vector<std::int64_t> labels;
  /// If set, it makes a record's bytes of a row's. It may throw DataError.
  std::function<Buffer(const Buffer& stored, std::uint64_t row)> convert;
  /// Whether the rows are arrays that were taken for labelled images by their values.
  bool is_interpreted = false;
  /// For rows that are not stored one after another: it collects one from all the bytes.
  std::function<Buffer(std::span<const std::byte> all, std::uint64_t row)> gather;
};

/// Records with random access, in memory if they fit, and otherwise read as they are needed.
class RowCatalog final : public Catalog {
 public:
  /// The `partners` are further files that the data depends on, such as those of its labels.
  /// `records`, and `classes` if there are labels, are added to `info`.
  RowCatalog(std::vector<RowFile> parts, std::span<const DataFile> partners, DataInfo info);

  const std::vector<RowFile>& parts() const noexcept { return parts_; }

  bool can_permute() const override { return true; }
  Records read(const ReadPlan& plan) const override;

 private:
  std::vector<RowFile> parts_;
};

}  // namespace stoker::detail
