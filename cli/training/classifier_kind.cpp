#include "stoker/cli/training/classifier_kind.h"

#include <utility>

#include <fmt/format.h>

#include "stoker/cli/input_report.h"
#include "stoker/cli/tables.h"
#include "stoker/cli/training/model_flags.h"

namespace stoker::cli {
namespace {

std::string data_words(const TrainingPlan& plan) {
  std::string data = describe(plan.input, plan.stats);
  if (plan.validation_records == 0) return data;
  return data + ", and " + with_commas(plan.validation_records) + " to validate on";
}

std::string validation_words(const Metrics& scores) {
  return fmt::format("accuracy {:.2f}%, loss {:.4f}", 100 * scores.at("accuracy"),
                     scores.at("loss"));
}

std::string evaluation_words(const Metrics& scores) {
  return fmt::format("Accuracy {:.2f}%, recall at 5 {:.2f}%, loss {:.4f}",
                     100 * scores.at("accuracy"), 100 * scores.at("recall_5"), scores.at("loss"));
}

class ClassifierKind final : public TaskKind {
 public:
  std::string training_help() const override {
    return "For an image classifier, --data is enough: it chooses a model, an optimizer and an "
           "end.\n"
           "With --dataset_dir it takes the place of TF-Slim's train_image_classifier.py.\n\n"
           "  stoker train --data=flowers/ --validation_split=0.2\n"
           "  stoker train --dataset_dir=data --dataset_name=cifar10 --model_name=cifarnet \\\n"
           "      --num_clones=2 --max_number_of_steps=10000 --train_dir=runs/cifar";
  }

  std::string evaluation_help() const override {
    return "A classifier's model, recipe and image size come from the checkpoint, unless flags "
           "say\n"
           "otherwise. With --dataset_dir it takes the place of TF-Slim's "
           "eval_image_classifier.py.\n\n"
           "  stoker eval --data=flowers-test/ --checkpoint_path=runs/resnet18-1";
  }

  bool takes(const Catalog* /*data*/) const override { return true; }

  Job plan_training(const Flags& /*flags*/, TrainingRequest request, Data data) const override {
    TrainingPlan plan = stoker::plan_training(std::move(request), std::move(data));
    const std::string words = data_words(plan);
    return {.task = make_classifier(plan.classifier),
            .input = std::move(plan.input),
            .trainer = std::move(plan.trainer),
            .last_step = plan.last_step,
            .data = words,
            .model = plan.classifier.model_name,
            .scores_words = validation_words};
  }

  Scoring plan_evaluation(EvaluationRequest request, Data data) const override {
    EvaluationPlan plan = stoker::plan_evaluation(std::move(request), std::move(data));
    const std::string line = model_line(plan);
    return {.task = make_classifier(plan.classifier),
            .input = std::move(plan.input),
            .checkpoint = std::move(plan.checkpoint),
            .placement = plan.placement,
            .model_line = line,
            .scores_words = evaluation_words};
  }
};

}  // namespace

std::unique_ptr<TaskKind> make_classifier_kind() {
  return std::make_unique<ClassifierKind>();
}

}  // namespace stoker::cli
