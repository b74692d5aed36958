#include "stoker/pipeline/io/output_guard.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <system_error>

#include <fmt/format.h>

#include "stoker/pipeline/io/patterns.h"
#include "stoker/pipeline/io/remote/command_text.h"
#include "stoker/pipeline/io/remote/names.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/runtime/state/state.h"

namespace stoker::detail {
namespace {

namespace fs = std::filesystem;

std::string start_of_file(const fs::path& file) {
  std::string start(64, '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  return start;
}

bool is_same_file(const fs::path& one, const fs::path& other) {
  std::error_code absent;
  return fs::equivalent(one, other, absent);
}

// People keep these in the folders that they name as inputs, and write them again.
bool is_earlier_output(const fs::path& file) {
  constexpr auto starts = std::to_array<std::string_view>(
      {state_magic, R"({"file":)", R"({"displayTimeUnit":"ms","traceEvents")"});
  const std::string start = start_of_file(file);
  return std::ranges::any_of(starts,
                             [&](std::string_view own) { return start.starts_with(own); }) ||
         (file.native().ends_with(".pb.gz") && is_own_network(file));
}

// Whether `input` is the file, or a folder above it. `file` is a canonical path.
bool covers(const fs::path& input, const fs::path& file) {
  if (is_same_file(input, file)) return true;
  std::error_code absent;
  if (!fs::is_directory(input, absent)) return false;
  for (fs::path above = file; above.has_relative_path();) {
    above = above.parent_path();
    if (is_same_file(input, above)) return !is_earlier_output(file);
  }
  return false;
}

// It asks no server and runs no command.
Matches local_matches(const std::string& pattern) {
  if (is_url(pattern) || is_command(pattern)) return {};
  try {
    return expand_patterns({&pattern, 1});
  } catch (const Error&) {
    return {};  // It names nothing that could be lost.
  }
}

bool is_matched(const std::string& pattern, const fs::path& file) {
  const auto has_file = [&](const Matches& matches) {
    return std::ranges::any_of(matches.files,
                               [&](const DataFile& each) { return is_same_file(each.path, file); });
  };
  if (is_command(pattern)) {
    return std::ranges::any_of(words_of_command(pattern.substr(command_prefix.size())), has_file,
                               local_matches);
  }
  const Matches matches = local_matches(pattern);
  return has_file(matches) || std::ranges::any_of(matches.folders, [&](const std::string& folder) {
           return covers(folder, file);
         });
}

bool names_classes(const fs::path& file) {
  const std::string name = lower_case(file.filename().native());
  return name == "labels.txt" || name == "batches.meta.txt" || name.ends_with("_label_names.txt");
}

bool is_checkpoint_or_log(const fs::path& file) {
  constexpr std::array endings{".safetensors", ".pt",   ".pth",     ".ckpt", ".bin", ".onnx", ".h5",
                               ".keras",       ".gguf", ".msgpack", ".pkl",  ".pb",  ".pb.gz"};
  const std::string name = lower_case(file.filename().native());
  return std::ranges::any_of(endings, [&](const char* ending) { return name.ends_with(ending); }) ||
         name.find(".ckpt") != std::string::npos || name.starts_with("events.out.tfevents.") ||
         start_of_file(file).find(R"("stoker-checkpoint")") != std::string::npos;
}

[[noreturn]] void refuse_output(std::string_view flag, const fs::path& path,
                                std::string_view what) {
  throw ConfigError(fmt::format("--{} would replace {}, which {}. Give --{} another path.", flag,
                                path.string(), what, flag));
}

}  // namespace

void OutputGuard::protect(std::string flag, const fs::path& path) {
  if (!path.empty()) paths_.push_back({std::move(flag), path});
}

void OutputGuard::protect_patterns(const std::string& flag, std::span<const std::string> patterns) {
  for (const std::string& pattern : patterns) patterns_.push_back({flag, pattern});
}

std::string OutputGuard::reader_of(const fs::path& file) const {
  for (const Named& input : paths_) {
    if (covers(input.path, file)) return input.flag;
  }
  for (const Named& input : patterns_) {
    if (is_matched(input.path, file)) return input.flag;
  }
  std::error_code absent;
  const std::uintmax_t size = fs::file_size(file, absent);
  const auto is_file = [&](const DataFile& each) {
    return !each.remote && each.size == size && is_same_file(each.path, file);
  };
  return data_ && std::ranges::any_of(data_->files(), is_file) ? "data" : "";
}

bool OutputGuard::check_against_inputs(std::string_view flag, const fs::path& path) {
  if (path.empty()) return false;
  std::error_code absent;
  const fs::path real = fs::weakly_canonical(fs::absolute(path), absent);
  const auto earlier = std::ranges::find(outputs_, real.native(), &Named::path);
  if (!real.empty() && earlier != outputs_.end()) {
    refuse_output(flag, path, fmt::format("--{} writes", earlier->flag));
  }
  outputs_.push_back({std::string(flag), real});
  if (!fs::is_regular_file(real, absent)) return false;
  if (const std::string reader = reader_of(real); !reader.empty()) {
    refuse_output(flag, path, "belongs to the input --" + reader);
  }
  if (names_classes(path)) refuse_output(flag, path, "names the classes of a data set");
  return true;
}

void OutputGuard::check(std::string_view flag, const fs::path& path) {
  if (check_against_inputs(flag, path) && is_checkpoint_or_log(path)) {
    refuse_output(flag, path, "looks like a model's weights, or a run's checkpoint or log");
  }
}

void OutputGuard::check_network(std::string_view flag, const fs::path& path) {
  if (check_against_inputs(flag, path) && !fs::is_empty(path) && !is_own_network(path)) {
    refuse_output(flag, path, "is no network that Stoker wrote");
  }
}

bool is_own_network(const fs::path& file) {
  using namespace std::string_view_literals;
  return start_of_file(file).starts_with("\x1f\x8b\x08\0\0\0\0\0\0\xff"sv);
}

}  // namespace stoker::detail
