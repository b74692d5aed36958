#pragma once

#include <memory>
#include <vector>

#include "stoker/pipeline/text/tokenizer.h"
#include "stoker/python/binding/calls.h"

namespace stoker::python {

/// A tokenizer that Python's threads serve, through a channel that closes with its last copy.
struct ServedTokenizer {
  std::shared_ptr<const text::Tokenizer> tokenizer;
  std::shared_ptr<Channel> channel;
};

/// Takes a list of whole numbers, or an array of int64. Needs the GIL.
std::vector<text::Token> tokens_from_python(nb::handle ids);

void bind_tokens(nb::module_& module);

}  // namespace stoker::python
