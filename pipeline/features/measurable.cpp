#include "stoker/pipeline/features/measurable.h"

#include <algorithm>
#include <vector>

#include "stoker/pipeline/core/suggest.h"

namespace stoker::detail {

std::function<std::int64_t(const Record&)> length_of(
    const std::shared_ptr<const Transform>& transform, const std::shared_ptr<const Catalog>& data,
    const std::string& field) {
  const auto measurable = std::dynamic_pointer_cast<const Measurable>(transform);
  const std::vector<Field> fields =
      measurable ? measurable->fields(data->info()) : std::vector<Field>();
  std::vector<std::string> varying;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (std::ranges::count(fields[i].shape, Field::varies) == 0) continue;
    varying.push_back(fields[i].name);
    if (!field.empty() && field != fields[i].name) continue;
    return [=](const Record& record) { return measurable->length(record, data->info(), i); };
  }
  if (!varying.empty()) throw_unknown_name("varying field", field, varying);
  throw ConfigError(
      "buckets need a length: lines of text, bytes, or a feature such as tokens:int64[?]");
}

}  // namespace stoker::detail
