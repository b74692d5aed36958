#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/suggest.h"

namespace stoker::detail {

/// The names of a table whose entries have a member `name`.
template <class Table>
std::vector<std::string> names_in(const Table& table) {
  std::vector<std::string> names;
  names.reserve(table.size());
  for (const auto& entry : table) names.emplace_back(entry.name);
  return names;
}

/// Throws ConfigError, with the choices, if there is no such `kind` of thing.
template <class Table>
const auto& find_in(const Table& table, std::string_view kind, std::string_view name) {
  for (const auto& entry : table) {
    if (entry.name == name) return entry;
  }
  throw_unknown_name(kind, name, names_in(table));
}

}  // namespace stoker::detail
