// Restores pipelines that have the stages that save anything, runs them on, and saves them again.

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "stoker/pipeline/dataset.h"
#include "stoker/pipeline/lc0/chunk_catalog.h"
#include "stoker/runtime/combine.h"
#include "stoker/runtime/stages/bucket_stage.h"
#include "tests/fuzz/rig.h"
#include "tests/fuzz/targets.h"
#include "tests/pipeline/lc0/chunks.h"
#include "tests/runtime/numbers.h"

namespace stoker::fuzz {
namespace {

using testing::Number;
using testing::Numbers;

// The mode's lowest three bits choose the pipeline.
constexpr unsigned allows_other_data = 8;
constexpr unsigned has_own_check = 16;
constexpr unsigned has_three_consumers = 32;

// The epochs end, since a state may stand any distance ahead of the point that it replays from.
const SourceOptions few_epochs{.num_epochs = 3, .interleave = 2, .execution = Execution::compute};

// It holds each number back until it has the next.
class Pairs final : public Operator<Number, Number> {
 public:
  void process(Number value, Emitter<Number>& out, Context& /*context*/) override {
    held_.push_back(value);
    if (held_.size() == 2) flush(out);
  }
  void flush(Emitter<Number>& out) override {
    for (const Number value : std::exchange(held_, {})) out.emit(value);
  }
  std::optional<std::string> save() const override {
    return held_.empty() ? std::optional("100%\n") : std::nullopt;
  }
  void restore(std::string_view /*saved*/) override {}

 private:
  Numbers held_;
};

Flow<Number> repeated(Flow<Number> flow) {
  return std::move(flow).flat_map<Number>([](Number value, Emitter<Number>& out) {
    for (Number i = 0; i < value % 4; ++i) out.emit(value);
  });
}

Flow<Number> batched(Flow<Number> flow) {
  return std::move(flow).batch(2).map([](const Numbers& batch) -> Number { return batch.size(); });
}

Flow<Number> shuffled_files() {
  return testing::number_files({.sizes = {5, 0, 4, 2}, .records_per_read = 3, .bad_every = 7},
                               few_epochs)
      .shuffle({.min_after_dequeue = 4, .seed = 7});
}

Flow<Number> permuted_index() {
  return batched(repeated(from_values(testing::up_to(9), few_epochs).shuffle()));
}

Flow<Number> shared_operator() {
  SourceOptions many_slots = few_epochs;
  many_slots.interleave = 16;
  return batched(
      testing::number_files({.sizes = {4, 3, 3}, .seeks = false, .cut = true}, many_slots)
          .through(std::make_shared<Pairs>())
          .shuffle({.min_after_dequeue = 3, .min_follows_state = true})
          .share({.batch_size = 2, .worker_replicas = 2, .task = 1}));
}

Flow<Number> two_windows() {
  return repeated(repeated(from_values(testing::up_to(6), few_epochs))
                      .shuffle({.min_after_dequeue = 2})
                      .through(std::make_shared<Pairs>()))
      .shuffle({.min_after_dequeue = 3});
}

Flow<Number> buckets() {
  return batched(
      detail::flow_of(detail::chain_of(shuffled_files())
                          .then<detail::BucketStage<Number>>(
                              detail::Blueprint::Role::regrouping,
                              detail::BucketRules{.boundaries = {1, 2}, .group = 2},
                              [](Number value, const Identity& /*identity*/) -> std::int64_t {
                                return static_cast<std::int64_t>(value % 3);
                              })));
}

Flow<Number> chess(bool watch) {
  static const std::vector<std::string> folder = [] {
    std::filesystem::path path;
    for (int game = 0; game < 3; ++game) {
      path = scratch_file("games/training." + std::to_string(game), testing::game(1, 2 + game));
    }
    return std::vector<std::string>{path.parent_path()};
  }();
  static const std::shared_ptr<const Catalog> chunks = open_data(folder);
  const lc0::detail::Choice options{.data = folder, .lc0 = {.down_sample = 2, .watch = watch}};
  return Dataset(lc0::detail::part_of(*chunks, options), few_epochs)
      .shuffle({.min_after_dequeue = 2})
      .records()
      .map([](const Record& record) { return record.offset; });
}

Flow<Number> mixture() {
  std::vector<WeightedFlow<Number>> parts;
  parts.push_back({from_values(testing::up_to(7), few_epochs).shuffle(), 3});
  parts.push_back({from_values(testing::up_to(3), few_epochs), 1});
  return batched(mix_by_weight(std::move(parts), 25));
}

constexpr std::array<Flow<Number> (*)(), 8> pipelines{shuffled_files,
                                                      permuted_index,
                                                      shared_operator,
                                                      two_windows,
                                                      [] { return chess(false); },
                                                      [] { return chess(true); },
                                                      buckets,
                                                      mixture};

std::vector<Stream<Number>> start(unsigned mode, OneThread& thread, std::string state) {
  RunOptions options = thread.options(std::move(state));
  options.on_error = OnError::skip;
  if ((mode & allows_other_data) != 0) options.on_other_data = [] {};
  const auto pipeline = pipelines.at(mode % pipelines.size());
  if (pipeline == mixture) options.executor.reset();  // It waits for its parts on another thread.
  return pipeline().fan_out({.consumers = (mode & has_three_consumers) != 0 ? 3U : 1U}, options);
}

std::string with_check(std::string_view text) {
  return std::string(text) + "check " + std::to_string(detail::stable_hash(text)) + "\n";
}

}  // namespace

void read_state(unsigned mode, std::string_view bytes) {
  OneThread thread;
  std::vector<Stream<Number>> consumers =
      start(mode, thread, (mode & has_own_check) != 0 ? std::string(bytes) : with_check(bytes));
  consumers[0].save();
  for (const std::size_t elements : {1, 2, 5, 100}) {
    const std::size_t taken = thread.take<Number>(consumers, elements);
    consumers[0].save(consumers.size() == 1 ? std::min<std::size_t>(taken, 2) : 0);
    consumers[0].save();
  }
}

Inputs state_seeds() {
  Inputs seeds;
  for (unsigned pipeline = 0; pipeline < pipelines.size(); ++pipeline) {
    for (const unsigned mode : {pipeline, pipeline | allows_other_data | has_three_consumers}) {
      OneThread thread;
      std::vector<Stream<Number>> consumers = start(mode, thread, "");
      for (const std::size_t elements : {1, 4, 100}) {
        thread.take<Number>(consumers, elements);
        const std::string state = consumers[0].save();
        seeds.push_back(input_of(mode, state.substr(0, state.rfind("check "))));
        if (seeds.size() == 1) seeds.push_back(input_of(mode | has_own_check, state));
      }
    }
  }
  return seeds;
}

}  // namespace stoker::fuzz
