#include "stoker/pipeline/input/options/table/groups.h"

namespace stoker::detail::option_groups {

OptionGroup lc0_chunks() {
  using namespace option_types;
  using stoker::lc0::DataOptions;
  constexpr auto part = &InputOptions::lc0;
  return {
      .topic = Topic::lc0,
      .heading = "Lc0 chunks",
      .options = {
          {.name = "down_sample",
           .type = count({part, &DataOptions::down_sample}),
           .help = "Keeps one record in this many, drawn afresh each epoch.",
           .by_default = "32 when training, else 1",
           .applies_to = {Trait::games},
           .neutral = "1",
           .see = "lc0-config.md#sampling"},
          {.name = "diff_focus_min",
           .type = number({part, &DataOptions::diff_focus_min}),
           .help = "When training, the share that is kept of the records that the network got "
                   "right.",
           .applies_to = {Trait::games},
           .see = "lc0-config.md#sampling"},
          {.name = "diff_focus_slope",
           .type = number({part, &DataOptions::diff_focus_slope}),
           .help = "How fast that share rises with the network's error.",
           .applies_to = {Trait::games}},
          {.name = "diff_focus_q_weight",
           .type = number({part, &DataOptions::diff_focus_q_weight}),
           .help = "The weight of the value's error, against the policy's.",
           .applies_to = {Trait::games}},
          {.name = "diff_focus_pol_scale",
           .type = number({part, &DataOptions::diff_focus_pol_scale}),
           .help = "The error is divided by this plus that weight.",
           .applies_to = {Trait::games}},
          {.name = "num_chunks",
           .type = number({part, &DataOptions::num_chunks}),
           .help = "Reads only this many of the newest.",
           .by_default = "all",
           .applies_to = {Trait::games},
           .see = "lc0-config.md#data"},
          {.name = "sort_type",
           .type = word({"mtime", "number", "name"}, {part, &DataOptions::sort_type}),
           .help = "What makes a chunk new: its `mtime`, the `number` in its name, or its `name`.",
           .applies_to = {Trait::games}},
          {.name = "watch",
           .type = on_off({part, &DataOptions::watch}),
           .help = "Takes in new chunks at the end of each epoch, once they are complete.",
           .applies_to = {Trait::games},
           .see = "lc0-config.md#self-play"},
          {.name = "input_format",
           .type = count({part, &DataOptions::input_format}),
           .help = "A record in another input format, such as 1 or 5, is a bad one.",
           .by_default = "any",
           .applies_to = {Trait::games}}}};
}

}  // namespace stoker::detail::option_groups
