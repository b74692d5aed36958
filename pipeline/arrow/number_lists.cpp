#include "stoker/pipeline/arrow/number_lists.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>
#include <vector>

#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/encoding.h>
#include <parquet/schema.h>

#include "stoker/pipeline/arrow/hybrid_runs.h"

namespace stoker::detail {
namespace {

using PageBytes = std::span<const std::uint8_t>;

void require_of_page(bool is_sound) {
  if (!is_sound) throw DataError("the table is damaged: a page does not hold what it claims");
}

PageBytes cut_front(PageBytes& bytes, std::int64_t count) {
  require_of_page(count >= 0 && count <= std::ssize(bytes));
  return std::exchange(bytes, bytes.subspan(count)).first(count);
}

// In a page of version 1, each kind of levels follows its size.
PageBytes cut_sized(PageBytes& bytes, parquet::Encoding::type encoding) {
  require_of_page(encoding == parquet::Encoding::RLE);
  std::int32_t size = 0;
  std::memcpy(&size, cut_front(bytes, sizeof(size)).data(), sizeof(size));
  return cut_front(bytes, size);
}

// Each entry of a page has two levels. Its repetition level is 0 where a row begins. Its definition
// level says that it is a number, a null in a list, an empty list, or a null in place of the list.
template <class Physical>
class TypedLists final : public NumberLists {
  using Number = Physical::c_type;

 public:
  TypedLists(std::unique_ptr<parquet::PageReader> pages, const parquet::ColumnDescriptor& leaf,
             DType dtype, arrow::MemoryPool& pool)
      : pages_(std::move(pages)),
        leaf_(&leaf),
        pool_(&pool),
        dtype_(dtype),
        number_level_(static_cast<std::uint32_t>(leaf.max_definition_level())),
        element_level_(number_level_ - (leaf.schema_node()->is_optional() ? 1 : 0)) {}

  bool next(Cell& cell) override {
    length_ = 0;
    nulls_.clear();
    is_null_ = false;
    if (!has_entries()) throw DataError("the row group has fewer rows than it claims");
    require_of_page(repetitions_.peek().value == 0);
    take(1);
    while (has_entries()) {
      const HybridRuns::Run run = repetitions_.peek();
      if (run.value == 0) break;
      take(std::min(run.count, entries_));
    }
    if (!nulls_.empty()) nulls_.resize(length_);
    cell.dtype = dtype_;
    cell.rank = 1;
    cell.lengths = {&length_, 1};
    cell.nulls = nulls_;
    cell.numbers = std::as_bytes(std::span(numbers_).first(length_));
    return !is_null_;
  }

  std::size_t size_bytes() const override {
    return (numbers_.capacity() + dictionary_.capacity()) * sizeof(Number) + nulls_.capacity();
  }

 private:
  bool has_entries() {
    while (entries_ == 0) {
      page_ = pages_->NextPage();
      if (!page_) return false;
      const PageBytes bytes(page_->data(), page_->size());
      if (page_->type() == parquet::PageType::DICTIONARY_PAGE) {
        read_dictionary(static_cast<const parquet::DictionaryPage&>(*page_), bytes);
      } else {
        begin_page(static_cast<const parquet::DataPage&>(*page_), bytes);
      }
    }
    return true;
  }

  void read_dictionary(const parquet::DictionaryPage& page, PageBytes bytes) {
    const PageBytes stored = cut_front(bytes, page.num_values() * std::int64_t{sizeof(Number)});
    dictionary_.resize(stored.size() / sizeof(Number));
    std::ranges::copy(stored, reinterpret_cast<std::uint8_t*>(dictionary_.data()));
  }

  void begin_page(const parquet::DataPage& page, PageBytes bytes) {
    const auto width = static_cast<unsigned>(std::bit_width(number_level_));
    if (page.type() == parquet::PageType::DATA_PAGE) {
      const auto& first = static_cast<const parquet::DataPageV1&>(page);
      repetitions_ = {cut_sized(bytes, first.repetition_level_encoding()), 1};
      definitions_ = {cut_sized(bytes, first.definition_level_encoding()), width};
    } else {
      const auto& second = static_cast<const parquet::DataPageV2&>(page);
      repetitions_ = {cut_front(bytes, second.repetition_levels_byte_length()), 1};
      definitions_ = {cut_front(bytes, second.definition_levels_byte_length()), width};
    }
    require_of_page(page.num_values() >= 0);
    entries_ = static_cast<std::size_t>(page.num_values());
    decoder_.reset();
    if (page.encoding() == parquet::Encoding::RLE_DICTIONARY ||
        page.encoding() == parquet::Encoding::PLAIN_DICTIONARY) {
      indices_ = bytes.empty() ? HybridRuns() : HybridRuns(bytes.subspan(1), bytes[0]);
    } else {
      decoder_ = parquet::MakeTypedDecoder<Physical>(page.encoding(), leaf_, pool_);
      decoder_->SetData(page.num_values(), bytes.data(), static_cast<int>(bytes.size()));
    }
  }

  // Adds some entries of the current page to the row.
  void take(std::size_t count) {
    repetitions_.drop(count);
    entries_ -= count;
    while (count > 0) {
      HybridRuns::Run run = definitions_.peek();
      run.count = std::min(run.count, count);
      definitions_.drop(run.count);
      count -= run.count;
      require_of_page(run.value <= number_level_);
      is_null_ |= run.value + 1 < element_level_;
      if (run.value >= element_level_) add_elements(run.count, run.value == number_level_);
    }
  }

  void add_elements(std::size_t count, bool are_numbers) {
    // A few bytes of runs can claim billions.
    constexpr std::size_t longest = (std::size_t{1} << 30U) / sizeof(Number);
    if (length_ + count > longest) throw DataError("a list has over 1G of numbers");
    if (numbers_.size() < length_ + count) numbers_.resize(length_ + count);
    const std::span<Number> out = std::span(numbers_).subspan(length_, count);
    if (!are_numbers) {
      std::ranges::fill(out, 0);
      nulls_.resize(length_);
      nulls_.resize(length_ + count, 1);
    } else if (decoder_) {
      require_of_page(decoder_->Decode(out.data(), static_cast<int>(count)) == std::ssize(out));
    } else {
      indices_.look_up<Number>(dictionary_, out);
    }
    length_ += static_cast<std::uint32_t>(count);
  }

  std::unique_ptr<parquet::PageReader> pages_;
  const parquet::ColumnDescriptor* leaf_;
  arrow::MemoryPool* pool_;
  DType dtype_;
  std::uint32_t number_level_;
  std::uint32_t element_level_;
  std::vector<Number> dictionary_;

  // The current page. Without a decoder its numbers are indices.
  std::shared_ptr<parquet::Page> page_;
  std::size_t entries_ = 0;
  HybridRuns repetitions_;
  HybridRuns definitions_;
  HybridRuns indices_;
  std::unique_ptr<parquet::TypedDecoder<Physical>> decoder_;

  // The current row.
  std::vector<Number> numbers_;
  std::uint32_t length_ = 0;
  std::vector<std::uint8_t> nulls_;
  bool is_null_ = false;
};

}  // namespace

bool has_number_lists(const arrow::Field& field, const parquet::ColumnDescriptor& leaf) {
  const arrow::Type::type id = field.type()->id();
  return (id == arrow::Type::LIST || id == arrow::Type::LARGE_LIST) &&
         arrow::is_integer(field.type()->field(0)->type()->id()) &&
         leaf.max_repetition_level() == 1 &&
         (leaf.physical_type() == parquet::Type::INT32 ||
          leaf.physical_type() == parquet::Type::INT64);
}

// Narrower numbers are stored in 32 bits, and keep those until a batch takes them.
std::unique_ptr<NumberLists> number_lists(std::unique_ptr<parquet::PageReader> pages,
                                          const parquet::ColumnDescriptor& leaf, DType dtype,
                                          arrow::MemoryPool& pool) {
  const bool is_signed = kind_of(dtype) == DTypeKind::signed_integer;
  if (leaf.physical_type() == parquet::Type::INT64) {
    return std::make_unique<TypedLists<parquet::Int64Type>>(
        std::move(pages), leaf, is_signed ? DType::int64 : DType::uint64, pool);
  }
  return std::make_unique<TypedLists<parquet::Int32Type>>(
      std::move(pages), leaf, is_signed ? DType::int32 : DType::uint32, pool);
}

}  // namespace stoker::detail
