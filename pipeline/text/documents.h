#pragma once

#include "stoker/pipeline/dataset.h"
#include "stoker/pipeline/text/options.h"

namespace stoker::text::detail {

/// `tokenize`, for records that are documents as they are stored.
Dataset make_documents(Dataset records, const Options& options);

}  // namespace stoker::text::detail
