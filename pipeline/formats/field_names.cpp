#include "stoker/pipeline/formats/field_names.h"

#include <algorithm>
#include <initializer_list>
#include <string>

#include "stoker/pipeline/io/text.h"

namespace stoker::detail {
namespace {

bool has_any_word(std::string_view name, std::initializer_list<std::string_view> words) {
  const std::string lower = lower_case(name);
  for (std::string_view rest = lower; !rest.empty();) {
    const std::string_view word = rest.substr(0, rest.find_first_of("/_.- "));
    if (std::ranges::count(words, word) > 0) return true;
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
  }
  return false;
}

}  // namespace

bool has_label_name(std::string_view name) {
  // The class of one object in a picture is not the picture's.
  return has_any_word(name, {"label", "labels", "class", "cls", "target", "category"}) &&
         !has_any_word(name, {"object", "objects", "num", "n", "count", "height", "width"});
}

bool has_metadata_name(std::string_view name) {
  return has_any_word(
      name, {"height", "width", "depth",     "channels", "rows",  "cols",   "columns", "h",   "w",
             "size",   "shape", "length",    "id",       "index", "idx",    "key",     "num", "n",
             "count",  "time",  "timestamp", "date",     "seed",  "object", "objects"});
}

void prefer_plain_name(Schema& fields, FieldRole role, std::string_view word) {
  const auto is_plain = [&](const Field& field) {
    return field.role == role && lower_case(field.name.substr(field.name.find('.') + 1)) == word;
  };
  if (std::ranges::none_of(fields, is_plain)) return;
  for (Field& field : fields) {
    if (field.role == role && !is_plain(field)) field.role = FieldRole::none;
  }
}

}  // namespace stoker::detail
