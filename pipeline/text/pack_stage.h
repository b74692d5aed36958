#pragma once

#include <cstdint>
#include <functional>

#include "stoker/pipeline/text/packer.h"
#include "stoker/runtime/flow.h"

namespace stoker::text::detail {

/// What packing needs to know of the documents' records.
struct DocumentForm {
  /// A document's number of tokens.
  std::function<std::uint64_t(const Record&, const Identity&)> length;
  /// A row's record, which has the identity of its first piece.
  std::function<Record(const Pieces&)> make_row;
};

/// Adds the serial stage that packs. Its state holds where in their documents the open rows' pieces
/// begin, and those documents are read again.
Flow<Record> pack_documents(Flow<Record> documents, const Options& options, DocumentForm form);

}  // namespace stoker::text::detail
