#pragma once

#include "stoker/pipeline/core/encoding.h"

namespace stoker::detail {

/// `Encoding::row`, for rows whose field `label` is `Record::label`.
extern const RecordParser* const row_with_label;

/// Gives the roles of the image, the label and the text to the columns whose names suggest them. A
/// column of text must have its role already, which tells it from one of bytes.
void suggest_roles(Schema& columns);

/// Every column but the minor ones.
Schema default_columns(const DataInfo& data);

}  // namespace stoker::detail
