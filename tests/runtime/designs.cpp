#include "tests/runtime/designs.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>

#include "stoker/runtime/combine.h"
#include "stoker/runtime/stages/bucket_stage.h"

namespace stoker::testing {
namespace {

// Drawing a design

void add_steps(Design& design, Random& random, int most, Verb last_verb) {
  for (int i = random.between(0, most); i > 0; --i) {
    design.steps.push_back({static_cast<Verb>(random.below(static_cast<int>(last_verb) + 1)),
                            1 + random.below(random.chance(0.3) ? 50 : 6)});
  }
}

Design any_source(Random& random) {
  Design design{.origin = random.chance(0.3) ? Origin::index : Origin::files};
  // Some are long enough for a source to need more than its first resume point.
  const std::size_t longest = random.chance(0.1) ? 700 : 40;
  std::vector<std::size_t>& sizes = design.files.sizes;
  for (int i = random.between(1, 6); i > 0; --i) sizes.push_back(random.below(longest));
  sizes[random.below(sizes.size())] += 1;
  design.files.bad_every = random.chance(0.3) ? 11 : 0;
  design.files.cut = random.chance(0.15);
  design.epochs = 1 + random.below(3);
  design.interleave = 1 + random.below(5);
  return design;
}

// The parts have one order and one length, in sources of either kind.
Design any_zip(Random& random) {
  Design zip{.origin = Origin::zip};
  const std::size_t size = 1 + random.below(random.chance(0.1) ? 1500 : 60);
  const std::uint64_t epochs = 1 + random.below(3);
  for (int i = random.between(1, 3); i > 0; --i) {
    const std::size_t first = random.below(size + 1);
    Design part = random.chance(0.5) ? Design{Origin::index, {{size - 1}}}
                                     : Design{Origin::files, {{first, size - first}}};
    part.files.bad_every = random.chance(0.3) ? 11 : 0;
    part.epochs = epochs;
    add_steps(part, random, 2, Verb::failing_map);
    zip.parts.push_back(std::move(part));
  }
  return zip;
}

Design any_tree(Random& random, int depth, Verb last_verb) {
  Design design;
  if (depth == 0) {
    design = any_source(random);
  } else if (random.chance(0.25)) {
    design = any_zip(random);
  } else {
    design.origin = random.chance(0.6) ? Origin::mix : Origin::concat;
    for (int i = random.between(1, 4); i > 0; --i) {
      design.parts.push_back(any_tree(random, random.chance(0.3) ? depth - 1 : 0, last_verb));
      design.weights.push_back(random.uniform(0.1, 3));
    }
    // Which elements a length cuts off depends on a shuffle, which the model does not follow.
    const bool may_cut = last_verb < Verb::shuffle || last_verb > Verb::bucket;
    if (may_cut && random.chance(0.3)) design.length = random.below(100);
  }
  add_steps(design, random, 3, last_verb);
  return design;
}

// Building its flow

Number fold(const Numbers& numbers) {
  Number folded = numbers.size();
  for (const Number number : numbers) folded = folded * 1'000'003 + number;
  return folded;
}

// Holds an element back until its partner comes, and counts the pairs of all epochs.
class Pairs final : public Operator<Number, Number> {
 public:
  void process(Number value, Emitter<Number>& out, Context& /*context*/) override {
    if (held_) out.emit(fold({*held_, value, pairs_++}));
    held_ = held_ ? std::nullopt : std::optional(value);
  }
  void flush(Emitter<Number>& out) override {
    if (held_) out.emit(*std::exchange(held_, std::nullopt));
  }
  std::optional<std::string> save() const override {
    return held_ ? std::nullopt : std::optional("\n%" + std::to_string(pairs_));
  }
  void restore(std::string_view saved) override {
    pairs_ = std::stoull(std::string(saved.substr(2)));
  }

 private:
  std::optional<Number> held_;
  Number pairs_ = 0;
};

MapOptions any_work(Random& speed) {
  return {.concurrency = speed.below(2) * (1 + speed.below(64)),
          .execution = static_cast<Execution>(speed.chance(0.7) ? 0 : speed.below(3))};
}

Flow<Number> add(Flow<Number> flow, const Step& step, Random& speed, bool draws) {
  const std::size_t size = step.size;
  switch (step.verb) {
    case Verb::map:
    case Verb::failing_map:
      return std::move(flow).map(
          [step, draws](Number number, Context& context) {
            if (step.verb == Verb::failing_map && number % 7 == 3) throw DataError("bad");
            return number * 3 + (draws ? context.random().below(3) : 1);
          },
          any_work(speed));
    case Verb::filter:
      return std::move(flow).filter([size](Number number) { return number % (size + 1) != 0; },
                                    any_work(speed));
    case Verb::flat_map:
      return std::move(flow).flat_map<Number>(
          [](Number number, Emitter<Number>& out) {
            for (Number i = 0; i < number % 4; ++i) out.emit(number * 5 + i);
          },
          any_work(speed));
    case Verb::shuffle:
      return std::move(flow).shuffle(
          {.capacity = size + speed.below(3) * speed.below(50), .min_after_dequeue = size - 1});
    case Verb::bucket:
      return detail::flow_of(detail::chain_of(std::move(flow))
                                 .then<detail::BucketStage<Number>>(
                                     detail::Blueprint::Role::regrouping,
                                     detail::BucketRules{.boundaries = {1, 3}, .group = size},
                                     [](Number number, const Identity&) {
                                       return static_cast<std::int64_t>(number % 5);
                                     }));
    case Verb::batch:
      return std::move(flow).batch(size).map(fold, any_work(speed));
    default:
      return std::move(flow).through(std::make_shared<Pairs>());
  }
}

Flow<Number> build_source(const Design& design, Random& speed) {
  NumberFiles::Options files = design.files;
  files.records_per_read = speed.chance(0.5) ? 1 + speed.below(8) : 1000;
  files.seeks = speed.chance(0.5);
  const MapOptions reads = any_work(speed);
  const SourceOptions options{design.epochs, design.interleave, reads.concurrency, reads.execution};
  return design.origin == Origin::index ? from_values(up_to(files.sizes[0] + 1), options)
                                        : number_files(files, options);
}

Flow<Number> build_junction(const Design& design, Random& speed, bool draws) {
  std::vector<Flow<Number>> parts;
  parts.reserve(design.parts.size());
  for (const Design& part : design.parts) parts.push_back(build(part, speed, draws));
  if (design.origin == Origin::concat) return concat(std::move(parts));
  if (design.origin == Origin::zip) return zip(std::move(parts)).map(fold);
  std::vector<WeightedFlow<Number>> weighted;
  weighted.reserve(parts.size());
  for (Flow<Number>& part : parts)
    weighted.push_back({std::move(part), design.weights[weighted.size()]});
  return mix_by_weight(std::move(weighted), design.length);
}

// One window must fit. Among parts, so must all that the others hold, with what waits to enter it.
std::size_t least_budget(const Design& design) {
  constexpr std::size_t one_window = 2100;
  std::size_t bytes = one_window;
  for (const Design& part : design.parts) {
    for (const Step& step : part.steps) {
      if (step.verb == Verb::shuffle || step.verb == Verb::bucket) bytes += 4 * one_window;
    }
    bytes += least_budget(part) - one_window;
  }
  return bytes;
}

// The model. A bad element is empty, and keeps its place.

using Elements = std::vector<std::optional<Number>>;
constexpr std::uint64_t mix_purpose = 6;

Elements expected_epoch(const Design& design) {
  const std::vector<std::size_t>& sizes = design.files.sizes;
  Elements numbers;
  if (design.origin == Origin::index) {
    for (const Number number : up_to(sizes[0] + 1)) numbers.emplace_back(number);
    return numbers;
  }
  std::vector<std::pair<std::size_t, std::size_t>> open;  // File and record.
  const std::size_t extra = design.files.cut ? 1 : 0;     // The error takes a turn too.
  std::size_t unopened = 0;
  const auto open_next = [&] { return std::pair(unopened++, std::size_t{0}); };
  for (std::size_t turn = 0; !open.empty() || unopened < sizes.size();) {
    if (turn == open.size()) {
      const bool first_round = unopened < sizes.size() && open.size() < design.interleave;
      if (first_round) open.push_back(open_next());
      if (!first_round) turn = 0;
    } else if (auto& [file, record] = open[turn]; record < sizes[file] + extra) {
      const Number number = file * NumberFiles::stride + record;
      const bool bad = design.files.bad_every != 0 && (number + 1) % design.files.bad_every == 0;
      numbers.push_back(record++ < sizes[file] && !bad ? std::optional(number) : std::nullopt);
      ++turn;
    } else if (unopened < sizes.size()) {
      open[turn] = open_next();
    } else {
      open.erase(open.begin() + static_cast<std::ptrdiff_t>(turn));
    }
  }
  return numbers;
}

Elements expected_mix(const Design& design, const std::vector<Elements>& parts,
                      std::uint64_t seed) {
  Elements mixed;
  std::vector<std::size_t> taken(parts.size());
  while (mixed.size() < design.length) {
    Random random{seed, mix_purpose, 1, mixed.size()};
    std::vector<std::pair<double, std::size_t>> waits;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const double wait = -std::log1p(-random.uniform()) / design.weights[i];
      if (taken[i] < parts[i].size()) waits.emplace_back(wait, i);
    }
    if (waits.empty()) break;
    const std::size_t part = std::ranges::min(waits).second;
    mixed.push_back(parts[part][taken[part]++]);
  }
  return mixed;
}

Elements expected_zip(const std::vector<Elements>& parts) {
  Elements rows;
  for (std::size_t i = 0; i < parts[0].size(); ++i) {
    Numbers row;
    for (const Elements& part : parts) {
      if (const std::optional<Number> number = part[i]) row.push_back(*number);
    }
    rows.push_back(row.size() == parts.size() ? std::optional(fold(row)) : std::nullopt);
  }
  return rows;
}

Elements after_step(const Elements& elements, const Step& step) {
  Elements next;
  for (const std::optional<Number> element : elements) {
    if (!element || step.verb >= Verb::shuffle) {
      next.push_back(element);
    } else if (step.verb == Verb::filter) {
      if (*element % (step.size + 1) != 0) next.push_back(element);
    } else if (step.verb == Verb::flat_map) {
      for (Number i = 0; i < *element % 4; ++i) next.emplace_back(*element * 5 + i);
    } else {
      const bool fails = step.verb == Verb::failing_map && *element % 7 == 3;
      next.push_back(fails ? std::nullopt : std::optional(*element * 3 + 1));
    }
  }
  return next;
}

Elements expected_elements(const Design& design, std::uint64_t seed) {
  std::vector<Elements> pieces;
  if (design.parts.empty()) pieces.assign(design.epochs, expected_epoch(design));
  for (const Design& part : design.parts)
    pieces.push_back(expected_elements(part, Random{seed, mix_purpose, 0, pieces.size()}.next()));
  Elements elements;
  if (design.origin == Origin::mix) {
    elements = expected_mix(design, pieces, seed);
  } else if (design.origin == Origin::zip) {
    elements = expected_zip(pieces);
  } else {
    for (const Elements& piece : pieces)
      elements.insert(elements.end(), piece.begin(), piece.end());
  }
  for (const Step& step : design.steps) elements = after_step(elements, step);
  return elements;
}

}  // namespace

Design any_chain(std::uint64_t key, Verb last_verb) {
  Random random{key};
  Design design = any_source(random);
  add_steps(design, random, 5, last_verb);
  return design;
}

Design any_graph(std::uint64_t key, Verb last_verb) {
  Random random{key, 1};
  return random.chance(0.5) ? any_chain(key, last_verb) : any_tree(random, 2, last_verb);
}

Flow<Number> build(const Design& design, Random& speed, bool draws) {
  Flow<Number> flow =
      design.parts.empty() ? build_source(design, speed) : build_junction(design, speed, draws);
  for (const Step& step : design.steps) {
    if (speed.chance(0.3)) flow = std::move(flow).prefetch(1 + speed.below(20));
    flow = add(std::move(flow), step, speed, draws);
  }
  return flow;
}

RunOptions any_run(const Design& design, std::uint64_t seed, Random& speed, std::string state) {
  constexpr std::array<std::size_t, 4> threads{1, 1, 2, 8};
  return {.seed = seed,
          .state = std::move(state),
          .threads = threads.at(speed.below(threads.size())),
          .memory_budget = speed.chance(0.3) ? least_budget(design) + speed.below(4000) : automatic,
          .on_error = OnError::skip,
          .max_errors = UINT64_MAX};
}

Numbers expected_numbers(const Design& design, std::uint64_t seed) {
  Numbers numbers;
  for (const std::optional<Number> element : expected_elements(design, seed)) {
    if (element) numbers.push_back(*element);
  }
  return numbers;
}

}  // namespace stoker::testing
