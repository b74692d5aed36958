#pragma once

#include "stoker/python/binding/object.h"

namespace stoker::python {

void bind_rows(nb::module_& module);

}  // namespace stoker::python
