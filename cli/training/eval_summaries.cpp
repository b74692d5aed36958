#include "stoker/cli/training/eval_summaries.h"

#include <cctype>
#include <utility>

#include <fmt/format.h>

#include "stoker/cli/training/train_flags.h"
#include "stoker/pipeline/io/run_folder_names.h"
#include "stoker/trainer/plan.h"

namespace stoker::cli {
namespace {

namespace fs = std::filesystem;

// `eval` in the run's folder that the path is or lies in, or nothing.
fs::path folder_in_run(const fs::path& checkpoint_path) {
  std::error_code absent;
  const bool is_folder = fs::is_directory(checkpoint_path, absent);
  if (!is_folder && !checkpoint_path.filename().string().starts_with("checkpoint-")) return {};
  fs::path run =
      ((is_folder ? checkpoint_path : checkpoint_path.parent_path()) / ".").lexically_normal();
  if (!newest_checkpoint(run)) return {};
  if (run.parent_path().filename() == detail::run_names::best) run /= "..";
  return (run / "eval").lexically_normal();
}

}  // namespace

void EvalSummaries::declare(Flags& flags) {
  flags
      .add("eval_dir", folder_,
           "Where the results go for TensorBoard: by default eval/ in the checkpoint's run, and "
           "nowhere if empty.")
      .names_path("DIR");
  flags.add("num_embeddings", num_embeddings_,
            "How many examples, drawn from all, TensorBoard's projector gets.");
}

void EvalSummaries::begin(const Flags& flags, const fs::path& checkpoint_path, const Input& input,
                          EvaluationOptions& evaluation) {
  if (!flags.given("eval_dir")) {
    folder_ = folder_in_run(checkpoint_path);
    if (folder_.empty() && !input.options.dataset_dir.empty()) folder_ = slim_train_dir();
  }
  if (folder_.empty()) return;
  sample_.emplace(input, num_embeddings_);
  evaluation.on_embeddings = [this](const Batch& rows, const Array& embeddings) {
    if (first_rows_.size() == 0) first_rows_ = rows;
    sample_->add(rows, embeddings);
  };
}

void EvalSummaries::write(const Flags& flags, const Evaluation& result, std::uint64_t step,
                          Report& report) {
  if (!sample_) return;
  SummaryWriter writer(folder_);
  Metrics by_tag = {{"eval/Loss", result.loss}};  // Slim's tags, such as eval/Recall_5.
  for (const auto& [name, mean] : result.metrics) {
    by_tag[fmt::format("eval/{:c}{}", std::toupper(name[0]), name.substr(1))] = mean;
  }
  writer.add_scalars(step, std::move(by_tag));
  const RunSettings settings = settings_of(flags);
  writer.add_text("eval/configuration", step, detail::settings_text(settings));
  // In or below a run's folder, TensorBoard puts the scores beside the training's.
  if (!newest_checkpoint(folder_) && !newest_checkpoint((folder_ / "..").lexically_normal())) {
    writer.add_hyperparameters({settings.begin(), settings.end()});
  }
  detail::add_first_images(writer, "eval/images", step, first_rows_);
  if (auto embeddings = sample_->embeddings())
    writer.add_embeddings("embeddings", std::move(*embeddings));
  writer.flush();
  if (const SummaryStatus status = writer.status(); !status.problem.empty()) {
    notice(fmt::format("Note: TensorBoard does not get the results: {}. Choose another --eval_dir.",
                       status.problem));
  } else {
    report.json["eval_dir"] = folder_.string();
  }
}

}  // namespace stoker::cli
