#include "stoker/pipeline/layout/saved_reading.h"

#include <algorithm>
#include <optional>
#include <vector>

#include <fmt/format.h>

#include "stoker/pipeline/core/catalog_access.h"
#include "stoker/pipeline/layout/ambiguity.h"

namespace stoker::detail {
namespace {

std::string_view files_part(std::string_view fingerprint) {
  return fingerprint.substr(0, fingerprint.find(labels_mark));
}

// The same paths under other options.
struct OtherReading {
  std::string flags;
  OpenOptions options;

  // Empty if they cannot be read so.
  std::string fingerprint(const Origin& origin) const {
    try {
      return origin.open(options)->fingerprint();
    } catch (const ConfigError&) {
      return "";
    } catch (const DataError&) {
      return "";
    }
  }
};

OtherReading with_split(OtherReading reading, const std::string& split) {
  if (split != reading.options.split) reading.flags += " --split=" + shell_quoted(split);
  reading.options.split = split;
  return reading;
}

std::vector<OtherReading> plain_readings(const Catalog& data, const OpenOptions& options) {
  OtherReading plain{" --layout=plain", options};
  plain.options.plain_layout = true;
  std::vector<OtherReading> readings{plain};
  if (!data.layout().splits.empty()) {
    const std::vector<std::string> splits = options.split == "auto"
                                                ? std::vector<std::string>{"train", "test"}
                                                : std::vector<std::string>{"all"};
    for (const std::string& split : splits) readings.push_back(with_split(plain, split));
  }
  if (data.layout().labels_files.empty()) return readings;
  for (std::size_t i = 0, count = readings.size(); i < count; ++i) {
    OtherReading unnamed = readings[i];
    unnamed.flags += " --labels_file=none";
    unnamed.options.labels_file = "none";
    readings.push_back(std::move(unnamed));
  }
  return readings;
}

// The flags that give the reading under which `saved` was made: none if it is this one, and no
// value if the data itself has changed.
std::optional<std::string> flags_that_restore(const Catalog& data, const Origin& origin,
                                              std::string_view saved) {
  const std::string own = data.fingerprint();
  const bool same_files = files_part(own) == saved;
  if (same_files && (origin.options.plain_layout || data.labels_stamp() == 0)) return "";
  // To open remote files again runs commands, and only their names' splits are read differently.
  if (data.files().empty() || (data.files()[0].remote && data.layout().splits.size() < 2))
    return std::nullopt;
  for (const OtherReading& plain : plain_readings(data, origin.options)) {
    const std::string then = plain.fingerprint(origin);
    if (files_part(then) != saved) continue;
    if (then == own) return "";
    for (const char* split : {"all", "train"}) {
      const OtherReading simpler = with_split({"", origin.options}, split);
      if (simpler.fingerprint(origin) == then) return simpler.flags;
    }
    return plain.flags;
  }
  return same_files ? std::optional<std::string>("") : std::nullopt;
}

// JSON Lines and TSV were once read as lines of text.
void check_not_lines(const Catalog& data, std::string_view saved) {
  constexpr std::string_view lines = "text:";
  if (!saved.starts_with(lines) || (data.info().format != "jsonl" && data.info().format != "csv"))
    return;
  const Origin& origin = CatalogAccess::origin(data);
  OtherReading as_text{" --format=text", origin.options};
  as_text.options.format = "text";
  std::vector<OtherReading> readings = plain_readings(data, as_text.options);
  for (OtherReading& plain : readings) plain.flags.insert(0, as_text.flags);
  readings.insert(readings.begin(), as_text);
  std::string remedy =
      "name the files that it read with --data, and add --format=text --layout=plain";
  const auto same = std::ranges::find_if(readings, [&](const OtherReading& one) {
    return origin.open && !data.files()[0].remote &&
           files_part(one.fingerprint(origin)) == files_part(saved);
  });
  const std::string own = data.fingerprint();
  if (same != readings.end()) {
    remedy = "add" + same->flags;
  } else if (files_part(own).substr(own.find(':') + 1) == files_part(saved).substr(lines.size())) {
    remedy = "name those files themselves with --data, and add --format=text";
  }
  throw StateMismatch(
      fmt::format("the position was saved when {} was read as lines of text. To go on with that "
                  "reading, {}. For "
                  "the new one, start afresh.",
                  data.name(), remedy));
}

}  // namespace

bool is_same_reading(const Catalog& data, std::string_view saved_fingerprint) {
  check_not_lines(data, saved_fingerprint);
  if (saved_fingerprint.find(labels_mark) != std::string_view::npos)
    return saved_fingerprint == data.fingerprint();
  const Origin& origin = CatalogAccess::origin(data);
  if (!origin.open) return saved_fingerprint == files_part(data.fingerprint());
  std::optional<std::string> flags = flags_that_restore(data, origin, saved_fingerprint);
  if (flags && origin.turned_training_off && CatalogAccess::may_have_labels(data))
    *flags += " --is_training";
  if (!flags || flags->empty()) return flags.has_value();
  throw StateMismatch(fmt::format(
      "the position was saved by an earlier Stoker, which read {} otherwise than this one does. To "
      "go on with that reading, add{}. For the new one, start afresh.",
      data.name(), *flags));
}

bool is_state_of(const Catalog& data, std::string_view state) {
  constexpr std::string_view key = "\ndata ";
  const std::size_t at = state.find(key);
  if (at == std::string_view::npos || data.has_parts()) return false;
  std::string_view saved = state.substr(at + key.size());
  saved = saved.substr(0, std::min(saved.find('\n'), saved.find(":worker-")));
  return data.is_same_data(saved);
}

}  // namespace stoker::detail
