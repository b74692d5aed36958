#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "stoker/cli/command.h"
#include "stoker/cli/training/job.h"
#include "stoker/trainer/plan.h"

namespace stoker::cli {

/// A planned run of `stoker eval`, and the words for it.
struct Scoring {
  std::unique_ptr<Task> task;
  Input input;
  Checkpoint checkpoint;
  Placement placement;
  std::string model_line;
  std::string (*scores_words)(const Metrics&) = nullptr;
  /// The metric that the JSON gives as `accuracy`.
  std::string accuracy_metric = "accuracy";
};

/// A kind of model that `train` and `eval` can run. An object serves one command, and holds the
/// values of the flags that it declares.
class TaskKind {
 public:
  using Data = std::shared_ptr<const Catalog>;

  virtual ~TaskKind() = default;

  /// These return its paragraph of each command's help, with examples.
  virtual std::string training_help() const = 0;
  virtual std::string evaluation_help() const = 0;

  virtual void declare_training_flags(Flags& /*flags*/) {}
  virtual void declare_evaluation_flags(Flags& /*flags*/) {}

  /// Whether its flags ask for it. Its plans then get no data, and find their own.
  virtual bool is_asked_for() const { return false; }
  /// Whether it takes this data, which is null if none could be found.
  virtual bool takes(const Catalog* data) const = 0;
  /// Throws ConfigError if any of its flags was given. It is called when another kind is chosen.
  virtual void refuse_flags() const {}

  virtual Job plan_training(const Flags& flags, TrainingRequest request, Data data) const = 0;
  virtual Scoring plan_evaluation(EvaluationRequest request, Data data) const = 0;
};

/// The table of all the kinds, and the choice among them.
class TaskKinds {
 public:
  struct Choice {
    const TaskKind* kind = nullptr;
    TaskKind::Data data;
  };

  TaskKinds();

  const std::vector<std::unique_ptr<TaskKind>>& all() const noexcept { return kinds_; }

  /// Returns the kind that the flags ask for. Otherwise it calls `find_data`, and returns the data
  /// with the last kind in the table that takes it.
  Choice choose(const std::function<TaskKind::Data()>& find_data) const;

 private:
  std::vector<std::unique_ptr<TaskKind>> kinds_;
};

}  // namespace stoker::cli
