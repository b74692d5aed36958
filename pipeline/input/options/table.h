#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/data_traits.h"
#include "stoker/pipeline/input/options/option_types.h"

// The option table declares each input option once. The flags and their help, the YAML keys, the
// Python loaders' options, docs/reference/options.md and a run's identity all come from it.
//
// To add an option, give `InputOptions` a member, add an entry to a group in table/, and run
// `./run generate`.

namespace stoker::detail {

/// What the other options must be for an option to have any effect.
struct Requirement {
  /// Follows the option's name, in the refusal and in the reference: "has no use without a
  /// validation_split".
  std::string_view refusal;
  /// Null if nothing is required.
  bool (*is_met)(const InputOptions&) = nullptr;
};

struct Option {
  std::string_view name;
  std::vector<std::string> aliases;
  /// It also knows the member of `InputOptions`, whose initial value is the default.
  OptionType type;
  /// Whole sentences. What a user would type stands in `backticks`.
  std::string_view help;
  /// Markdown that follows the help in docs/reference/options.md, and is shown nowhere else. Its
  /// links are relative to that page.
  std::string_view details;
  /// Completes "By default …", where the default is no fixed value.
  std::string_view by_default;
  /// An input that lacks one of these traits refuses the option.
  Traits applies_to;
  Requirement needs;
  /// A value other than the default that asks for nothing, and so is never refused.
  std::string_view neutral;
  /// Two training commands are the same run if they agree on all the options that change them.
  bool changes_batches = true;
  /// Its value is kept out of checkpoints, event files and reports, which people share.
  bool is_private = false;
  /// `eval` and `predict` count each example once and unmixed, so their help leaves some out.
  bool in_evaluation = true;
  /// The page of the manual that says more, relative to docs/.
  std::string_view see;
};

/// The groups, by which a command takes a part of the table.
enum class Topic : std::uint8_t {
  data,
  layout,
  limits,
  batches,
  order,
  features,
  tokens,
  images,
  annotations,
  decoding,
  augmentation,
  cache,
  lc0,
  speed,
};

struct OptionGroup {
  Topic topic = Topic::data;
  std::string_view heading;
  /// Whether it is of use to `predict`, which reads loose pictures once each, with no labels.
  bool in_prediction = false;
  std::vector<Option> options;
};

/// In the order of the help. It is built at the first call, and any thread may read it.
const std::vector<OptionGroup>& option_table();

/// Returns null if no option has this name. Aliases do not count.
const Option* find_option(std::string_view name);

/// Whether `options` hold a value for it that is neither its default nor neutral.
bool is_set(const Option& option, const InputOptions& options);

/// Throws ConfigError for a value that its option does not allow, and for an option that is set
/// without another that it needs. It takes no data, so it can come first.
void check_options(const InputOptions& options);

/// Throws ConfigError for an option that is set, and does not apply to an input with these traits.
/// `samples` tells the user what that input is: "labelled images", "records as they are stored".
void check_options_apply(const InputOptions& options, Traits traits, std::string_view samples);

/// What an input with these traits is called: "labelled images". It is empty for no trait.
std::string describe(Traits traits);

}  // namespace stoker::detail
