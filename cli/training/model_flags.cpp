#include "stoker/cli/training/model_flags.h"

#include <fmt/format.h>

#include "stoker/cli/tables.h"
#include "stoker/cli/training/placement_flags.h"
#include "stoker/pipeline/input/options/input_flags.h"

namespace stoker::cli {

void add_model_flags(Flags& flags, EvaluationRequest& request, Precision& precision) {
  flags.group("Model");
  flags.add("checkpoint_path", request.checkpoint_path,
            "A run's folder, a checkpoint's .json, a safetensors file, or a model in Hugging "
            "Face's cache.");
  flags.add("model_name", request.model_name,
            "Needed only for weights that Stoker does not recognise.");
  flags
      .add("model_file", request.model_file,
           "The TorchScript module, if it has moved since the training.")
      .names_path("FILE");
  flags.add({"moving_average_decay",
             "Any value above 0 takes the weights' moving averages, and 0 the weights themselves.",
             "X", "", [&request](std::string_view text) {
               double decay = 0;
               detail::parse_value(text, decay);
               request.use_averages = decay > 0;
             }});
  add_precision_flag(flags, precision);
  add_placement_flags(flags, request.placement);
  detail::add_input_flags(flags, request.input);
  detail::hide_unused_in_evaluation(flags);
}

std::string model_line(const EvaluationPlan& plan) {
  const bool has_step = !plan.checkpoint.task.empty();
  return fmt::format("Model: {} for {}{}", plan.classifier.model_name,
                     counted(static_cast<std::uint64_t>(plan.classifier.num_classes), "class"),
                     has_step ? ", at step " + with_commas(plan.checkpoint.step) : "");
}

}  // namespace stoker::cli
