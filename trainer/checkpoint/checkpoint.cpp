#include "stoker/trainer/checkpoint.h"

#include <algorithm>
#include <exception>
#include <fstream>
#include <iterator>
#include <ranges>
#include <system_error>

#include <fmt/format.h>

#include "stoker/pipeline/io/atomic_file.h"
#include "stoker/trainer/checkpoint/checkpoint_files.h"
#include "stoker/trainer/checkpoint/checkpoint_json.h"
#include "stoker/trainer/checkpoint/foreign_checkpoints.h"
#include "stoker/trainer/checkpoint/safetensors.h"

namespace stoker {
namespace {

namespace fs = std::filesystem;
using detail::CheckpointFiles;
using detail::CheckValues;

std::pair<Checkpoint, CheckValues> read_json(const fs::path& path) {
  std::ifstream file(path);
  if (!file) throw ConfigError(fmt::format("cannot open the checkpoint {}.", path.string()));
  try {
    return detail::parse_checkpoint_json(std::string(std::istreambuf_iterator<char>(file), {}));
  } catch (const ConfigError& error) {
    throw ConfigError(fmt::format("cannot read {}: {}", path.string(), error.what()));
  } catch (const std::exception& error) {
    throw Error(
        fmt::format("{} is damaged, or is not a checkpoint: {}", path.string(), error.what()));
  }
}

Checkpoint read_files(const CheckpointFiles& files, CheckpointParts parts) {
  auto [checkpoint, checks] = read_json(files.json);
  const auto read = [&checks = checks](const char* name, const fs::path& path) {
    Arrays arrays = detail::read_safetensors(path);
    if (checks.contains(name) && checks.at(name) != detail::check_value(arrays)) {
      throw Error(fmt::format("{} is damaged: it does not match its check value.", path.string()));
    }
    return arrays;
  };
  if (parts == CheckpointParts::without_arrays) return checkpoint;
  checkpoint.weights = read("weights", files.weights);
  if (checks.contains("averages")) checkpoint.averages = read("averages", files.averages);
  if (parts == CheckpointParts::all)
    checkpoint.optimizer_state = read("optimizer_state", files.optimizer_state);
  return checkpoint;
}

Checkpoint read_newest_sound(const fs::path& folder, CheckpointParts parts,
                             const std::function<void(const Error&)>& on_damage) {
  std::vector<Error> damage;
  const std::vector<std::uint64_t> steps = detail::saved_steps(folder);
  for (const std::uint64_t step : steps | std::views::reverse) {
    Checkpoint checkpoint;
    try {
      checkpoint = read_files({folder, step}, parts);
    } catch (const ConfigError&) {
      throw;
    } catch (const Error& error) {
      damage.push_back(error);
      continue;
    }
    if (on_damage) std::ranges::for_each(damage, on_damage);
    return checkpoint;
  }
  if (damage.empty()) throw ConfigError(fmt::format("{} holds no checkpoint.", folder.string()));
  throw Error(
      fmt::format("{} has no sound checkpoint. {}", folder.string(), damage.front().what()));
}

}  // namespace

fs::path write_checkpoint(const fs::path& folder, const Checkpoint& checkpoint) {
  CheckValues checks = {{"weights", detail::check_value(checkpoint.weights)},
                        {"optimizer_state", detail::check_value(checkpoint.optimizer_state)}};
  if (!checkpoint.averages.empty()) checks["averages"] = detail::check_value(checkpoint.averages);
  const std::string json = detail::checkpoint_json(checkpoint, checks);

  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw Error(fmt::format("cannot make {}: {}", folder.string(), error.message()));

  const CheckpointFiles files(folder, checkpoint.step);
  detail::refuse_foreign_files(files);
  // An earlier JSON of this step must not vouch for a mixture of old and new files.
  if (fs::exists(files.json, error)) files.remove();
  try {
    detail::write_safetensors(files.optimizer_state, checkpoint.optimizer_state);
    if (!checkpoint.averages.empty())
      detail::write_safetensors(files.averages, checkpoint.averages);
    detail::write_safetensors(files.weights, checkpoint.weights);
    detail::write_atomically(files.json, json);
  } catch (const Error&) {
    for (const fs::path& part : {files.weights, files.averages, files.optimizer_state})
      fs::remove(part, error);
    throw;
  }
  return files.json;
}

void prune_checkpoints(const fs::path& folder, std::size_t keep) {
  detail::refuse_foreign_checkpoints(folder, /*first_step=*/UINT64_MAX);
  const std::vector<std::uint64_t> steps = detail::saved_steps(folder);
  for (std::size_t i = 0; i + keep < steps.size(); ++i) CheckpointFiles(folder, steps[i]).remove();
  detail::remove_leftovers(folder);
}

std::optional<fs::path> newest_checkpoint(const fs::path& folder) {
  const std::vector<std::uint64_t> steps = detail::saved_steps(folder);
  if (steps.empty()) return std::nullopt;
  return CheckpointFiles(folder, steps.back()).json;
}

Checkpoint read_checkpoint(const fs::path& path, CheckpointParts parts,
                           const std::function<void(const Error&)>& on_damage) {
  const fs::path found = detail::resolve_checkpoint_path(path);
  std::error_code unreadable;
  if (fs::is_directory(found, unreadable)) return read_newest_sound(found, parts, on_damage);
  const CheckpointFiles files(fs::path(found).replace_extension(".json"));
  if (fs::exists(files.json, unreadable)) return read_files(files, parts);
  if (parts == CheckpointParts::without_arrays) return {};
  return {.weights = detail::read_safetensors(found)};
}

}  // namespace stoker
