#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "stoker/cli/command.h"
#include "stoker/pipeline/input.h"
#include "stoker/pipeline/verdict.h"

namespace stoker::cli {

/// Names what was passed over and might be data, if anything was.
void notice_passed_over(const Catalog& data);
inline void notice_doubts(const Catalog& data) {
  notice_passed_over(data);
}

/// Makes a run print its first few skipped records on standard error.
void report_skips(RunOptions& run);

/// What was understood of the data: "split train, 60,000 records in 2 files (idx), 10 classes". The
/// `stats` gives the figures that the format does not.
std::string describe(const Catalog& data, const InputOptions& options,
                     const std::optional<DatasetStats>& stats = std::nullopt);
/// A command's first line: the same, and then ", as lenet [1, 28, 28], with no augmentation".
std::string describe(const Input& input, const std::optional<DatasetStats>& stats = std::nullopt);

/// Prints that line, and what was passed over.
void notice_data(const Input& input);

/// "3 classes (cat, dog, fox)", with no more than the first few names.
std::string classes_words(std::uint64_t classes, std::span<const std::string> names);

/// Adds what the cache did, if there is one.
void report_cache(Report& report, const Input& input);

/// Ends the report of a run with what its cache did, and with its verdict.
void conclude(Report& report, const Input& input, const Statistics& statistics,
              const ConsumerWaits& waits);

/// Prints the warnings on standard error, and adds them to the JSON as `warnings`.
void report_warnings(Report& report, const std::vector<std::string>& warnings);

/// Says how full the shuffle window is, unless it has begun to give records. Returns whether it
/// did.
bool notice_filling(const Statistics& statistics, const InputOptions& options);

/// Calls that every two seconds, on a thread of its own, until there is no more to say.
std::jthread watch_filling(std::function<Statistics()> statistics, InputOptions options);

}  // namespace stoker::cli
