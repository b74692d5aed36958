#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "stoker/runtime/context.h"
#include "stoker/runtime/stages/batch_stage.h"
#include "stoker/runtime/stages/blueprint.h"
#include "stoker/runtime/stages/map_stage.h"
#include "stoker/runtime/stages/share_stage.h"

namespace stoker {

template <class T>
class Flow;

namespace detail {

/// Calls a user's function, with the context if it takes one.
template <class Function, class... Arguments>
decltype(auto) call(Function& function, Context& context, Arguments&&... arguments) {
  if constexpr (std::is_invocable_v<Function&, Arguments..., Context&>) {
    return std::invoke(function, std::forward<Arguments>(arguments)..., context);
  } else {
    return std::invoke(function, std::forward<Arguments>(arguments)...);
  }
}

/// A blueprint and its last queue: what a Flow holds, open to Stoker's own stages.
template <class T>
class Chain {
 public:
  Chain(Blueprint blueprint, StageQueue<T>& last)
      : blueprint_(std::make_unique<Blueprint>(std::move(blueprint))), last_(&last) {}

  /// Begins with a source's stage.
  template <class First>
  static Chain from(Blueprint blueprint, std::unique_ptr<First> stage) {
    StageQueue<T>& last = stage->queue();
    blueprint.add(std::move(stage), Blueprint::Role::source);
    return {std::move(blueprint), last};
  }

  Blueprint& blueprint() {
    if (!blueprint_)
      throw ConfigError("this flow has been used up: go on with what a verb returned");
    return *blueprint_;
  }
  StageQueue<T>& last_queue() {
    blueprint();
    return *last_;
  }

  template <class Next, class... Arguments>
  Chain<typename Next::Output> then(Blueprint::Role role, Arguments&&... arguments) && {
    auto stage = std::make_unique<Next>(last_queue(), std::forward<Arguments>(arguments)...);
    auto& last = stage->queue();
    blueprint_->add(std::move(stage), role);
    return {std::move(*std::exchange(blueprint_, nullptr)), last};
  }

  /// Stoker's own maps draw no random numbers and take no salt: whether they are there depends on
  /// speed settings, which must not move the salts of the user's stages.
  template <class Function>
  auto map(Function function, const MapOptions& options, std::uint64_t salt = 0) && {
    using Out =
        std::remove_cvref_t<decltype(call(function, std::declval<Context&>(), std::declval<T>()))>;
    auto body = [function = std::move(function)](T&& value, Chunk<Out>& out,
                                                 Context& context) mutable {
      out.add(context.identity(), Out(call(function, context, std::move(value))));
    };
    return std::move(*this).template then<MapStage<T, Out, decltype(body)>>(
        Blueprint::Role::one_to_one, std::move(body), options, Outputs::exactly_one, salt);
  }

  Chain share(const ShareOptions& options) && {
    check(options);
    Chain shared =
        std::move(*this).template then<ShareStage<T>>(Blueprint::Role::regrouping, options);
    shared.blueprint().begin_share(options);
    return shared;
  }

  template <class Assembler>
  auto batch(Assembler assembler, std::size_t size, const BatchOptions& options,
             const MapOptions& work) && {
    const BatchRules rules{size, options.drop_remainder, blueprint().begin_batch(size)};
    if (rules.whole_steps && rules.drop_remainder) {
      throw ConfigError("after a share, set drop_remainder in the share's options");
    }
    return std::move(*this).template then<BatchStage<T, Assembler>>(
        Blueprint::Role::regrouping, std::move(assembler), rules, work);
  }

  std::vector<StreamHandle> start(const FanOutOptions& fan_out, const RunOptions& options) && {
    const auto take = [last = &last_queue()] {
      Slice<T> slice = last->take_slice(1);
      Element<T>& element = slice.elements.front();
      return AnyElement{std::move(slice.storage), element.value(),
                        element.value() != nullptr ? nullptr : element.error(), element.identity};
    };
    return std::exchange(blueprint_, nullptr)->start(*last_, take, fan_out, options);
  }

 private:
  std::unique_ptr<Blueprint> blueprint_;
  StageQueue<T>* last_;
};

template <class T>
Flow<T> flow_of(Chain<T> chain) {
  return Flow<T>(std::move(chain));
}

template <class T>
Chain<T> chain_of(Flow<T> flow) {
  return std::move(flow.chain_);
}

}  // namespace detail
}  // namespace stoker
