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
           .details = R"md(
Positions of one game are much alike, so training keeps only a few of each, drawn by `--seed`.
`eval` and `--nois_training` keep them all.

Chunks may be of versions 3 to 7, as gzip, zstd or plain files, in folders at any depth or in
archives. An archive is a tar without compression, and is read in place. Licences, networks, PGN
files and unfinished downloads among the chunks are passed over.

A batch has these float32 fields, all seen from the side to move:

| Field | Shape | Holds |
|---|---|---|
| `planes` | 112 x 8 x 8 | The network's input |
| `policy` | 1858 | Each move's share of the visits. An illegal move has -1, or 0 in version 3. |
| `winner` | 3 | The game's result, as win, draw and loss |
| `q` | 3 | The same, as the search saw it |
| `plies_left` | A scalar | The plies until the end of the game |
)md",
           .by_default = "32 when training, else 1",
           .applies_to = {Trait::games},
           .neutral = "1",
           .see = "lc0.md#chunks-in-your-own-trainer"},
          {.name = "diff_focus_min",
           .type = number({part, &DataOptions::diff_focus_min}),
           .help = "When training, the share that is kept of the records that the network got "
                   "right.",
           .details = R"md(
After `--down_sample`, training keeps a position that has the figures for it with the probability
`min + slope * (q_weight * |best_q - orig_q| + policy_kld) / (q_weight + pol_scale)`. The four
`diff_focus` options supply those constants, and their defaults keep every position.
)md",
           .applies_to = {Trait::games}},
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
           .see = "lc0.md"},
          {.name = "sort_type",
           .type = word({"mtime", "number", "name"}, {part, &DataOptions::sort_type}),
           .help = "What makes a chunk new: its `mtime`, the `number` in its name, or its `name`.",
           .applies_to = {Trait::games}},
          {.name = "watch",
           .type = on_off({part, &DataOptions::watch}),
           .help = "Takes in new chunks at the end of each epoch, once they are complete.",
           .details = R"md(
This suits self-play. Before each epoch, Stoker takes the newest `--num_chunks` of the complete
chunks. The list is part of the saved state, so a resumed run finishes its epoch on the same chunks.
Reading runs ahead, so delete a chunk only after it has been out of the newest for some epochs.
Several workers need `--shard=files`.
)md",
           .applies_to = {Trait::games},
           .see = "lc0.md#what-next"},
          {.name = "input_format",
           .type = count({part, &DataOptions::input_format}),
           .help = "A record in another input format, such as 1 or 5, is a bad one.",
           .by_default = "any",
           .applies_to = {Trait::games}}}};
}

}  // namespace stoker::detail::option_groups
