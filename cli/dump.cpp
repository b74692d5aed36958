#include <algorithm>
#include <filesystem>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "stoker/cli/command.h"
#include "stoker/cli/input_report.h"
#include "stoker/cli/outputs.h"
#include "stoker/cli/tables.h"
#include "stoker/pipeline/image/preview.h"
#include "stoker/pipeline/input/options/input_flags.h"
#include "stoker/pipeline/io/atomic_file.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/pipeline/layout/class_names.h"
#include "stoker/tools/dump/npy_dump.h"

namespace stoker::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t preview_images = 64;

void make_folder(const fs::path& folder) {
  std::error_code error;
  if (!folder.empty()) fs::create_directories(folder, error);
  if (error)
    throw Error(fmt::format("cannot make the folder {}: {}", folder.string(), error.message()));
}

void report_normalize(const image::Normalize& normalize, Report& report) {
  report.json["normalize"] = {{"mean", normalize.mean}, {"deviation", normalize.deviation}};
  report.text += fmt::format("The model would get (image - [{:g}]) / [{:g}].\n",
                             fmt::join(normalize.mean, ", "), fmt::join(normalize.deviation, ", "));
}

void report_fields(const std::vector<DumpedField>& fields, Report& report) {
  for (const DumpedField& field : fields) {
    report.json["fields"][field.name] = field.shape;
    report.text +=
        fmt::format("  {} {}{}\n", field.file.filename().string(), to_string(field.shape),
                    field.is_widened ? ", bfloat16 values stored as float32" : "");
  }
}

class Dump final : public Command {
 public:
  std::string description() const override {
    return R"(Writes what the model would get, as NumPy files or as a picture. With no --num_batches
and no --num_epochs, that is one epoch. A saved position lets a second command go on from the
first.

  stoker dump --data=flowers --num_batches=2 --output=out --preview=grid.png
  stoker dump --data=flowers --num_epochs=2 --num_batches=10 --output=a --save_state=state.txt
  stoker dump --data=flowers --num_epochs=2 --output=b --restore_state=state.txt

Each field becomes one file, which appears only when it is complete. A / in a field's name
becomes _. Labelled images have these fields:

  image          float32 in NCHW order, or as --output_dtype and --channels_last say
  label          int64
  second_label   int64, with Mixup or CutMix only
  label_weight   float32, likewise
  image_shape    Each image's true height, width and channels, with the recipe `none` only

With the recipe `none`, images are uint8 in NHWC order, padded with zeros to the largest. NumPy
has no bfloat16, so those values are stored as float32, which holds them exactly.

With --json it gives `samples`, `skipped`, `batches` and `fields`. For --output_dtype=uint8,
`normalize` has the `mean` and `deviation` that are left to apply.)";
  }

  void declare(Flags& flags) override {
    flags.group("Output");
    flags.add("output", output_, "The folder for <field>.npy, each with all the rows.")
        .names_path("DIR");
    flags.add("num_batches", num_batches_,
              "Stops after this many steps, each of batch_size x num_clones rows.");
    flags
        .add("preview", preview_,
             "Draws the first 64 images in a PNG, with their labels, boxes and masks.")
        .names_path("FILE");
    flags.add("origins", origins_, "Writes each row's file, record and epoch, as lines of JSON.")
        .names_path("FILE");
    flags.add("save_state", save_state_, "Saves the position after the last batch.")
        .names_path("FILE");
    flags.add("restore_state", restore_state_, "Goes on from a saved position.").names_path("FILE");
    detail::add_input_flags(flags, options_);
    detail::add_device_flags_without_model(flags, options_);
  }

  Report run(const Flags& flags) override {
    choose_end();
    Input input = make_input(options_);
    for (const Field& field : input.fields) {
      if (!field.axes.empty()) image_fields_.push_back(field.name);
    }
    if (!preview_.empty() && image_fields_.empty())
      throw ConfigError("--preview draws images, and these batches have none. Use --output.");
    class_names_ =
        detail::names_after_offset(input.data->info().class_names, input.options.labels_offset);
    detail::OutputGuard guard = output_guard(flags, input);
    guard.check("save_state", save_state_);  // It may take the place of the state that is restored.
    guard.protect("restore_state", restore_state_);
    guard.check("preview", preview_);
    guard.check("origins", origins_);
    notice_data(input);
    report_skips(input.run);
    if (!restore_state_.empty()) {
      input.run.state = detail::read_text_file(restore_state_);
      if (!input.run.state.starts_with(detail::state_magic)) {
        throw DataError({.file = restore_state_}, "this is not a state that --save_state wrote");
      }
    }
    Stream<Batch> stream = std::move(input.batches).start(input.run);
    const std::jthread filling = watch_filling([&] { return stream.statistics(); }, input.options);
    for (const fs::path path : {preview_, origins_, save_state_}) make_folder(path.parent_path());
    if (!output_.empty()) {
      for (const fs::path& file : NpyDump::files_for(output_, input.fields))
        guard.check("output", file);
      files_.emplace(output_, input.fields);
    }
    if (!origins_.empty()) origins_file_.emplace(origins_);

    std::uint64_t batches = 0;
    for (; batches < num_batches_.value_or(endless); ++batches) {
      const std::optional<Batch> batch = stream.next();
      if (!batch) break;
      write(*batch);
    }

    const std::uint64_t skipped = stream.statistics().skipped;
    Report report{{{"samples", samples_}, {"skipped", skipped}, {"batches", batches}},
                  fmt::format("{} in {}, {} skipped\n", counted(samples_, "sample"),
                              counted(batches, "batch"), with_commas(skipped))};
    if (files_) report_fields(files_->commit(), report);
    if (origins_file_) origins_file_->commit();
    if (input.normalize) report_normalize(*input.normalize, report);
    report_cache(report, input);
    if (!preview_.empty()) image::write_preview(preview_, shown_, image::Layout::channels_last);
    if (!save_state_.empty()) detail::write_atomically(save_state_, stream.save());
    return report;
  }

 private:
  void choose_end() {
    if (num_batches_) return;
    if (options_.num_epochs == endless)
      throw ConfigError("--num_epochs=endless needs --num_batches");
    if (!options_.num_epochs) options_.num_epochs = 1;
    const bool only_preview =
        !preview_.empty() && output_.empty() && origins_.empty() && save_state_.empty();
    if (only_preview)
      num_batches_ = (preview_images - 1) / (options_.batch_size * options_.num_clones) + 1;
  }

  void write(const Batch& batch) {
    if (files_) files_->append(batch);
    // A sample's views stand side by side.
    for (std::size_t row = 0;
         !preview_.empty() && row < batch.size() && shown_.size() < preview_images; ++row) {
      for (const std::string& field : image_fields_)
        shown_.push_back(image::draw_samples(batch.slice(row, row + 1), class_names_, field));
    }
    if (origins_file_) {
      std::string lines;
      for (std::size_t row = 0; row < batch.size(); ++row) {
        const Identity& identity = batch.identity(row);
        lines += line_of({{"file", batch.location(row).file},
                          {"record", identity.record},
                          {"epoch", identity.epoch}});
      }
      origins_file_->write(lines);
    }
    samples_ += batch.size();
  }

  InputOptions options_;
  std::string output_;
  std::optional<std::uint64_t> num_batches_;
  std::string preview_;
  std::string origins_;
  std::string save_state_;
  std::string restore_state_;

  std::optional<NpyDump> files_;
  std::optional<detail::AtomicFile> origins_file_;
  std::vector<std::string> image_fields_;
  std::vector<std::string> class_names_;
  std::vector<Array> shown_;
  std::uint64_t samples_ = 0;
};

}  // namespace

std::unique_ptr<Command> make_dump() {
  return std::make_unique<Dump>();
}

}  // namespace stoker::cli
