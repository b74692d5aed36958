#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "stoker/runtime/context.h"
#include "stoker/runtime/operator.h"
#include "stoker/runtime/options.h"
#include "stoker/runtime/replica_group.h"
#include "stoker/runtime/stages/batch_stage.h"
#include "stoker/runtime/stages/chain.h"
#include "stoker/runtime/stages/operator_stage.h"
#include "stoker/runtime/stages/replica_stage.h"
#include "stoker/runtime/stages/share_stage.h"
#include "stoker/runtime/stages/shuffle_stage.h"
#include "stoker/runtime/stages/vector_assembler.h"
#include "stoker/runtime/stream.h"

namespace stoker {

/// A chain of stages that has not started. It begins at a source (sources.h, live_queue.h) or at
/// several flows (combine.h). Each verb uses it up and returns a longer one, and `start` sets it
/// going. Settings that cannot work throw ConfigError from the verb that gets them.
///
/// The functions given to `map`, `filter` and `flat_map` are called from many threads at once, and
/// may take a `Context&` as their last argument. Their results must depend on nothing else. If one
/// throws, the exception takes its element's place, and reaches the consumer in order.
///
/// `T` must be movable. `byte_size` says what it counts for in the memory budget.
///
/// The budget learns the size of a stage's outputs from its first results. Until those are in, each
/// of the stage's concurrent calls may hold one.
template <class T>
class Flow {
  using Role = detail::Blueprint::Role;

 public:
  explicit Flow(detail::Chain<T> chain) noexcept : chain_(std::move(chain)) {}

  /// Replaces each element by `function(T)`, in order.
  template <class Function>
  auto map(Function function, MapOptions options = {}) && {
    const std::uint64_t salt = chain_.blueprint().next_salt();
    return detail::flow_of(
        std::move(chain_).map(std::move(function), named(std::move(options), "map"), salt));
  }

  /// Keeps the elements for which `keep(const T&)` is true.
  template <class Predicate>
  Flow filter(Predicate keep, MapOptions options = {}) && {
    auto body = [keep = std::move(keep)](T&& value, detail::Chunk<T>& out,
                                         Context& context) mutable {
      if (detail::call(keep, context, std::as_const(value))) {
        out.add(context.identity(), std::move(value));
      }
    };
    return expand<T>(std::move(body), named(std::move(options), "filter"));
  }

  /// Replaces each element by what `function(T, Emitter<Out>&)` emits, which may be nothing.
  template <class Out, class Function>
  Flow<Out> flat_map(Function function, MapOptions options = {}) && {
    auto body = [function = std::move(function)](T&& value, detail::Chunk<Out>& out,
                                                 Context& context) mutable {
      Emitter<Out> emitter(out, context.identity());
      detail::call(function, context, std::move(value), emitter);
    };
    return expand<Out>(std::move(body), named(std::move(options), "flat_map"));
  }

  /// Adds a stage of your own, an `Operator<T, Out>`. It is serial, whatever `concurrency` says.
  template <class User>
  auto through(std::shared_ptr<User> stage, MapOptions options = {}) && {
    using Out = User::Output;
    if (!stage) throw ConfigError("the operator is null");
    if (!stage->can_save()) chain_.blueprint().give_up_saving();
    const std::uint64_t salt = chain_.blueprint().next_salt();
    return detail::flow_of(std::move(chain_).template then<detail::OperatorStage<T, Out>>(
        Role::regrouping, std::move(stage), named(std::move(options), "operator"), salt));
  }

  /// Shuffles within each epoch, through a window that drains at the epoch's end. It also makes the
  /// source take its files in a new order each epoch. An indexed source is permuted fully instead,
  /// with no window, if nothing but maps stands between.
  Flow shuffle(const ShuffleOptions& options = {}) && {
    if (!chain_.blueprint().begin_shuffle(options)) return std::move(*this);
    const std::uint64_t salt = chain_.blueprint().next_salt();
    return Flow(
        std::move(chain_).template then<detail::ShuffleStage<T>>(Role::regrouping, options, salt));
  }

  /// Keeps one worker's elements of each global batch. Only maps may follow, and then a `batch` of
  /// `batch_size * num_clones`. All workers get the same number of batches: the last global batch
  /// is spread evenly, and a skipped record makes its worker's batch short.
  Flow share(const ShareOptions& options) && { return Flow(std::move(chain_).share(options)); }

  /// Collects the elements in vectors of `size`, across epochs. Only the last can be shorter.
  Flow<std::vector<T>> batch(std::size_t size, const BatchOptions& options = {}) && {
    return detail::flow_of(
        std::move(chain_).batch(detail::VectorAssembler<T>(), size, options, {.name = "batch"}));
  }

  /// Keeps up to `capacity` elements ready at this point, within the memory budget. A parallel
  /// stage before it can exceed that by one element for each further call that it runs at once.
  Flow prefetch(std::size_t capacity) && {
    if (capacity == 0) throw ConfigError("the prefetch capacity must be at least 1");
    chain_.last_queue().fixed_capacity = capacity;
    return std::move(*this);
  }

  /// Has a `ReplicaGroup<T, Out>` work on each element, and gives its reports. As the last stage,
  /// it takes a step only when the consumer asks for one, so between calls of `next` its members
  /// are at rest. A step that `next_for` gave up waiting for goes on.
  template <class User>
  auto replicate(std::shared_ptr<User> replicas, std::string name = "clones") && {
    using Out = User::Output;
    const ReplicaShape shape = replicas ? replicas->shape() : ReplicaShape{.members = 0};
    if (shape.members == 0) throw ConfigError("a replica group needs at least one member");
    return detail::flow_of(std::move(chain_).template then<detail::ReplicaStage<T, Out>>(
        Role::one_to_one, std::move(replicas), shape, std::move(name)));
  }

  /// Starts the work. Throws StateMismatch or DataError for an `options.state` that does not fit.
  ///
  /// A state is refused by other data, another seed, other order settings or other stages. The
  /// batch size, the numbers of clones, workers and epochs, and all speed settings may change.
  ///
  /// A pipeline that could never deliver ends in an error. That covers an empty data set, a filter
  /// that drops all of an endless source, and endless data that is all bad.
  Stream<T> start(const RunOptions& options = {}) && {
    return std::move(std::move(*this).fan_out({.consumers = 1}, options).front());
  }

  /// Starts the work, for several consumers: element i goes to stream i mod `consumers`.
  std::vector<Stream<T>> fan_out(const FanOutOptions& fan_out, const RunOptions& options = {}) && {
    std::vector<Stream<T>> streams;
    for (detail::StreamHandle& handle : std::move(chain_).start(fan_out, options)) {
      streams.emplace_back(std::move(handle));
    }
    return streams;
  }

 private:
  template <class Any>
  friend detail::Chain<Any> detail::chain_of(Flow<Any> flow);

  static MapOptions named(MapOptions options, const char* verb) {
    if (options.name.empty()) options.name = verb;
    return options;
  }

  template <class Out, class Body>
  Flow<Out> expand(Body body, const MapOptions& options) {
    const std::uint64_t salt = chain_.blueprint().next_salt();
    return Flow<Out>(std::move(chain_).template then<detail::MapStage<T, Out, Body>>(
        Role::one_to_many, std::move(body), options, detail::Outputs::any_number, salt));
  }

  detail::Chain<T> chain_;
};

}  // namespace stoker
