#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/array.h"
#include "stoker/runtime/buffer.h"

// The bytes of `Encoding::row`: a cell for each column that was read and is not null. A row owns
// its bytes, so a shuffle window keeps no row group alive. The form never leaves the process.

namespace stoker::detail {

/// What one row has in one column. It views memory that is kept elsewhere.
struct Cell {
  enum class Form : std::uint8_t {
    typed,
    /// One string of a CSV file, which is read as the type that is wanted.
    text,
    /// The same, where a comma may stand for the decimal point.
    text_with_decimal_comma,
    /// The column has a type that Stoker cannot give.
    unreadable,
  };

  /// Its place in `DataInfo::fields`.
  std::uint32_t column = 0;
  DType dtype = DType::string;
  Form form = Form::typed;
  /// How deep its lists go, and their lengths: the outermost, then all those in it, and so on.
  std::uint8_t rank = 0;
  std::span<const std::uint32_t> lengths;
  /// Empty, or a byte for each value, which is 1 for a null.
  std::span<const std::uint8_t> nulls;
  std::span<const std::byte> numbers;
  std::span<const std::string_view> strings;
};

/// Makes one row after another.
class RowBuilder {
 public:
  /// The bytes of the cell's strings must stay valid until `finish`, and with `numbers_stay` those
  /// of its numbers do too. That saves a copy. Throws DataError for a cell of over 4G.
  void add(const Cell& cell, bool numbers_stay = false);
  void add_string(std::uint32_t column, std::string_view text,
                  Cell::Form form = Cell::Form::typed) {
    add({.column = column, .form = form, .strings = {&text, 1}});
  }
  /// Adds all the cells of a row, which must stay valid until `finish`.
  void add_row(std::span<const std::byte> row) { borrow(row); }
  /// Begins a last cell of one string, whose bytes are to follow the finished row.
  void begin_string(std::uint32_t column, std::size_t size);

  std::size_t size() const noexcept { return owned_.size() + borrowed_size_; }
  /// Writes the row's `size` bytes, and begins the next.
  void finish(std::byte* out);
  Buffer finish(BufferPool* pool = nullptr);
  void clear() noexcept;

 private:
  struct Borrowed {
    std::size_t after = 0;  // It follows so many of the owned bytes.
    std::span<const std::byte> bytes;
  };

  void copy(std::span<const std::byte> bytes) {
    owned_.insert(owned_.end(), bytes.begin(), bytes.end());
  }
  void borrow(std::span<const std::byte> bytes);

  std::vector<std::byte> owned_;
  std::vector<Borrowed> borrowed_;
  std::size_t borrowed_size_ = 0;
};

/// Walks a row's cells.
class RowCursor {
 public:
  /// What a cell's lists view, beside the row.
  struct Memory {
    std::vector<std::uint32_t> lengths;
    std::vector<std::string_view> strings;
  };

  explicit RowCursor(std::span<const std::byte> row) noexcept : rest_(row) {}

  /// Moves to the next cell, and returns false after the last. Throws DataError for other bytes.
  bool next();
  std::uint32_t column() const noexcept { return header_.column; }
  Cell cell(Memory& memory) const;

 private:
  friend class RowBuilder;

  struct Header {
    std::uint32_t column = 0;
    std::uint32_t size = 0;
    std::uint32_t lengths = 0;
    DType dtype = DType::string;
    Cell::Form form = Cell::Form::typed;
    std::uint8_t rank = 0;
    bool has_nulls = false;
  };

  std::span<const std::byte> rest_;
  Header header_;
  std::span<const std::byte> content_;
};

}  // namespace stoker::detail
