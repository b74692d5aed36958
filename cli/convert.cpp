#include "stoker/pipeline/convert/convert.h"

#include <chrono>

#include <fmt/format.h>

#include "stoker/cli/command.h"
#include "stoker/cli/input_report.h"
#include "stoker/cli/tables.h"
#include "stoker/pipeline/input/options/input_flags.h"
#include "stoker/runtime/messages/units.h"

namespace stoker::cli {
namespace {

std::string progress_line(const ConvertProgress& done) {
  if (done.total_shards > 0) {
    return fmt::format("Wrote {} of {}", with_commas(done.shards),
                       counted(done.total_shards, "shard"));
  }
  if (!done.total_records) return "Converted " + counted(done.records, "image");
  return fmt::format("Converted {} of {}", with_commas(done.records),
                     counted(*done.total_records, "image"));
}

Report report_of(const Conversion& done, const ConvertOptions& options) {
  const std::uint64_t records = done.copied + done.reencoded + done.resized;
  Report report{{{"output", options.output.string()},
                 {"format", options.output_format},
                 {"compression", options.compression},
                 {"records", records},
                 {"skipped", done.skipped},
                 {"copied", done.copied},
                 {"reencoded", done.reencoded},
                 {"resized", done.resized},
                 {"classes", done.classes}},
                fmt::format("{}{}: {} copied, {} encoded anew, {} resized, {} skipped\n",
                            counted(records, "image"),
                            done.classes == 0 ? "" : " of " + counted(done.classes, "class"),
                            with_commas(done.copied), with_commas(done.reencoded),
                            with_commas(done.resized), with_commas(done.skipped))};
  std::vector<std::vector<std::string>> rows{{"split", "--data", "records", "size"}};
  for (const Conversion::Split& split : done.splits) {
    report.json["splits"][split.name] = {
        {"pattern", split.pattern},
        {"records", split.records},
        {"bytes", split.bytes},
        {"files", std::vector<std::string>(split.files.begin(), split.files.end())}};
    rows.push_back(
        {split.name, split.pattern, with_commas(split.records), detail::format_bytes(split.bytes)});
  }
  report.text += "\n" + format_table(rows, 2);
  return report;
}

class Convert final : public Command {
 public:
  std::string description() const override {
    return R"(Writes labelled images as shuffled shards of TFRecords or WebDataset tars, with a
labels.txt. The files appear only once all are complete. The same records and flags give the
same bytes, on any number of threads.

  stoker convert --data=flowers --output=shards --validation_split=0.1 --image_size=256

It reads one split, by default the training split or the only one, and names the shards after
it. For data with no splits, --split may be any name. The shuffle is a full permutation, and the
shards' numbers of records differ by at most one. The effects of --labels_offset,
--exif_orientation, --background and --bits_in_use are written into the shards.

A JPEG or PNG that needs no change is copied, and a JPEG that is shrunk stays a JPEG. Any other
image becomes a PNG, which for a photograph is several times larger. Training decodes a PNG to
RGB, so give --use_grayscale when you train on converted MNIST. The disk needs room for the
uncompressed output, or up to twice that with few shards or --noshuffle.

With --json it gives `records`, `skipped`, `copied`, `reencoded`, `resized`, `classes` and
`splits`, each with its `pattern`, `files`, `records` and `bytes`. The reference of
pipeline/convert/convert.h describes the files.)";
  }

  void declare(Flags& flags) override {
    declare_output(flags);
    using detail::Topic;
    detail::add_input_flags(flags, input_,
                            {Topic::data, Topic::layout, Topic::limits, Topic::decoding});
    flags.group("Speed (these never change the files)");
    detail::add_input_flag(flags, input_, "num_readers");
    detail::add_input_flag(flags, input_, "num_preprocessing_threads").help =
        "How many images are converted at once, and then how many shards are written.";
    detail::add_input_flag(flags, input_, "memory_budget").help = "For the queues, such as 512M.";
  }

  Report run(const Flags& /*flags*/) override {
    RunOptions skipping;
    report_skips(skipping);
    options_.on_skip = skipping.on_skip;
    options_.on_found = [this](const Catalog& data) {
      notice("Data: " + describe(data, {.labels_offset = input_.labels_offset}));
      notice_passed_over(data);
    };
    options_.on_progress = [shown = Clock::now()](const ConvertProgress& progress) mutable {
      if (Clock::now() - shown < std::chrono::seconds(2)) return;
      shown = Clock::now();
      notice(progress_line(progress));
    };
    const Conversion done = convert(input_, options_);
    if (options_.compression == "zstd" && options_.output_format == "tfrecord") {
      notice("Note: TensorFlow does not read zstd. For it, use --compression=gzip.");
    }
    return report_of(done, options_);
  }

 private:
  using Clock = std::chrono::steady_clock;

  void declare_output(Flags& flags) {
    flags.group("Output");
    flags
        .add("output", options_.output,
             "A new or empty folder, outside the input's folders of images. Hidden files do not "
             "count.")
        .names_path("DIR");
    flags.add("output_format", options_.output_format, "tfrecord or webdataset.").placeholder =
        "WORD";
    flags
        .add("compression", options_.compression,
             "none, gzip (.gz), zstd (.zst), or for TFRecords zlib (.zz). JPEGs and PNGs gain "
             "little, but a tar loses its padding.")
        .placeholder = "WORD";
    flags.add("num_shards", options_.num_shards, "For each split. By default one for each 128M.")
        .default_text = "";
    flags.add("validation_split", input_.validation_split,
              "Writes this share, such as 0.2, as validation-*. It is what train would hold out.");
    flags.add("shuffle", input_.shuffle, "--noshuffle keeps the order of the data.");
    flags.add("seed", input_.seed, "Decides the order.");
    flags
        .add("image_size", options_.image_size,
             "Shrinks an image whose shorter side is above this. By default none.")
        .default_text = "";
    flags.add(
        "quality", options_.quality,
        "From 1 to 100, for the JPEGs that are shrunk. Below 90, colour has half the resolution.");
    detail::add_input_flag(flags, input_, "exif_orientation").help =
        "Turns each image as its EXIF tag says.";
  }

  InputOptions input_{.shuffle = true};
  ConvertOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_convert() {
  return std::make_unique<Convert>();
}

}  // namespace stoker::cli
