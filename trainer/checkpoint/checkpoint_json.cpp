#include "stoker/trainer/checkpoint/checkpoint_json.h"

#include <span>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "stoker/pipeline/io/crc.h"
#include "stoker/pipeline/io/remote/names.h"

namespace stoker::detail {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view format_name = "stoker-checkpoint";
// Raised only for a change that older readers would misread. They ignore keys that they do not
// know.
constexpr std::uint64_t format_version = 1;

std::uint32_t crc_of(std::string_view text, std::uint32_t before = 0) {
  return crc32c(std::as_bytes(std::span(text)), before);
}

// Settings name files, whose names need not be UTF-8.
std::string text_of(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

std::uint64_t count_at(const Json& json, const char* key) {
  const Json& value = json.at(key);
  if (!value.is_number_unsigned()) throw Error(fmt::format("'{}' is not a count", key));
  return value;
}

// Older checkpoints have the text of `pipe:` commands, which must compare as it is stored now.
RunSettings settings_in(const Json& json) {
  RunSettings settings = json.value("settings", RunSettings());
  for (auto& [name, text] : settings) text = without_secrets(text);
  return settings;
}

std::pair<Checkpoint, CheckValues> parse(Json json) {
  if (json.value("format", "") != format_name) throw Error("it does not name the format");
  if (json.contains("check")) {
    const std::uint64_t check = count_at(json, "check");
    json.erase("check");
    if (check != crc_of(text_of(json))) {
      throw Error("its check value is wrong. If you edited it, remove the key 'check'.");
    }
  }
  if (const std::uint64_t version = count_at(json, "version"); version > format_version) {
    throw ConfigError(
        fmt::format("it is a checkpoint of version {}, and this release reads up to version {}. "
                    "Use a newer Stoker.",
                    version, format_version));
  }
  if (!json.at("task").is_object()) throw Error("'task' is not an object");
  return {{.step = count_at(json, "step"),
           .task = json.at("task").dump(),
           .optimizer = json.at("optimizer"),
           .num_clones = count_at(json, "num_clones"),
           .threads_per_clone = count_at(json, "threads_per_clone"),
           .worker_replicas = json.value("worker_replicas", std::size_t{1}),
           .position = json.at("position"),
           .worker_positions = json.value("worker_positions", std::vector<std::string>()),
           .settings = settings_in(json),
           .scores = json.value("scores", Metrics())},
          json.value("arrays", CheckValues())};
}

}  // namespace

std::uint32_t check_value(const Arrays& arrays) {
  std::uint32_t crc = 0;
  for (const auto& [name, array] : arrays) {
    crc = crc32c(std::as_bytes(std::span(array.shape())), crc_of(name, crc));
    crc = crc32c(array.buffer().span().first(array.size_bytes()), crc);
  }
  return crc;
}

std::string checkpoint_json(const Checkpoint& checkpoint, const CheckValues& checks) {
  const Json task =
      checkpoint.task.empty() ? Json::object() : Json::parse(checkpoint.task, nullptr, false);
  if (!task.is_object()) throw ConfigError("a task's description must be a JSON object.");
  Json json = {{"format", format_name},
               {"version", format_version},
               {"step", checkpoint.step},
               {"task", task},
               {"settings", checkpoint.settings},
               {"scores", checkpoint.scores},
               {"optimizer", checkpoint.optimizer},
               {"num_clones", checkpoint.num_clones},
               {"threads_per_clone", checkpoint.threads_per_clone},
               {"worker_replicas", checkpoint.worker_replicas},
               {"position", checkpoint.position},
               {"worker_positions", checkpoint.worker_positions},
               {"arrays", checks}};
  json["check"] = crc_of(text_of(json));
  return text_of(json, 2) + '\n';
}

// Damage to one of the two marks leaves the other.
bool is_foreign_json(std::string_view text) {
  return text.find(format_name) == std::string_view::npos &&
         text.find("threads_per_clone") == std::string_view::npos && Json::accept(text);
}

std::pair<Checkpoint, CheckValues> parse_checkpoint_json(std::string_view text) {
  try {
    return parse(Json::parse(text));
  } catch (const Json::exception& error) {
    throw Error(error.what());
  }
}

}  // namespace stoker::detail
