#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace stoker::detail {

/// What Hugging Face's `datasets` says of a table's columns, by the columns' names.
struct HuggingFaceFeatures {
  /// Such as "Image", "Audio", "ClassLabel" or "Value".
  std::map<std::string, std::string> types;
  std::map<std::string, std::vector<std::string>> class_names;
};

/// Reads the value of a schema's key `huggingface`, or a dataset_info.json. Text that is neither
/// says nothing.
HuggingFaceFeatures hugging_face_features(std::string_view json);

}  // namespace stoker::detail
