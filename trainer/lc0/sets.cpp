#include "stoker/trainer/lc0/sets.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/dataset.h"
#include "stoker/pipeline/io/patterns.h"
#include "stoker/pipeline/lc0/format.h"
#include "stoker/pipeline/lc0/stored_record.h"
#include "stoker/runtime/machine.h"
#include "stoker/trainer/loop/require.h"

namespace stoker::lc0::detail {
namespace {

constexpr std::size_t few_games = 10'000;
constexpr std::string_view games_needed =
    "A useful network needs 100,000 games or more, and the strong ones have seen many millions.";

bool matches_anything(const std::string& pattern) {
  try {
    stoker::detail::expand_patterns({&pattern, 1});
    return true;
  } catch (const ConfigError&) {
    return false;
  }
}

// Below the number of cores. The pipeline never runs more than that anyway.
void limit_threads(InputOptions& options, std::uint64_t most) {
  if (most == 0 || most >= usable_cores()) return;
  for (std::size_t* threads : {&options.num_readers, &options.num_preprocessing_threads}) {
    if (*threads == automatic) *threads = most;
  }
}

void require_enough(const Config& config, std::size_t found, const InputOptions& options) {
  if (config.allow_less_chunks || options.lc0.watch || found >= options.lc0.num_chunks) return;
  throw ConfigError(
      fmt::format("num_chunks asks for {} chunks in {}, and there {} {}. Lower it, or pass "
                  "--allow_less_chunks.",
                  options.lc0.num_chunks, options.data.front(), found == 1 ? "is" : "are", found));
}

// Sampled as in training, but for diff focus, and the same positions each time.
InputOptions test_options(const Config& config, InputOptions options) {
  options.is_training = false;
  options.shuffle = true;
  options.num_epochs = endless;
  options.lc0.down_sample = options.lc0.down_sample.value_or(32);
  options.common_queue_min = static_cast<std::size_t>(
      static_cast<double>(options.common_queue_min.value_or(0)) * (1 - config.train_ratio));
  options.common_queue_capacity.reset();
  limit_threads(options, config.test_workers);
  return options;
}

Sets split_one_input(const Config& config, InputOptions options) {
  // Rounded, since 1 - 0.9 is not the 0.1 of --validation_split.
  if (options.validation_split == 0)
    options.validation_split = std::round((1 - config.train_ratio) * 1e9) / 1e9;
  Sets sets{find_set(options)};
  sets.test = {test_options(config, sets.training.options), sets.training.data};
  if (options.validation_split > 0) {
    sets.test.chunks = count_chunks(sets.test.options, *sets.test.data);
  } else {
    sets.test.data = nullptr;
  }
  require_enough(config, sets.training.chunks + sets.test.chunks, options);
  return sets;
}

Sets find_two_inputs(const Config& config, InputOptions options) {
  InputOptions test = test_options(config, options);
  test.data = config.input_test;
  if (const std::size_t all = options.lc0.num_chunks; all > 0) {
    options.lc0.num_chunks = std::max<std::size_t>(
        static_cast<std::size_t>(static_cast<double>(all) * config.train_ratio), 1);
    test.lc0.num_chunks = all - options.lc0.num_chunks;
    if (test.lc0.num_chunks == 0) test.data.clear();
  }
  Sets sets{find_set(options), {test}};
  require_enough(config, sets.training.chunks, options);
  if (test.data.empty()) return sets;
  try {
    sets.test = find_set(test);
  } catch (const DataError& nothing) {  // As in a folder that has no games yet.
    if (config.run.on_notice) config.run.on_notice(nothing.what());
  }
  require_enough(config, sets.test.chunks, test);
  return sets;
}

std::string notice_of_few(const Sets& sets) {
  const std::size_t games = sets.training.chunks + sets.test.chunks;
  const std::string count =
      games == 1 ? "1 chunk, which is one game" : fmt::format("{} chunks, of a game each", games);
  if (sets.test.chunks == 0 && (games < few_games || sets.test.data)) {
    return fmt::format("there is no test set: it trains on all that it has, {}. {}", count,
                       games_needed);
  }
  return games < few_games ? fmt::format("there are only {}. {}", count, games_needed) : "";
}

}  // namespace

ChunkSet find_set(InputOptions options) {
  for (std::string& pattern : options.data) {
    std::error_code unknown;
    if (std::filesystem::exists(pattern, unknown) || matches_anything(pattern)) continue;
    if (matches_anything(pattern + "*.gz")) pattern += "*.gz";
  }
  stoker::detail::Data data = find_data(options);
  if (!stoker::lc0::is_chunks(data->info())) {
    if (std::ranges::all_of(data->files(), [](const DataFile& file) { return file.size == 0; })) {
      throw DataError("the data set is empty: " + data->name() + " holds no records");
    }
    throw ConfigError(fmt::format("an Lc0 network needs chunks, and the format of {} is {}.",
                                  data->name(), data->info().format));
  }
  const std::size_t chunks = count_chunks(options, *data);
  return {std::move(options), std::move(data), chunks};
}

Sets find_sets(const Config& config) {
  const double ratio = config.train_ratio;
  stoker::detail::require("train_ratio", ratio, ratio > 0 && ratio <= 1, "above 0 and at most 1");
  const InputOptions& options = config.run.input;
  if (options.data.empty())
    throw ConfigError("no chunks were named: set dataset.input, or give --data.");
  Sets sets = config.input_test.empty() || options.validation_split > 0
                  ? split_one_input(config, options)
                  : find_two_inputs(config, options);
  limit_threads(sets.training.options, config.train_workers);
  if (const std::string notice = notice_of_few(sets); !notice.empty() && config.run.on_notice) {
    config.run.on_notice(notice);
  }
  return sets;
}

std::uint32_t input_format_of(const ChunkSet& set) {
  // The run itself reports the bad records, and this only if there is nothing else.
  std::optional<DataError> first_bad;
  const auto record =
      Dataset(set.data, {.interleave = 1})
          .records()
          .start({.on_error = OnError::skip,
                  .max_errors = UINT64_MAX,
                  .on_skip = [&](const DataError& bad) { first_bad = first_bad.value_or(bad); }})
          .next();
  if (!record) throw first_bad.value_or(DataError("the data set is empty: " + set.data->name()));
  return StoredRecord(record->bytes.span()).input_format();
}

}  // namespace stoker::lc0::detail
