#include "stoker/pipeline/core/batch.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/core/catalog.h"
#include "stoker/pipeline/core/suggest.h"
#include "stoker/runtime/stages/share_stage.h"

namespace stoker {

Batch::Batch(std::vector<Entry> fields) {
  fields_.reserve(fields.size());
  for (Entry& field : fields) add(std::move(field.name), std::move(field.array));
}

void Batch::add(std::string name, Array array) {
  const Shape& shape = array.shape();
  if (shape.empty() || (!fields_.empty() && std::cmp_not_equal(shape[0], size_))) {
    throw ConfigError(fmt::format("the field '{}' has the shape {}, so not the batch's rows", name,
                                  to_string(shape)));
  }
  if (contains(name)) throw ConfigError("the batch has two fields named '" + name + "'");
  size_ = static_cast<std::size_t>(shape[0]);
  fields_.push_back({std::move(name), std::move(array)});
}

std::size_t Batch::size_bytes() const noexcept {
  std::size_t total = origins_.size();
  for (const Entry& field : fields_) total += field.array.size_bytes();
  return total;
}

bool Batch::contains(std::string_view name) const noexcept {
  return std::ranges::find(fields_, name, &Entry::name) != fields_.end();
}

const Array& Batch::operator[](std::string_view name) const {
  const auto found = std::ranges::find(fields_, name, &Entry::name);
  if (found != fields_.end()) return found->array;
  std::vector<std::string> names;
  names.reserve(fields_.size());
  for (const Entry& field : fields_) names.push_back(field.name);
  detail::throw_unknown_name("field", name, names);
}

const detail::RowOrigin& Batch::origin(std::size_t row) const {
  if (!has_origins()) throw ConfigError("this batch was not made from records");
  if (row >= size_) throw ConfigError(fmt::format("a batch of {} has no row {}", size_, row));
  return reinterpret_cast<const detail::RowOrigin*>(origins_.data())[row];
}

const Identity& Batch::identity(std::size_t row) const {
  return origin(row).identity;
}

Location Batch::location(std::size_t row) const {
  const detail::RowOrigin& from = origin(row);
  return catalog_->locate(from.identity, from.offset);
}

Batch Batch::slice(std::size_t begin, std::size_t end) const {
  if (begin > end || end > size_) {
    throw ConfigError(fmt::format("the rows [{}, {}) are not in a batch of {}", begin, end, size_));
  }
  Batch part = *this;
  part.size_ = end - begin;
  for (Entry& field : part.fields_) field.array = field.array.slice(begin, end);
  if (has_origins()) {
    constexpr std::size_t each = sizeof(detail::RowOrigin);
    part.origins_ = origins_.slice(begin * each, part.size_ * each);
  }
  return part;
}

Batch Batch::part(std::size_t index, std::size_t count) const {
  if (index >= count) throw ConfigError(fmt::format("there is no part {} of {}", index, count));
  return slice(detail::spread_begin(size_, index, count),
               detail::spread_begin(size_, index + 1, count));
}

}  // namespace stoker
