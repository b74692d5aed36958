#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/schema.h"
#include "stoker/runtime/error.h"
#include "stoker/runtime/identity.h"

namespace stoker {

class Catalog;

namespace detail {
struct RowOrigin {
  Identity identity;
  std::uint64_t offset = 0;
};
class Collator;
}  // namespace detail

/// Named arrays whose first axis is the row.
///
/// Copies and slices share the memory. A batch may outlive its pipeline and be released on any
/// thread; its memory returns to the pool with its last array.
class Batch {
 public:
  struct Entry {
    std::string name;
    Array array;
  };

  Batch() = default;
  /// A batch of your own making. Throws ConfigError as `add` does.
  explicit Batch(std::vector<Entry> fields);

  /// The number of rows. A worker's share of a run's last batch can have none.
  std::size_t size() const noexcept { return size_; }
  std::size_t size_bytes() const noexcept;

  std::span<const Entry> fields() const noexcept { return fields_; }
  bool contains(std::string_view name) const noexcept;
  /// Throws ConfigError, with the names that there are, if the field is missing.
  const Array& operator[](std::string_view name) const;

  /// Adds a field. Throws ConfigError if its name is taken, or it has other rows than the rest.
  void add(std::string name, Array array);

  /// Whether the rows came from records, so that `identity` and `location` can answer.
  bool has_origins() const noexcept { return catalog_ != nullptr; }
  const Identity& identity(std::size_t row) const;
  Location location(std::size_t row) const;

  /// A view of the rows [begin, end).
  Batch slice(std::size_t begin, std::size_t end) const;
  /// The rows of clone `index` of `count`: equal parts in order, the first ones a row longer when
  /// the rows do not divide.
  Batch part(std::size_t index, std::size_t count) const;

 private:
  friend class detail::Collator;
  const detail::RowOrigin& origin(std::size_t row) const;

  std::size_t size_ = 0;
  std::vector<Entry> fields_;
  Buffer origins_;
  std::shared_ptr<const Catalog> catalog_;
};

}  // namespace stoker
