#pragma once

#include <functional>
#include <string_view>

#include "stoker/runtime/trace.h"

namespace stoker {

/// Hands `write` the pieces of a JSON file in the Trace Event Format, with the events so far.
void write_trace(const Trace& trace, const std::function<void(std::string_view)>& write);

}  // namespace stoker
