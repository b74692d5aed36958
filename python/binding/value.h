#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "stoker/pipeline/core/batch.h"
#include "stoker/pipeline/core/catalog.h"
#include "stoker/python/binding/object.h"

namespace stoker::python {

/// `stoker.Record`.
struct PlacedRecord {
  Record record;
  /// Null for one that was made in Python.
  std::shared_ptr<const Catalog> catalog;
  Identity identity;
};

/// The one type of element in the part of a pipeline that has Python stages. What is native becomes
/// a Python object only when a Python thread takes it.
struct Value {
  struct List {
    std::vector<Value> items;
    bool is_tuple = false;
  };
  /// What a Python function made of an element, until its stage passes that on.
  struct Outcome {
    std::vector<Value> outputs;
    std::exception_ptr error;
    /// What an operator's `save` returned after the element.
    std::optional<std::string> saved;
  };

  std::size_t size_bytes() const noexcept { return sizeof(Value) + bytes; }

  std::variant<std::uint64_t, Object, PlacedRecord, Batch, List, Outcome> content;
  std::size_t bytes = 0;
};

/// These need the GIL. A batch becomes a dictionary of NumPy arrays on its own memory.
nb::object to_numpy(const Array& array);
nb::object to_python(const Batch& batch);
nb::object to_python(Value value);
Value from_python(nb::handle object);

void bind_record(nb::module_& module);

}  // namespace stoker::python
