#include "stoker/trainer/checkpoint/foreign_checkpoints.h"

#include <fstream>
#include <iterator>
#include <optional>
#include <string_view>
#include <system_error>
#include <vector>

#include <fmt/format.h>

#include "stoker/pipeline/io/output_guard.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/runtime/error.h"
#include "stoker/trainer/checkpoint/checkpoint_json.h"

namespace stoker::detail {
namespace {

namespace fs = std::filesystem;

bool is_plain_file(const fs::path& path) {
  std::error_code absent;
  return fs::is_regular_file(path, absent);
}

// Stoker sorts the keys of a header, and the safetensors library puts "dtype" first.
bool has_own_header(const fs::path& file) {
  std::string start(1024, '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  return start.find(R"(":{"data_offsets":)") != std::string::npos ||
         start.find(R"({"__metadata__":{"format":"pt"}})") != std::string::npos;
}

[[noreturn]] void refuse_to_replace(const fs::path& file) {
  throw ConfigError(fmt::format(
      "{} is no part of a checkpoint that Stoker saved, and this run would replace or remove it. "
      "Choose another --train_dir, or move the file. --checkpoint_path starts from weights that "
      "are elsewhere.",
      file.string()));
}

// A save writes the optimizer's file first and the JSON last, so one of them vouches for the rest.
// Returns false if there is neither.
bool check_owner(const CheckpointFiles& files) {
  if (is_plain_file(files.json)) {
    std::ifstream file(files.json);
    if (is_foreign_json(std::string(std::istreambuf_iterator<char>(file), {}))) {
      refuse_to_replace(files.json);
    }
    return true;
  }
  if (!is_plain_file(files.optimizer_state)) return false;
  if (!has_own_header(files.optimizer_state)) refuse_to_replace(files.optimizer_state);
  return true;
}

// 12 for "checkpoint-12.json", with the stem "checkpoint-".
std::optional<std::uint64_t> step_in(std::string_view name, std::string_view stem) {
  if (!name.starts_with(stem)) return std::nullopt;
  name.remove_prefix(stem.size());
  return number_in<std::uint64_t>(name.substr(0, name.find('.')));
}

}  // namespace

void refuse_foreign_files(const CheckpointFiles& files) {
  if (check_owner(files)) return;
  for (const fs::path& file : {files.weights, files.averages}) {
    if (is_plain_file(file)) refuse_to_replace(file);
  }
}

void refuse_foreign_checkpoints(const fs::path& folder, std::uint64_t first_step) {
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
    const auto step = step_in(entry.path().filename().native(), "checkpoint-");
    if (step && *step >= first_step) refuse_foreign_files({folder, *step});
    if (step && *step < first_step) check_owner({folder, *step});
  }
}

void refuse_foreign_networks(const fs::path& folder, const std::string& name) {
  const std::vector<std::uint64_t> saved = saved_steps(folder);
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
    const std::string file = entry.path().filename();
    if (!file.ends_with(".pb.gz") || !is_plain_file(entry.path())) continue;
    for (const char* kind : {"-", "-swa-"}) {
      const auto step = step_in(file, name + kind);
      const bool is_ahead = step && (saved.empty() || *step > saved.back());
      if (is_ahead && !is_own_network(entry.path())) refuse_to_replace(entry.path());
    }
  }
}

}  // namespace stoker::detail
