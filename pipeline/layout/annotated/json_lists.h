#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <string_view>

namespace stoker::detail {

/// Gets the name of a list, and the JSON of a list of some of its objects. Returns whether to go
/// on.
using JsonListVisitor = std::function<bool(std::string_view name, const std::string& objects)>;

/// Reads a JSON object whose members are long lists of objects, a few megabytes at a time. It only
/// finds where those begin and end, and leaves their content to the visitor. Throws DataError.
void visit_json_lists(const std::string& path, const std::stop_token& stop,
                      const JsonListVisitor& visit);

}  // namespace stoker::detail
