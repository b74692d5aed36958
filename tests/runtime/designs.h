#pragma once

// Random graphs, and a plain model of the sequence that each must give.

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "tests/runtime/numbers.h"

namespace stoker::testing {

/// Each verb is allowed together with all those before it.
enum class Verb : std::uint8_t {
  map,
  failing_map,
  filter,
  flat_map,
  shuffle,
  bucket,
  batch,
  pairs
};
enum class Origin : std::uint8_t { files, index, mix, concat, zip };

struct Step {
  Verb verb = Verb::map;
  std::size_t size = 1;
};

/// A chain of steps on a source, or on a junction of further designs.
struct Design {
  Origin origin = Origin::files;
  NumberFiles::Options files;
  std::uint64_t epochs = 1;
  std::size_t interleave = 1;

  std::vector<Design> parts;
  std::vector<double> weights;
  std::uint64_t length = endless;

  std::vector<Step> steps;
};

/// These draw all that may decide the order from one number, which a failure prints.
Design any_chain(std::uint64_t key, Verb last_verb = Verb::pairs);
/// Half of the graphs are chains, and the others have junctions, some of them nested.
Design any_graph(std::uint64_t key, Verb last_verb = Verb::pairs);

/// `speed` draws the speed settings. With `draws`, the maps use their random numbers.
Flow<Number> build(const Design& design, Random& speed, bool draws = true);
RunOptions any_run(const Design& design, std::uint64_t seed, Random& speed, std::string state = "");

/// The order that the documentation describes, without `draws`, for the verbs up to `bucket`. It
/// takes shuffles and buckets to leave the order as it is.
Numbers expected_numbers(const Design& design, std::uint64_t seed);

}  // namespace stoker::testing
