#include <span>
#include <utility>

#include <fmt/format.h>

#include "stoker/cli/command.h"
#include "stoker/cli/input_report.h"
#include "stoker/cli/tables.h"
#include "stoker/cli/training/model_flags.h"
#include "stoker/pipeline/input/options/input_flags.h"
#include "stoker/tools/predict/likeliest.h"
#include "stoker/trainer/plan.h"

namespace stoker::cli {
namespace {

Json likeliest(std::span<const float> logits, std::size_t count,
               const std::vector<std::string>& names) {
  Json classes = Json::array();
  for (const auto [label, probability] : likeliest_classes(logits, count)) {
    classes.push_back({{"class", label < names.size() ? names[label] : std::to_string(label)},
                       {"label", label},
                       {"probability", probability}});
  }
  return classes;
}

std::string table_of(const Json& predictions) {
  std::vector<std::vector<std::string>> rows;
  std::size_t columns = 0;
  for (const Json& prediction : predictions) {
    std::vector<std::string>& row = rows.emplace_back(1, prediction["file"].get<std::string>());
    for (const Json& guess : prediction["top"]) {
      row.push_back(fmt::format("{} {:.1f}%", guess["class"].get<std::string>(),
                                100 * guess["probability"].get<double>()));
    }
    columns = row.size();
  }
  return format_table(rows, columns);
}

class Predict final : public Command {
 public:
  std::string description() const override {
    return R"(Names the class of each picture, in the files and folders given. Pictures of any size
are resized to the model's. Of a run's folder it takes the best checkpoint, or else the newest,
and the moving averages if there are any. A picture that cannot be read is named, and makes the
exit status 1.

  stoker predict --checkpoint_path=runs/resnet18-1 new.jpg more/

With --json it gives `problems` and `predictions`, each with `file`, `class`, `label`,
`probability` and `top`.)";
  }

  void declare(Flags& flags) override {
    request_.input.batch_size = 32;
    request_.input.on_error = OnError::skip;
    flags.positionals("PICTURE", request_.input.data);
    flags.group("Prediction");
    flags.add("top_k", top_k_, "How many of the likeliest classes to name.");
    flags.add("logits", logits_, "With --json, also gives each picture's logits.");
    add_model_flags(flags, request_, precision_);
    detail::hide_unused_in_prediction(flags);
  }

  Report run(const Flags& flags) override {
    if (top_k_ == 0) throw ConfigError("--top_k must be at least 1.");
    if (flags.given("num_clones")) request_.placement.num_clones = request_.input.num_clones;
    if (request_.input.on_error == OnError::skip && !flags.given("max_errors"))
      request_.input.max_errors = UINT64_MAX;
    request_.on_notice = [](const std::string& text) { notice("Note: " + text); };
    EvaluationPlan plan = plan_prediction(request_);
    notice_data(plan.input);
    notice(model_line(plan));

    Json problems = Json::array();
    plan.input.run.on_skip = [&](const DataError& error) {
      notice(std::string("Skipped ") + error.what());
      problems.push_back(error.what());
    };
    Json predictions = Json::array();
    const auto add = [&](const Batch& rows, const Array& logits) {
      const auto classes = static_cast<std::size_t>(logits.shape().at(1));
      for (std::size_t row = 0; row < rows.size(); ++row) {
        predictions.push_back(prediction(rows.location(row).file,
                                         logits.as<float>().subspan(row * classes, classes),
                                         plan.classifier.class_names));
      }
    };
    evaluate(*make_classifier(plan.classifier), plan.checkpoint.weights,
             std::move(plan.input.batches), plan.input.run,
             {.placement = plan.placement, .on_outputs = add, .precision = precision_});
    return {{{"predictions", predictions}, {"problems", problems}, {"step", plan.checkpoint.step}},
            table_of(predictions),
            problems.empty() ? 0 : 1};
  }

 private:
  Json prediction(const std::string& file, std::span<const float> logits,
                  const std::vector<std::string>& names) const {
    const Json top = likeliest(logits, top_k_, names);
    Json json = {{"file", file}};
    json.update(top.front());
    json["top"] = top;
    if (logits_) json["logits"] = std::vector(logits.begin(), logits.end());
    return json;
  }

  EvaluationRequest request_;
  Precision precision_ = Precision::float32;
  std::size_t top_k_ = 1;
  bool logits_ = false;
};

}  // namespace

std::unique_ptr<Command> make_predict() {
  return std::make_unique<Predict>();
}

}  // namespace stoker::cli
