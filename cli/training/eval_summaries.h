#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "stoker/cli/command.h"
#include "stoker/tools/summary/batches.h"
#include "stoker/trainer/evaluation.h"

namespace stoker::cli {

/// What `stoker eval` tells TensorBoard.
class EvalSummaries {
 public:
  void declare(Flags& flags);

  /// Chooses the folder, and has the evaluation hand over its embeddings. The chief calls it.
  void begin(const Flags& flags, const std::filesystem::path& checkpoint_path, const Input& input,
             EvaluationOptions& evaluation);
  /// A failure is only noticed.
  void write(const Flags& flags, const Evaluation& result, std::uint64_t step, Report& report);

 private:
  std::filesystem::path folder_;
  std::uint64_t num_embeddings_ = 1000;
  Batch first_rows_;
  std::optional<detail::EmbeddingSample> sample_;
};

}  // namespace stoker::cli
