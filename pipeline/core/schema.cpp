#include "stoker/pipeline/core/schema.h"

#include "stoker/pipeline/core/suggest.h"

namespace stoker {

const Field* find_field(const Schema& schema, std::string_view name) {
  const auto found = std::ranges::find(schema, name, &Field::name);
  return found == schema.end() ? nullptr : &*found;
}

std::size_t index_of(const Schema& schema, std::string_view name) {
  if (const Field* field = find_field(schema, name)) return field - schema.data();
  std::vector<std::string> names;
  names.reserve(schema.size());
  for (const Field& field : schema) names.push_back(field.name);
  detail::throw_unknown_name("field", name, names);
}

std::string to_string(const Field& field) {
  std::string text = field.name + ": " + std::string(to_string(field.dtype));
  for (std::size_t i = 0; i < field.shape.size(); ++i) {
    text += i == 0 ? "[" : ",";
    text += field.shape[i] == Field::varies ? "?" : std::to_string(field.shape[i]);
  }
  return field.shape.empty() ? text : text + "]";
}

std::string to_string(const Schema& schema) {
  std::string text;
  for (const Field& field : schema) text += (text.empty() ? "" : ", ") + to_string(field);
  return text;
}

}  // namespace stoker
