#pragma once

#include <cstdint>
#include <exception>
#include <new>

#include "stoker/pipeline/core/catalog.h"

namespace stoker::detail {

/// Calls `action`, which works on one record, and adds the record's location to its errors. An
/// exception that is not Stoker's is nested whole inside an Error.
template <class Action>
decltype(auto) at_record(const Catalog& catalog, const Identity& identity, std::uint64_t offset,
                         Action action) {
  try {
    return action();
  } catch (const DataError& error) {
    if (error.location() != nullptr) throw;
    throw DataError(catalog.locate(identity, offset), error.what());
  } catch (const ConfigError&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    std::throw_with_nested(
        Error(to_string(catalog.locate(identity, offset)) + ": " + error.what()));
  }
}

}  // namespace stoker::detail
