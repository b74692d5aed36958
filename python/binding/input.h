#pragma once

#include <memory>

#include "stoker/pipeline/core/catalog.h"
#include "stoker/python/binding/object.h"

namespace stoker::python {

/// A data set that has been found.
struct Data {
  std::shared_ptr<const Catalog> catalog;
};

void bind_input(nb::module_& module);

}  // namespace stoker::python
