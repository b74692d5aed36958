#pragma once

// These functions make one flow of several, which are its parts. The parts' stages run in the same
// graph as those that follow, on the same threads and within the same memory budget.
//
// Each part gets a seed of its own, from the pipeline's seed and the part's number. A part may be a
// mix, a concat or a zip itself, but it cannot hold a `share`.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#include "stoker/runtime/flow.h"
#include "stoker/runtime/stages/merge_stage.h"
#include "stoker/runtime/stages/zip_stage.h"

namespace stoker {

template <class T>
struct WeightedFlow {
  Flow<T> flow;
  double weight = 1;
};

namespace detail {

/// Uses up a flow: it adds the flow's blueprint to `parts`, and returns its last queue.
template <class T>
StageQueue<T>& add_part(Flow<T> flow, std::vector<Blueprint>& parts) {
  Chain<T> chain = chain_of(std::move(flow));
  parts.push_back(std::move(chain.blueprint()));
  return chain.last_queue();
}

template <class T>
Flow<T> merge(std::vector<Flow<T>> flows, MergeRules rules) {
  std::vector<Blueprint> parts;
  std::vector<StageQueue<T>*> queues;
  queues.reserve(flows.size());
  for (Flow<T>& flow : flows) queues.push_back(&add_part(std::move(flow), parts));
  Blueprint blueprint = rules.weights.empty()
                            ? Blueprint::for_concat(std::move(parts))
                            : Blueprint::for_mix(std::move(parts), rules.weights, rules.length);
  auto stage = std::make_unique<MergeStage<T>>(queues, blueprint.layouts(), std::move(rules));
  return Flow<T>(Chain<T>::from(std::move(blueprint), std::move(stage)));
}

template <class Columns>
auto zip_columns(Columns columns, std::vector<Blueprint> parts) {
  Blueprint blueprint = Blueprint::for_zip(std::move(parts));
  return flow_of(Chain<typename Columns::Output>::from(
      std::move(blueprint), std::make_unique<ZipStage<Columns>>(std::move(columns))));
}

}  // namespace detail

/// Draws each element from one of the parts, by their weights. A part that ends leaves the rest to
/// the others, and the whole ends with the last, or after `length` elements.
///
/// `Identity::source` numbers the sources of all the parts from 0. Each part has its own epochs, so
/// shuffle the parts rather than the mix: a window drains whenever the epoch changes.
///
/// All the parts' windows must fit in the memory budget together. Local files beyond half of
/// `ulimit -n` are opened for each read, while a URL or a command keeps its connection or its pipe
/// for as long as it is read. A mix keeps the guarantees that its parts keep.
template <class T>
Flow<T> mix_by_weight(std::vector<WeightedFlow<T>> parts, std::uint64_t length = endless) {
  if (parts.empty()) throw ConfigError("there is nothing to mix");
  std::vector<Flow<T>> flows;
  detail::MergeRules rules{.length = length};
  for (WeightedFlow<T>& part : parts) {
    flows.push_back(std::move(part.flow));
    rules.weights.push_back(part.weight);
  }
  return detail::merge(std::move(flows), std::move(rules));
}

/// Gives all of the first part, with all its epochs, then all of the second, and so on. Only the
/// last part may be endless. A part starts to work when the one before it has its turn.
///
/// `Identity::source` numbers the sources of all the parts from 0.
///
/// A shuffle after it is a window, and also reorders each part's files or indices.
template <class T>
Flow<T> concat(std::vector<Flow<T>> parts) {
  return detail::merge(std::move(parts), {});
}

/// Joins the first elements of all the parts, then the second ones, and so on. A row has the
/// identity of its first element, and is bad if any of its elements is.
///
/// Each part must have one order, whatever the seed and the settings. So this throws ConfigError
/// for a part that is shuffled or mixed, or that reads several files with an `interleave` above 1.
/// Shuffle the zip instead: if all its parts are indexed, they are permuted fully and alike.
///
/// The parts must have the same length in each epoch. If they do not, the run ends in a DataError
/// that cannot be skipped, or this throws ConfigError where the sizes are known.
///
/// With `RunOptions::on_other_data`, all the parts begin a new epoch if the data of one has
/// changed.
template <class T>
Flow<std::vector<T>> zip(std::vector<Flow<T>> parts) {
  std::vector<detail::Blueprint> blueprints;
  detail::VectorColumns<T> columns;
  for (Flow<T>& part : parts)
    columns.columns.emplace_back(detail::add_part(std::move(part), blueprints));
  return detail::zip_columns(std::move(columns), std::move(blueprints));
}

/// The same, for parts of different types.
template <class First, class... Others>
Flow<std::tuple<First, Others...>> zip(Flow<First> first, Flow<Others>... others) {
  std::vector<detail::Blueprint> blueprints;
  // The braces have the parts added in their order.
  detail::TupleColumns<First, Others...> columns{
      {detail::HeldElements<First>(detail::add_part(std::move(first), blueprints)),
       detail::HeldElements<Others>(detail::add_part(std::move(others), blueprints))...}};
  return detail::zip_columns(std::move(columns), std::move(blueprints));
}

}  // namespace stoker
