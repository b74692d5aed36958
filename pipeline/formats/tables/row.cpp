#include "stoker/pipeline/formats/tables/row.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "stoker/pipeline/formats/reader_tuning.h"
#include "stoker/runtime/error.h"

// After its header a cell has its lengths, its nulls, and then its numbers, or else each string's
// size and bytes.

namespace stoker::detail {
namespace {

template <class T>
std::span<const std::byte> bytes_of_one(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

std::span<const std::byte> take_front(std::span<const std::byte>& bytes, std::size_t count) {
  if (count > bytes.size()) throw DataError("the record is no row of a table");
  return std::exchange(bytes, bytes.subspan(count)).first(count);
}

std::uint32_t cell_size(std::size_t size) {
  if (size > UINT32_MAX) throw DataError("a cell of the row has over 4G bytes");
  return static_cast<std::uint32_t>(size);
}

}  // namespace

void RowBuilder::borrow(std::span<const std::byte> bytes) {
  constexpr std::size_t worth_it = 256;
  if (bytes.size() < worth_it) {
    copy(bytes);
    return;
  }
  borrowed_.push_back({owned_.size(), bytes});
  borrowed_size_ += bytes.size();
}

void RowBuilder::add(const Cell& cell, bool numbers_stay) {
  std::size_t size = cell.lengths.size_bytes() + cell.nulls.size() + cell.numbers.size();
  for (const std::string_view text : cell.strings) size += sizeof(std::uint32_t) + text.size();
  copy(bytes_of_one(RowCursor::Header{cell.column, cell_size(size),
                                      static_cast<std::uint32_t>(cell.lengths.size()), cell.dtype,
                                      cell.form, cell.rank, !cell.nulls.empty()}));
  copy(std::as_bytes(cell.lengths));
  copy(std::as_bytes(cell.nulls));
  numbers_stay ? borrow(cell.numbers) : copy(cell.numbers);
  for (const std::string_view text : cell.strings) {
    copy(bytes_of_one(static_cast<std::uint32_t>(text.size())));
    borrow(std::as_bytes(std::span(text)));
  }
}

void RowBuilder::begin_string(std::uint32_t column, std::size_t size) {
  copy(bytes_of_one(RowCursor::Header{column, cell_size(sizeof(std::uint32_t) + size)}));
  copy(bytes_of_one(static_cast<std::uint32_t>(size)));
}

void RowBuilder::finish(std::byte* out) {
  std::size_t done = 0;
  for (const Borrowed& piece : borrowed_) {
    out = std::ranges::copy(std::span(owned_).subspan(done, piece.after - done), out).out;
    out = std::ranges::copy(piece.bytes, out).out;
    done = piece.after;
  }
  std::ranges::copy(std::span(owned_).subspan(done), out);
  clear();
}

Buffer RowBuilder::finish(BufferPool* pool) {
  Buffer row = pool != nullptr && size() >= large_record ? pool->acquire(size()) : Buffer(size());
  finish(row.data());
  return row;
}

void RowBuilder::clear() noexcept {
  owned_.clear();
  borrowed_.clear();
  borrowed_size_ = 0;
}

bool RowCursor::next() {
  if (rest_.empty()) return false;
  std::memcpy(&header_, take_front(rest_, sizeof(Header)).data(), sizeof(Header));
  content_ = take_front(rest_, header_.size);
  return true;
}

Cell RowCursor::cell(Memory& memory) const {
  std::span<const std::byte> rest = content_;
  const std::span<const std::byte> lengths =
      take_front(rest, header_.lengths * sizeof(std::uint32_t));
  memory.lengths.resize(header_.lengths);
  std::ranges::copy(lengths, std::as_writable_bytes(std::span(memory.lengths)).begin());
  // Each list holds the next level's lists, and the last level's hold the values.
  const std::size_t values =
      std::reduce(memory.lengths.begin(), memory.lengths.end(), std::size_t{1}) - header_.lengths;

  Cell cell{header_.column, header_.dtype, header_.form, header_.rank, memory.lengths};
  if (header_.has_nulls)
    cell.nulls = {reinterpret_cast<const std::uint8_t*>(take_front(rest, values).data()), values};
  if (cell.dtype != DType::string) {
    cell.numbers = rest;
    return cell;
  }
  memory.strings.clear();
  while (!rest.empty()) {
    std::uint32_t size = 0;
    std::memcpy(&size, take_front(rest, sizeof(size)).data(), sizeof(size));
    memory.strings.emplace_back(reinterpret_cast<const char*>(take_front(rest, size).data()), size);
  }
  cell.strings = memory.strings;
  return cell;
}

}  // namespace stoker::detail
