#include "stoker/pipeline/formats/tables/hugging_face_features.h"

#include <nlohmann/json.hpp>

namespace stoker::detail {
namespace {

// A list of any kind leaves its elements' name as it is, as a table's columns do.
void add_feature(const nlohmann::json& feature, const std::string& name, int depth,
                 HuggingFaceFeatures& all) {
  constexpr int deepest = 32;
  if (depth > deepest) return;
  if (feature.is_array() && !feature.empty()) add_feature(feature[0], name, depth + 1, all);
  if (!feature.is_object()) return;
  const auto type = feature.find("_type");
  if (type == feature.end() || !type->is_string()) {
    for (const auto& [key, member] : feature.items())
      add_feature(member, name.empty() ? key : std::string(name).append(".").append(key), depth + 1,
                  all);
  } else if (feature.contains("feature")) {
    add_feature(feature["feature"], name, depth + 1, all);
  } else {
    all.types[name] = type->get<std::string>();
    if (*type != "ClassLabel" || !feature.contains("names") || !feature["names"].is_array()) return;
    for (const nlohmann::json& one : feature["names"])
      all.class_names[name].push_back(one.is_string() ? one.get<std::string>() : one.dump());
  }
}

}  // namespace

HuggingFaceFeatures hugging_face_features(std::string_view json) {
  const auto document = nlohmann::json::parse(json, nullptr, /*allow_exceptions=*/false);
  const nlohmann::json& info = document.contains("info") ? document["info"] : document;
  HuggingFaceFeatures all;
  if (info.contains("features")) add_feature(info["features"], "", 0, all);
  return all;
}

}  // namespace stoker::detail
