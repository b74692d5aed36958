#include "stoker/trainer/lc0/config.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "stoker/pipeline/core/suggest.h"
#include "stoker/pipeline/input/options/flags.h"
#include "stoker/pipeline/lc0/input_formats.h"
#include "stoker/trainer/models/named_table.h"

namespace stoker::lc0 {
namespace detail {
namespace {

using stoker::detail::ConfigEntry;
using stoker::detail::parse_value;
using Values = std::vector<std::string>;
using Setter = std::function<void(const Values&)>;
using Keys = std::map<std::string, Setter>;

template <class T>
T parsed(std::string_view written) {
  if (written.find_first_of("\a\b\t\n\v\f\r\x1b") != std::string_view::npos) {
    throw ConfigError(
        "it has a control character. Between double quotes a backslash begins an escape: put a "
        "path in single quotes");
  }
  std::string text(written);
  std::erase_if(text,
                [](char letter) { return std::is_arithmetic_v<T> && letter == '_'; });  // 100_000
  T value{};
  parse_value(text, value);
  return value;
}

// Calls `take` with a key's one value.
template <class T, class Take>
Setter with_value(Take take) {
  return [take](const Values& values) {
    if (values.size() != 1) throw ConfigError("it takes one value, and not a list");
    take(parsed<T>(values.front()));
  };
}

template <class T>
Setter into(T& target) {
  return with_value<T>([&target](const T& value) { target = value; });
}

template <class T>
Setter into(std::optional<T>& target) {
  return with_value<T>([&target](const T& value) { target = value; });
}

template <class T>
Setter into(std::vector<T>& target) {
  return [&target](const Values& values) {
    target.resize(values.size());
    std::ranges::transform(values, target.begin(), parsed<T>);
  };
}

Setter count_into(std::uint64_t& target) {
  return with_value<std::uint64_t>([&target](std::uint64_t count) {
    if (count == 0) throw ConfigError("it must be at least 1");
    target = count;
  });
}

Setter gpus_into(Config& config) {
  return [&config](const Values& values) {
    config.all_gpus = values.front() == "all";
    config.gpus.clear();
    std::istringstream list(config.all_gpus ? "" : fmt::to_string(fmt::join(values, ",")));
    for (std::string gpu; std::getline(list >> std::ws, gpu, ',');) {
      config.gpus.push_back(parsed<int>(gpu));
      if (config.gpus.back() < 0)
        throw ConfigError("GPUs count from 0. For none, pass --clone_on_cpu");
    }
  };
}

Keys dataset_keys(Config& config, Values& input_train) {
  InputOptions& input = config.run.input;
  return {{"input", into(input.data)},
          {"input_train", into(input_train)},
          {"input_test", into(config.input_test)},
          {"input_validation", into(config.run.validation_data)},
          {"num_chunks", count_into(input.lc0.num_chunks)},
          {"allow_less_chunks", into(config.allow_less_chunks)},
          {"sort_type", into(input.lc0.sort_type)},
          {"train_ratio", into(config.train_ratio)},
          {"train_workers", into(config.train_workers)},
          {"test_workers", into(config.test_workers)}};
}

Keys training_keys(Config& config) {
  TaskOptions& task = config.task;
  OptimizerOptions& optimizer = config.run.optimizer;
  DataOptions& data = config.run.input.lc0;
  const auto set_precision = [&config](const std::string& name) {
    const Values names{"single", "half"};
    if (std::ranges::count(names, name) == 0)
      stoker::detail::throw_unknown_name("precision", name, names);
    config.half_precision = name == "half";
  };
  return {{"path", with_value<std::string>([&config](const std::string& path) {
             config.path = stoker::detail::parse_path(path);
           })},
          {"batch_size", count_into(config.batch_size)},
          {"num_batch_splits", count_into(config.num_batch_splits)},
          {"shuffle_size", into(config.run.input.common_queue_min)},
          {"total_steps", count_into(config.total_steps)},
          {"test_steps", into(config.test_steps)},
          {"num_test_positions", into(config.num_test_positions)},
          {"validation_steps", into(config.validation_steps)},
          {"train_avg_report_steps", into(config.train_avg_report_steps)},
          {"checkpoint_steps", into(config.checkpoint_steps)},
          {"lr_values", into(config.lr_values)},
          {"lr_boundaries", into(config.lr_boundaries)},
          {"warmup_steps", into(config.warmup_steps)},
          {"policy_loss_weight", into(task.policy_loss_weight)},
          {"value_loss_weight", into(task.value_loss_weight)},
          {"moves_left_loss_weight", into(task.moves_left_loss_weight)},
          {"reg_term_weight", with_value<double>([&optimizer](double weight) {
             if (weight < 0) throw ConfigError("it must be 0 or more");
             optimizer.weight_decay = weight * *Config().run.optimizer.weight_decay;
           })},
          {"mask_legal_moves", into(task.mask_legal_moves)},
          {"q_ratio", into(task.q_ratio)},
          {"max_grad_norm", into(optimizer.clip_gradient_norm)},
          {"precision", with_value<std::string>(set_precision)},
          {"loss_scale", into(optimizer.loss_scale)},
          {"renorm", into(task.renorm)},
          {"renorm_max_r", into(task.renorm_max_r)},
          {"renorm_max_d", into(task.renorm_max_d)},
          {"renorm_momentum", into(task.renorm_momentum)},
          {"swa", into(config.swa)},
          {"swa_steps", into(config.swa_steps)},
          {"swa_max_n", into(config.swa_max_n)},
          {"swa_output", into(config.swa_output)},
          {"diff_focus_min", into(data.diff_focus_min)},
          {"diff_focus_slope", into(data.diff_focus_slope)},
          {"diff_focus_q_weight", into(data.diff_focus_q_weight)},
          {"diff_focus_pol_scale", into(data.diff_focus_pol_scale)}};
}

Keys model_keys(TaskOptions& task) {
  NetworkOptions& network = task.network;
  return {{"filters", into(network.filters)},
          {"residual_blocks", into(network.residual_blocks)},
          {"se_ratio", into(network.se_ratio)},
          {"policy", into(network.policy)},
          {"policy_channels", into(network.policy_channels)},
          {"value", into(network.value)},
          {"moves_left", into(network.moves_left)},
          {"input_type", with_value<std::string>([&network](const std::string& name) {
             network.input_format =
                 stoker::detail::find_in(input_formats, "input type", name).number;
           })},
          {"default_activation", into(network.default_activation)},
          {"virtual_batch_size", into(task.virtual_batch_size)},
          {"dropout_rate", into(task.dropout_rate)},
          {"pol_embedding_size", into(network.pol_embedding_size)},
          {"pol_encoder_layers", into(network.pol_encoder_layers)},
          {"pol_encoder_heads", into(network.pol_encoder_heads)},
          {"pol_encoder_d_model", into(network.pol_encoder_d_model)},
          {"pol_encoder_dff", into(network.pol_encoder_dff)},
          {"policy_d_model", into(network.policy_d_model)},
          {"encoder_layers", with_value<std::uint64_t>([](std::uint64_t layers) {
             if (layers > 0)
               throw ConfigError("that is a transformer, and Stoker trains SE-ResNets");
           })}};
}

Keys all_keys(Config& config, Values& input_train) {
  Keys keys = {
      {"name", with_value<std::string>([&config](const std::string& name) {
         if (name.empty() || name == ".." || name.find_first_of("/\\") != std::string::npos) {
           throw ConfigError("it must do as a file's name. The folder is training.path");
         }
         config.name = name;
       })},
      {"gpu", gpus_into(config)}};
  const auto add = [&](const std::string& section, const Keys& own) {
    for (const auto& [key, setter] : own) keys[section + key] = setter;
  };
  add("dataset.", dataset_keys(config, input_train));
  add("training.", training_keys(config));
  add("model.", model_keys(config.task));
  return keys;
}

// Empty for a key that no version of the official trainer is known to have.
std::string_view why_unused(std::string_view key) {
  constexpr std::string_view transformer = "is for transformers, and has no effect on this network";
  constexpr std::array<std::pair<std::string_view, std::string_view>, 12> beginnings{
      {{"dataset.experimental_v",
        "is obsolete, and has no effect: chunks of every version are read"},
       {"training.value_focus_",
        "is obsolete, and has no effect: the diff_focus keys have taken its place"},
       {"training.profile_step_", "is for TensorFlow's profiler, and has no effect"},
       {"training.new_optimizer", "chooses among TensorFlow's optimizers, and has no effect"},
       {"training.lookahead_optimizer", "has no effect: Stoker has no Lookahead"},
       {"model.embedding_size", transformer},
       {"model.encoder_", transformer},
       {"model.smolgen_", transformer},
       {"model.use_smolgen", transformer},
       {"model.square_relu_ffn", transformer},
       {"model.arc_encoding", transformer},
       {"model.input_gate", transformer}}};
  for (const auto& [beginning, reason] : beginnings) {
    if (key.starts_with(beginning)) return reason;
  }
  return {};
}

std::string without_section(const std::string& key) {
  return key.substr(key.find('.') + 1);
}

// A key that is near a known one is a mistake, which must not train the wrong network for days. Any
// other may be a fork's, and the official trainer passes over it too.
std::string notice_of_unknown(const std::string& key, const Keys& keys) {
  if (const std::string_view reason = why_unused(key); !reason.empty()) {
    return fmt::format("{} {}.", key, reason);
  }
  Values full;
  Values bare;
  for (const auto& known : keys) bare.push_back(without_section(full.emplace_back(known.first)));
  const auto nearest =
      std::ranges::find(bare, stoker::detail::nearest_name(without_section(key), bare));
  if (nearest == bare.end())
    return fmt::format("{} is no key that Stoker knows, and has no effect.", key);
  throw ConfigError(
      fmt::format("unknown key {}. Did you mean {}?", key, full[nearest - bare.begin()]));
}

}  // namespace
}  // namespace detail

Config read_config(const std::filesystem::path& path,
                   const std::function<void(const std::string&)>& on_notice) {
  Config config{.shape_is_open = false};
  detail::Values input_train;
  const detail::Keys keys = detail::all_keys(config, input_train);
  std::set<std::string> seen;
  std::vector<detail::ConfigEntry> entries = stoker::detail::read_config_sections(path);
  // A transformer's file has other keys that Stoker lacks, and no use is served by mending those.
  std::ranges::stable_partition(entries, [](const detail::ConfigEntry& entry) {
    return entry.name == "model.encoder_layers";
  });
  for (const detail::ConfigEntry& entry : entries) {
    if (entry.is_table) {
      throw ConfigError(fmt::format(
          "{}{} is a table, and no key that Stoker knows takes one.{}", entry.place, entry.name,
          entry.name == "training.loss_weights"
              ? " Set policy_loss_weight, value_loss_weight and moves_left_loss_weight."
              : ""));
    }
    const auto key = keys.find(entry.name);
    std::string notice;
    try {
      if (!seen.insert(entry.name).second)
        notice = entry.name + " is set again, and this value counts.";
      if (key == keys.end()) {
        notice = detail::notice_of_unknown(entry.name, keys);
      } else {
        key->second(entry.values);
      }
    } catch (const ConfigError& error) {
      throw ConfigError(key == keys.end()
                            ? entry.place + error.what()
                            : fmt::format("{}{} is '{}': {}", entry.place, entry.name,
                                          fmt::join(entry.values, ", "), error.what()));
    }
    if (on_notice && !notice.empty()) on_notice(entry.place + notice);
  }
  detail::Values& input = config.run.input.data;
  if (!input_train.empty() && (input.empty() || !config.input_test.empty())) input = input_train;
  return config;
}

}  // namespace stoker::lc0
