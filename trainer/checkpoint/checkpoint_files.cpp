#include "stoker/trainer/checkpoint/checkpoint_files.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <string>
#include <string_view>
#include <system_error>

#include <fmt/format.h>

#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view prefix = "checkpoint-";
constexpr std::string_view hub_prefix = "models--";

bool is_there(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

fs::path with_extension(fs::path path, const char* extension) {
  return path.replace_extension(extension);
}

std::vector<std::string> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
    names.push_back(entry.path().filename());
  }
  return names;
}

// The steps for which the folder has this one of the files.
std::vector<std::uint64_t> steps_with(const fs::path& folder, fs::path CheckpointFiles::* file) {
  std::vector<std::uint64_t> steps;
  for (const std::string& name : names_in(folder)) {
    if (!name.starts_with(prefix)) continue;
    std::uint64_t step = 0;
    std::from_chars(name.data() + prefix.size(), name.data() + name.size(), step);
    if ((CheckpointFiles(folder, step).*file).filename() == name) steps.push_back(step);
  }
  std::ranges::sort(steps);
  return steps;
}

void remove_file(const fs::path& path) {
  std::error_code error;
  fs::remove(path, error);
  if (error) throw Error(fmt::format("cannot remove {}: {}", path.string(), error.message()));
}

bool is_hub_name(const fs::path& path) {
  const std::string& text = path.native();
  return std::ranges::count(text, '/') == 1 && !text.starts_with('/') && !text.starts_with('.') &&
         !text.ends_with('/');
}

std::string variable_or(const std::string& name, const std::string& otherwise) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? value : otherwise;
}

// With a leading ~, and then $NAME and ${NAME}, replaced as Python's os.path does it.
std::string expanded(std::string path) {
  if (path == "~" || path.starts_with("~/")) path.replace(0, 1, variable_or("HOME", "~"));
  const auto in_name = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_';
  };
  for (std::size_t at = 0; (at = path.find('$', at)) != std::string::npos;) {
    const bool braced = path[at + 1] == '{' && path.find('}', at) != std::string::npos;
    const std::size_t begin = at + (braced ? 2 : 1);
    std::size_t end = braced ? path.find('}', at) : begin;
    while (!braced && in_name(path[end])) ++end;
    const std::size_t length = end - at + (braced ? 1 : 0);
    const std::string value = variable_or(path.substr(begin, end - begin), path.substr(at, length));
    path.replace(at, length, value);
    at += value.size();
  }
  return path;
}

// Returns the path at which Hugging Face's clients keep a model's weights.
fs::path in_hub_cache(const fs::path& name) {
  const std::string home =
      expanded(variable_or("HF_HOME", variable_or("XDG_CACHE_HOME", "~/.cache") + "/huggingface"));
  const fs::path cache =
      expanded(variable_or("HF_HUB_CACHE", variable_or("HUGGINGFACE_HUB_CACHE", home + "/hub")));
  const fs::path model = cache / fmt::format("{}{}--{}", hub_prefix, name.parent_path().string(),
                                             name.filename().string());
  std::string revision;
  std::ifstream(model / "refs/main") >> revision;
  return model / "snapshots" / revision / "model.safetensors";
}

[[noreturn]] void refuse_tensorflow(const fs::path& path) {
  throw ConfigError(
      fmt::format("{} is TensorFlow's, and Stoker reads weights as safetensors, under PyTorch's "
                  "names. Take the "
                  "same model's from torchvision or timm.",
                  path.string()));
}

}  // namespace

CheckpointFiles::CheckpointFiles(const fs::path& json_file)
    : json(json_file),
      weights(with_extension(json_file, ".safetensors")),
      averages(with_extension(json_file, ".averages.safetensors")),
      optimizer_state(with_extension(json_file, ".optimizer.safetensors")) {}

CheckpointFiles::CheckpointFiles(const fs::path& folder, std::uint64_t step)
    : CheckpointFiles(folder / fmt::format("{}{}.json", prefix, step)) {}

void CheckpointFiles::remove() const {
  for (const fs::path& file : {json, weights, averages, optimizer_state}) remove_file(file);
}

void CheckpointFiles::set_aside() const {
  for (const fs::path& file : {optimizer_state, averages, weights, json}) {
    std::error_code error;
    if (is_there(file)) fs::rename(file, file.string() + ".damaged", error);
    if (error) throw Error(fmt::format("cannot rename {}: {}", file.string(), error.message()));
  }
}

std::vector<std::uint64_t> saved_steps(const fs::path& folder) {
  return steps_with(folder, &CheckpointFiles::json);
}

// Weights with no optimizer's file beside them are somebody's own copy, and stay.
void remove_leftovers(const fs::path& folder) {
  for (const std::uint64_t step : steps_with(folder, &CheckpointFiles::optimizer_state)) {
    if (const CheckpointFiles files(folder, step); !is_there(files.json)) files.remove();
  }
  for (const std::string& name : names_in(folder)) {
    if (name.starts_with(fmt::format(".{}", prefix)) && name.ends_with(".tmp"))
      remove_file(folder / name);
  }
}

std::string hub_name_of(const fs::path& file) {
  const fs::path snapshots = fs::absolute(file).lexically_normal().parent_path().parent_path();
  std::string name = snapshots.parent_path().filename();
  if (snapshots.filename() != "snapshots" || !name.starts_with(hub_prefix)) return "";
  name.erase(0, hub_prefix.size());
  if (const std::size_t slash = name.find("--"); slash != std::string::npos)
    name.replace(slash, 2, "/");
  return name;
}

bool holds_tensorflow_checkpoint(const fs::path& folder) {
  return std::ranges::any_of(names_in(folder), [](const std::string& name) {
    return name.find(".ckpt") != std::string::npos;
  });
}

fs::path resolve_checkpoint_path(const fs::path& path) {
  const std::string& text = path.native();
  if (std::error_code unreadable; fs::is_directory(path, unreadable)) {
    if (!saved_steps(path).empty()) return path;
    if (is_there(path / "model.safetensors")) return path / "model.safetensors";
    if (holds_tensorflow_checkpoint(path)) refuse_tensorflow(path);
    throw ConfigError(fmt::format("{} holds no checkpoint.", text));
  }
  const fs::path extension = path.extension();
  if (is_there(text + ".index") ||
      (is_there(path) && (extension == ".ckpt" || extension == ".index"))) {
    refuse_tensorflow(path);
  }
  if (is_there(path) && (extension == ".pth" || extension == ".pt" || extension == ".bin")) {
    throw ConfigError(
        fmt::format("{} is PyTorch's own format. Convert weights with safetensors.torch.save_file("
                    "torch.load(old), new), or give a TorchScript module as --model_file.",
                    text));
  }
  if (is_there(path)) return path;
  if (is_there(text + ".json")) return text + ".json";
  if (is_hub_name(path) && is_there(in_hub_cache(path))) return in_hub_cache(path);
  if (!is_hub_name(path) || is_there(path.parent_path()))
    throw ConfigError(fmt::format("there is no checkpoint at {}.", text));
  throw ConfigError(fmt::format(
      "there is no checkpoint at {0}. If that names a model on Hugging Face, fetch it first with "
      "`hf download {0} config.json model.safetensors`, or give the path of its model.safetensors.",
      text));
}

}  // namespace stoker::detail
