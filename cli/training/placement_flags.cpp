#include "stoker/cli/training/placement_flags.h"

#include <algorithm>

#include "stoker/pipeline/core/suggest.h"
#include "stoker/runtime/error.h"
#include "stoker/trainer/process.h"

namespace stoker::cli {
namespace {

std::vector<int> parse_devices(std::string_view text) {
  std::vector<int> devices;
  for (std::size_t begin = 0; begin <= text.size();) {
    const std::size_t end = std::min(text.find(',', begin), text.size());
    detail::parse_value(text.substr(begin, end - begin), devices.emplace_back());
    begin = end + 1;
  }
  return devices;
}

}  // namespace

void add_placement_flags(Flags& flags, PlacementOptions& options) {
  flags.group("Devices");
  flags.add("clone_on_cpu", options.clone_on_cpu, "Runs the clones on the CPU, even with a GPU.");
  flags.add({.name = "devices",
             .help = "Each clone's GPU: 0,0 puts two on the first card. By default each of "
                     "--num_clones gets a GPU of its own, and too few are an error. Every worker "
                     "takes the same list.",
             .placeholder = "N,N",
             .set = [&options](std::string_view text) { options.devices = parse_devices(text); }});
  flags.add({.name = "deterministic",
             .help = "Makes a GPU give the same bits each time, in place of autotuning for speed.",
             .set = [](std::string_view text) {
               bool wanted = false;
               detail::parse_value(text, wanted);
               use_deterministic_kernels(wanted);
             }});
  flags.add({"threads_per_clone",
             "libtorch's threads for each clone on the CPU. auto shares out the cores, but a "
             "resumed run keeps its number, on which the last bits depend.",
             "N", "auto", [&options](std::string_view text) {
               std::size_t& threads = options.threads_per_clone;
               threads = 0;
               if (text == "auto") return;
               detail::parse_value(text, threads);
               if (threads == 0 || threads > 4096)
                 throw ConfigError("it must be auto, or 1 to 4096");
             }});
}

void add_precision_flag(Flags& flags, Precision& precision) {
  flags.add({"mixed_precision",
             "bfloat16 or float16: convolutions and products compute in it, and the weights stay "
             "float32.",
             "TYPE", "none", [&precision](std::string_view text) {
               const std::vector<std::string> names{"none", "bfloat16",
                                                    "float16"};  // Precision has this order.
               const auto found = std::ranges::find(names, text);
               if (found == names.end()) detail::throw_unknown_name("type", text, names);
               precision = static_cast<Precision>(found - names.begin());
             }});
}

std::string placement_line(const Placement& placement, const std::string& launcher) {
  return "Devices: " + launcher + to_string(placement) +
         (placement.notice.empty() ? "" : ". " + placement.notice);
}

}  // namespace stoker::cli
