#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "stoker/pipeline/io/file.h"

namespace stoker::detail {

/// Rows that wait in the temporary folder, since memory is bounded. It takes 8 bytes for each.
class RowSpool {
 public:
  void add(std::span<const std::byte> row) {
    constexpr std::size_t one_write = std::size_t{256} << 10U;
    ends_.push_back(ends_.back() + row.size());
    if (row.size() < one_write) unwritten_.insert(unwritten_.end(), row.begin(), row.end());
    if (row.size() >= one_write || unwritten_.size() >= one_write) flush();
    if (row.size() >= one_write) file_.append(row);
  }
  /// It must follow the last `add`. Any thread may then read.
  void flush() {
    file_.append(unwritten_);
    unwritten_.clear();
  }

  std::size_t rows() const noexcept { return ends_.size() - 1; }
  std::uint64_t stored_bytes() const noexcept { return ends_.back(); }
  std::size_t size_of_row(std::size_t row) const { return ends_[row + 1] - ends_[row]; }
  Buffer read(std::size_t row) const {
    Buffer bytes(size_of_row(row));
    file_.read(ends_[row], bytes.span());
    return bytes;
  }

  std::size_t size_bytes() const { return std::span(ends_).size_bytes() + unwritten_.capacity(); }

 private:
  File file_ = File::temporary();
  std::vector<std::uint64_t> ends_{0};
  std::vector<std::byte> unwritten_;
};

}  // namespace stoker::detail
