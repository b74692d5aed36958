#pragma once

#include <memory>

#include "stoker/pipeline/dataset.h"
#include "stoker/pipeline/input/pass.h"

namespace stoker::detail {

/// The standard pipeline up to decoding: the records, dealt out, shuffled, held out and mixed.
/// `chosen` is `given` with its defaults filled in.
Dataset ordered_records(const std::shared_ptr<const Catalog>& data, const InputOptions& chosen,
                        const InputOptions& given, const Pass& pass);

}  // namespace stoker::detail
