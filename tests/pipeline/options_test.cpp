#include <set>
#include <string>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "stoker/pipeline/input/options/input_flags.h"
#include "stoker/pipeline/input/slim.h"
#include "tests/pipeline/reading.h"
#include "tests/support/records.h"

namespace stoker::testing {
namespace {

using detail::Flags;
using detail::Option;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;

std::vector<Option> all_options() {
  std::vector<Option> options;
  for (const detail::OptionGroup& group : detail::option_table())
    options.insert(options.end(), group.options.begin(), group.options.end());
  return options;
}

// Returns the ConfigError's message, or nothing if the options are accepted.
std::string refusal_of(const InputOptions& options) {
  try {
    make_input(options);
    return "";
  } catch (const ConfigError& error) {
    return error.what();
  }
}

TEST(OptionTable, GivesNoTwoOptionsOneName) {
  std::set<std::string> names{"config", "devices", "json"};
  for (const Option& option : all_options()) {
    EXPECT_TRUE(names.emplace(option.name).second) << option.name;
    for (const std::string& alias : option.aliases)
      EXPECT_TRUE(names.insert(alias).second) << alias;
  }
}

// An entry that was copied from another, and still names that one's member, fails here.
TEST(OptionTable, BindsEachOptionToAMemberOfItsOwn) {
  const std::vector<Option> table = all_options();
  for (const Option& option : table) {
    InputOptions options;
    for (const char* value :
         {"7", "true", "false", "skip", "files", "plain", "uint8", "first_fit", "documents"}) {
      try {
        if (!is_set(option, options)) option.type.parse(options, value);
      } catch (const ConfigError&) {
        options = {};
      }
    }
    Strings changed;
    for (const Option& other : table) {
      if (other.type.print(options) != other.type.print({})) changed.emplace_back(other.name);
    }
    EXPECT_THAT(changed, ElementsAre(option.name));
  }
}

// Release 0.1 left these out of a run's identity, so its runs are found only if they stay out.
TEST(OptionTable, KeepsSpeedAndLimitsOutOfARunsIdentity) {
  for (const char* name :
       {"num_readers", "num_preprocessing_threads", "common_queue_capacity", "prefetch_capacity",
        "memory_budget", "max_record_size", "max_pixels", "max_decompressed_size", "max_expansion",
        "max_nesting", "http_timeout", "http_retries"}) {
    EXPECT_FALSE(detail::find_option(name)->changes_batches) << name;
  }
}

std::string help_with(void (*hide)(Flags&), InputOptions options = {}) {
  Flags flags;
  detail::add_input_flags(flags, options);
  if (hide != nullptr) hide(flags);
  return flags.help("", "");
}

TEST(InputHelp, ShowsTheCommandsOwnDefault) {
  EXPECT_THAT(help_with(nullptr, {.batch_size = 100}), HasSubstr("in one step. [100]\n"));
}

TEST(InputHelp, ForPredictionHasOnlyWhatLoosePicturesCanUse) {
  const std::string help = help_with(detail::hide_unused_in_prediction);
  for (const char* shown : {"--image_size=", "--background=", "--batch_size=", "--max_pixels="})
    EXPECT_THAT(help, HasSubstr(std::string("\n  ") + shown));
  for (const char* hidden : {"--down_sample", "--labels_offset", "--color_jitter", "--features",
                             "--seed", "--drop_remainder", "Lc0 chunks"})
    EXPECT_THAT(help, Not(HasSubstr(hidden)));
}

TEST(InputHelp, ForEvaluationHasNoMixing) {
  EXPECT_THAT(help_with(detail::hide_unused_in_evaluation),
              AllOf(HasSubstr("\n  --color_jitter"), Not(HasSubstr("\n  --mixup_alpha"))));
}

class Refusals : public ::testing::Test {
 protected:
  Refusals() {
    write_file(dir_ / "lines.txt", "one\ntwo\n");
    write_file(dir_ / "pixels.tfrecord", tfrecords({raw_example(0)}));
    write_file(dir_ / "photos/cat/a.jpg", read_file(test_data("images/wide.jpg")));
  }

  std::string refusal(const std::string& data, Strings flags) const {
    flags.push_back("--data=" + (dir_ / data));
    return refusal_of(parse_input_options(flags));
  }
  std::string path(const std::string& name) const { return dir_ / name; }

 private:
  TempDir dir_;
};

TEST_F(Refusals, TextTakesNoOptionForImages) {
  for (const std::string flag :
       {"image_size=8", "channels=1", "flip=true", "dct_scaling=true", "background=white",
        "max_pixels=5", "output_dtype=uint8", "mixup_alpha=0.2", "cache=memory"}) {
    EXPECT_THAT(refusal("lines.txt", {"--" + flag}),
                AllOf(StartsWith(flag.substr(0, flag.find('=')) + " is for "), HasSubstr("image"),
                      HasSubstr("records as they are stored")));
  }
}

TEST_F(Refusals, FeaturesTakeNoOptionForLabels) {
  const std::string features = "--features=image/class/label:int64";
  EXPECT_THAT(refusal("pixels.tfrecord", {features}), IsEmpty());
  EXPECT_THAT(refusal("pixels.tfrecord", {features, "--labels_offset=1"}),
              StartsWith("labels_offset is for labelled images"));
}

TEST_F(Refusals, ImagesTakeNoOptionForChess) {
  for (const std::string flag : {"sort_type=name", "diff_focus_q_weight=2", "watch=true"})
    EXPECT_THAT(refusal("photos", {"--" + flag}), HasSubstr(" is for Lc0 chunks"));
}

TEST_F(Refusals, ArraysOfPixelsTakeNoOptionForDecoding) {
  write_file(path("images-idx3-ubyte"), std::string("\0\0\x08\x03\0\0\0\1\0\0\0\1\0\0\0\1\7", 17));
  write_file(path("labels-idx1-ubyte"), std::string("\0\0\x08\x01\0\0\0\1\0", 9));
  for (const std::string flag : {"--fast_idct", "--background=white"}) {
    EXPECT_THAT(refusal("images-idx3-ubyte", {flag}), HasSubstr("raw pixels"));
    EXPECT_THAT(refusal("photos", {flag}), IsEmpty());
  }
}

TEST_F(Refusals, AValueThatAsksForNothingSuitsAnyData) {
  EXPECT_THAT(refusal("lines.txt", {"--noflip", "--output_dtype=float32", "--down_sample=1",
                                    "--cache=none", "--auto_augment=none", "--color_jitter=0"}),
              IsEmpty());
}

TEST_F(Refusals, AnOptionIsRefusedWithoutTheOneThatItNeeds) {
  const std::vector<std::pair<std::string, std::string>> pairs{
      {"--ra_num_ops=3", "--auto_augment=rand_augment"},
      {"--max_errors=5", "--on_error=skip"},
      {"--cache_image_size=64", "--cache=memory"}};
  for (const auto& [flag, needed] : pairs) {
    EXPECT_THAT(refusal("photos", {flag}), HasSubstr(needed.substr(2)));
    EXPECT_THAT(refusal("photos", {flag, needed}), IsEmpty());
  }
}

TEST_F(Refusals, AProgramsOptionsAreCheckedAsFlagsAre) {
  EXPECT_THAT(refusal_of({.data = {path("photos")}, .interpolation = "bicubik"}),
              HasSubstr("Did you mean 'bicubic'?"));
  EXPECT_THAT(refusal_of({.data = {path("photos")}, .channels = 2}), HasSubstr("1 or 3"));
  EXPECT_THAT(refusal_of({.data = {path("lines.txt")}, .channels_last = true}),
              StartsWith("channels_last is for images"));
}

TEST_F(Refusals, TheOptionsThatAnInputResolvedAreAcceptedAgain) {
  for (const char* data : {"photos", "lines.txt", "pixels.tfrecord"})
    EXPECT_THAT(refusal_of(make_input({.data = {path(data)}}).options), IsEmpty()) << data;
}

TEST(ChannelsFlag, GivesColourPicturesOneChannel) {
  const TempDir dir;
  write_file(dir / "cat/a.jpg", read_file(test_data("images/wide.jpg")));
  const Batch batch =
      first_batch(dir.path(), {"--channels=1", "--preprocessing_name=lenet", "--image_size=8"});
  EXPECT_THAT(batch["image"].shape(), ElementsAre(1, 1, 8, 8));
}

Strings rewritten(const Strings& arguments) {
  InputOptions options;
  Flags flags;
  detail::add_input_flags(flags, options);
  return detail::slim::rewrite_arguments(arguments, flags);
}

TEST(SlimForms, BecomeNamesWithValues) {
  EXPECT_THAT(rewritten({"-seed", "3", "--noflip", "--no-shuffle", "--watch", "False"}),
              ElementsAre("--seed=3", "--flip=false", "--shuffle=false", "--watch=False"));
}

TEST(SlimForms, LeaveAValueWithADashAlone) {
  EXPECT_THAT(rewritten({"--labels_offset", "-1"}), ElementsAre("--labels_offset=-1"));
}

TEST(SlimForms, GiveAWordOnlyToTheSwitchThatKnowsIt) {
  EXPECT_THAT(rewritten({"--shuffle", "global", "--flip", "global"}),
              ElementsAre("--shuffle=global", "--flip", "global"));
}

TEST(SlimForms, EndAtTwoDashes) {
  EXPECT_THAT(rewritten({"--", "-seed", "--noflip"}), ElementsAre("--", "-seed", "--noflip"));
}

}  // namespace
}  // namespace stoker::testing
