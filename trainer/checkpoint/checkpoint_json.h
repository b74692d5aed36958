#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "stoker/trainer/checkpoint.h"

namespace stoker::detail {

/// Of each set of arrays that a checkpoint has, by the name of its member.
using CheckValues = std::map<std::string, std::uint32_t, std::less<>>;

/// CRC-32C of the arrays' names, shapes and bytes.
std::uint32_t check_value(const Arrays& arrays);

/// All of a checkpoint but its arrays.
std::string checkpoint_json(const Checkpoint& checkpoint, const CheckValues& checks);

/// Whether it is sound JSON of another program's, and so no checkpoint of Stoker's that is damaged.
bool is_foreign_json(std::string_view text);

/// Throws ConfigError if a later release wrote it, and Error with what else is wrong.
std::pair<Checkpoint, CheckValues> parse_checkpoint_json(std::string_view text);

}  // namespace stoker::detail
