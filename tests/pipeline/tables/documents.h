#pragma once

#include <map>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "stoker/pipeline/text/packing.h"
#include "stoker/runtime/random.h"
#include "tests/pipeline/tables/tables.h"

namespace stoker::testing {

using Documents = std::vector<std::vector<text::Token>>;

/// The tokens count up from `first`, so that each is there once. Some are empty, and some long.
inline Documents numbered_documents(std::size_t count, text::Token first = 10) {
  Documents all(count);
  Random random{first};
  for (std::vector<text::Token>& one : all) {
    const std::uint64_t draw = random.next();
    one.resize(draw % (random.chance(0.1) ? 70 : 12));
    for (text::Token& token : one) token = first++;
  }
  return all;
}

inline std::string as_json_lines(const Documents& documents) {
  std::string text;
  for (const std::vector<text::Token>& one : documents)
    text += R"({"input_ids": )" + nlohmann::json(one).dump() + "}\n";
  return text;
}

/// How often each token comes, in documents that each end with the token 1.
inline std::map<std::int64_t, int> tally_of(const Documents& documents) {
  std::map<std::int64_t, int> tally;
  for (const std::vector<text::Token>& one : documents) {
    for (const text::Token token : one) ++tally[token];
    ++tally[1];
  }
  return tally;
}

/// The same for a run, whose padding is the token 0.
inline std::map<std::int64_t, int> tally_of(const Strings& flags) {
  std::map<std::int64_t, int> tally;
  for (const std::int64_t token : column_of(flags, "input_ids")) ++tally[token];
  tally.erase(0);
  return tally;
}

}  // namespace stoker::testing
