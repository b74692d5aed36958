#pragma once

#include <memory>

#include "stoker/pipeline/core/encoding.h"
#include "stoker/pipeline/formats/example.h"

namespace stoker::detail {

/// Reads features of tf.Examples, and feature lists of tf.SequenceExamples. See
/// `RecordParser::reader`.
std::unique_ptr<FieldReader> make_example_reader(const DataInfo& data, const Schema& wanted);

/// Puts features after a record's own. Of two with one name the later counts, so every reader of
/// the record sees the new one.
void append_features(const ExampleBuilder& features, Record& record);

}  // namespace stoker::detail
