#include "stoker/pipeline/input/options/table.h"

#include <algorithm>

#include <fmt/format.h>

#include "stoker/pipeline/input/options/table/groups.h"
#include "stoker/runtime/error.h"

namespace stoker::detail {

const std::vector<OptionGroup>& option_table() {
  namespace groups = option_groups;
  static const std::vector<OptionGroup> table{
      groups::data(),        groups::layout(),   groups::limits(),       groups::batches(),
      groups::order(),       groups::features(), groups::tokens(),       groups::images(),
      groups::annotations(), groups::decoding(), groups::augmentation(), groups::cache(),
      groups::lc0_chunks(),  groups::speed()};
  return table;
}

const Option* find_option(std::string_view name) {
  for (const OptionGroup& group : option_table()) {
    const auto found = std::ranges::find(group.options, name, &Option::name);
    if (found != group.options.end()) return &*found;
  }
  return nullptr;
}

bool is_set(const Option& option, const InputOptions& options) {
  const std::string value = option.type.print(options);
  return value != option.type.print(InputOptions()) && value != option.neutral;
}

void check_options(const InputOptions& options) {
  for (const OptionGroup& group : option_table()) {
    for (const Option& option : group.options) {
      if (option.type.check) option.type.check(options, option.name);
      const Requirement& needs = option.needs;
      if (needs.is_met == nullptr || needs.is_met(options) || !is_set(option, options)) continue;
      throw ConfigError(fmt::format("{} {}. Leave it out.", option.name, needs.refusal));
    }
  }
}

void check_options_apply(const InputOptions& options, Traits traits, std::string_view samples) {
  for (const OptionGroup& group : option_table()) {
    for (const Option& option : group.options) {
      if (option.applies_to.without(traits).empty() || !is_set(option, options)) continue;
      throw ConfigError(fmt::format("{} is for {}, and the batches are made of {}. Leave it out.",
                                    option.name, describe(option.applies_to), samples));
    }
  }
}

std::string describe(Traits traits) {
  if (traits.has(Trait::games)) return "Lc0 chunks";
  if (traits.has(Trait::tokens)) return "tokens, with a sequence_length or a tokenizer";
  if (traits.has(Trait::targets)) return "images with masks, boxes or captions";
  if (traits.has(Trait::transparency)) return "images that can be transparent";
  if (traits.has(Trait::image_files)) return "image files";
  if (traits.has(Trait::labels)) return "labelled images";
  if (traits.has(Trait::label_field)) return "records with a label";
  return traits.has(Trait::images) ? "images" : "";
}

}  // namespace stoker::detail
