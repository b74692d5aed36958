#pragma once

#include "stoker/python/binding/object.h"

namespace stoker::python {

/// What stoker/_picture.py stands on.
void bind_picture(nb::module_& module);

}  // namespace stoker::python
