#pragma once

#include "stoker/python/binding/object.h"

namespace stoker::python {

void bind_worker(nb::module_& module);

}  // namespace stoker::python
