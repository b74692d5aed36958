#include <fmt/format.h>
#include <fmt/ranges.h>

#include "stoker/cli/command.h"
#include "stoker/cli/outputs.h"
#include "stoker/cli/runs.h"
#include "stoker/cli/tables.h"
#include "stoker/pipeline/io/atomic_file.h"
#include "stoker/runtime/error.h"
#include "stoker/runtime/messages/units.h"
#include "stoker/tools/report/page.h"

namespace stoker::cli {
namespace {

class ReportCommand final : public Command {
 public:
  std::string description() const override {
    return R"(Writes one page about the runs in and below each DIR. It has no script and loads
nothing, so it works offline and as an attachment. It shows the runs' settings, with their
paths, and samples of their images. A pipe: command appears only as its program and a hash.

  stoker report runs --output=report.html --name='Two learning rates'

A run's box in the first table hides it everywhere. A curve of more than 300 points is drawn as
300 means, and its key has the last value. A run that has not ended has no verdict, so its
bottleneck is the clones if they waited for under 5% of the time, and else the busiest stage.

Event files of PyTorch and of TensorFlow 1 and 2 work too, and give their scalars, images (PNG,
JPEG and GIF) and hyperparameters. A damaged file is read up to the damage, with a notice. With
--json it gives `output`, `bytes` and `runs`.)";
  }

  void declare(Flags& flags) override {
    flags.positionals("DIR...", folders_);
    flags.add("output", output_, "The page to write.").names_path("FILE");
    flags.add("name", name_, "Its title.");
    flags.add("description", description_, "A text to stand below that.");
  }

  Report run(const Flags& flags) override {
    if (folders_.empty()) throw ConfigError("name the runs to report on: stoker report DIR...");
    if (output_.empty()) throw ConfigError("--output needs a file's name");
    output_guard(flags).check("output", output_);
    const std::vector<TrainingRun> runs = read_runs(folders_);
    if (runs.empty()) {
      throw ConfigError(
          fmt::format("there is no run in {}: no folder there has an event file or a checkpoint.",
                      fmt::join(folders_, " or ")));
    }
    Json names = Json::array();
    for (const TrainingRun& run : runs) names.push_back(run.name);
    if (name_.empty()) name_ = runs.size() == 1 ? runs[0].name : counted(runs.size(), "run");
    const std::string page = report_page(name_, description_, runs);
    std::error_code shows_below;
    if (output_.has_parent_path())
      std::filesystem::create_directories(output_.parent_path(), shows_below);
    detail::write_atomically(output_, page);
    return {{{"output", output_.string()}, {"bytes", page.size()}, {"runs", names}},
            fmt::format("Wrote {} ({}), about {}.\n", output_.string(),
                        detail::format_bytes(page.size()), counted(runs.size(), "run"))};
  }

 private:
  std::vector<std::string> folders_;
  std::filesystem::path output_ = "report.html";
  std::string name_;
  std::string description_;
};

}  // namespace

std::unique_ptr<Command> make_report() {
  return std::make_unique<ReportCommand>();
}

}  // namespace stoker::cli
