#include "stoker/trainer/checkpoint/first_values.h"

#include <algorithm>
#include <set>
#include <string>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "stoker/runtime/random.h"
#include "stoker/trainer/distributed/collectives.h"
#include "stoker/trainer/optim/weights.h"

namespace stoker::detail {
namespace {

// Keeps these random numbers apart from the trainer's others, and from the pipeline's.
constexpr std::uint64_t initial_values_key = 0x74696E69;  // "init"

using Scopes = std::vector<std::string>;

bool in_scope(const Variable& variable, const std::string& scope) {
  return variable.name.starts_with(scope) || variable.alias.starts_with(scope);
}

bool in_any(const Variable& variable, const Scopes& scopes) {
  return std::ranges::any_of(scopes,
                             [&](const std::string& scope) { return in_scope(variable, scope); });
}

// The first parts of the variables' names, each once.
std::string outer_scopes(const std::vector<Variable>& variables) {
  Scopes scopes;
  for (const Variable& variable : variables) {
    std::string scope = variable.name.substr(0, variable.name.find('.'));
    if (std::ranges::find(scopes, scope) == scopes.end()) scopes.push_back(std::move(scope));
  }
  return fmt::format("{:.400}", fmt::to_string(fmt::join(scopes, ", ")));
}

void notice(const ClonesOptions& options, const std::string& text) {
  if (options.on_notice) options.on_notice(text);
}

// Slim's commands often list a scope that holds no variable, such as Predictions.
void notice_empty_scopes(std::string_view setting, const Scopes& scopes,
                         const std::vector<Variable>& variables, const ClonesOptions& options) {
  for (const std::string& scope : scopes) {
    const auto matches = [&](const Variable& variable) { return in_scope(variable, scope); };
    if (std::ranges::any_of(variables, matches)) continue;
    notice(options, fmt::format("'{}' in --{} matches no variable. The model has {}.", scope,
                                setting, outer_scopes(variables)));
  }
}

void load_all(const std::vector<Variable>& variables, const Arrays& weights) {
  for (const Variable& variable : variables) load_into(variable.value, weights, variable.name);
  for (const auto& stored : weights) {
    if (std::ranges::find(variables, stored.first, &Variable::name) == variables.end()) {
      throw ConfigError(fmt::format(
          "the checkpoint has '{}', which the model lacks. Is it of another model?", stored.first));
    }
  }
}

void load_warm_start(const std::vector<Variable>& variables, const ClonesOptions& options) {
  const WarmStart& start = options.training->warm_start;
  notice_empty_scopes("checkpoint_exclude_scopes", start.exclude_scopes, variables, options);
  std::set<std::string_view> unused;
  for (const auto& stored : start.weights) unused.insert(stored.first);
  std::vector<Variable> missing;
  for (const Variable& variable : variables) {
    const bool stored = unused.erase(variable.name) > 0;
    // Other frameworks' files lack batch norm's counter, on which nothing depends.
    if (in_any(variable, start.exclude_scopes) ||
        (!stored && variable.name.ends_with(".num_batches_tracked")))
      continue;
    if (!stored && start.ignore_missing_vars) {
      missing.push_back(variable);
      continue;
    }
    try {
      load_into(variable.value, start.weights, variable.name);
    } catch (const ConfigError& misfit) {
      throw ConfigError(
          fmt::format("cannot start from --checkpoint_path: {} To leave that layer out, add {} to "
                      "--checkpoint_exclude_scopes{}.",
                      misfit.what(), variable.name.substr(0, variable.name.rfind('.')),
                      stored ? "" : ", or pass --ignore_missing_vars"));
    }
  }
  if (!missing.empty()) {
    notice(options,
           fmt::format("--checkpoint_path lacks {} of the {} variables, in {}. They start afresh.",
                       missing.size(), variables.size(), outer_scopes(missing)));
  }
  if (!unused.empty()) {
    notice(
        options,
        fmt::format("the model has no use for {} of the arrays in --checkpoint_path, such as '{}'.",
                    unused.size(), *unused.begin()));
  }
}

}  // namespace

void set_first_values(Model& model, const ClonesOptions& options, const Checkpoint* from) {
  const std::vector<Variable> variables = model.variables();
  if (options.training) {
    notice_empty_scopes("trainable_scopes", options.training->trainable_scopes, variables, options);
  }
  if (from != nullptr) {
    load_all(variables, from->weights);
    return;
  }
  // They are drawn on the CPU, so that a seed means the same weights on every device.
  model.initialize(
      at::make_generator<at::CPUGeneratorImpl>(Random{initial_values_key, options.seed}.next()));
  if (options.training && !options.training->warm_start.weights.empty())
    load_warm_start(variables, options);
  if (options.workers.count() > 1)
    load_all(variables, broadcast(options.workers, to_arrays(variables)));
}

std::vector<Variable> variables_to_train(Model& model, const ClonesOptions& options) {
  std::vector<Variable> variables = model.variables();
  if (!options.training) return variables;
  const Scopes& scopes = options.training->trainable_scopes;
  for (Variable& variable : variables) {
    if (!scopes.empty() && !in_any(variable, scopes)) variable.role = Role::state;
  }
  if (std::ranges::count(variables, Role::state, &Variable::role) == std::ssize(variables)) {
    throw ConfigError(scopes.empty() ? "the model has no variable to train."
                                     : "--trainable_scopes leaves no variable to train.");
  }
  return variables;
}

}  // namespace stoker::detail
