#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "stoker/runtime/flow.h"
#include "stoker/runtime/source.h"
#include "stoker/runtime/stages/index_stage.h"
#include "stoker/runtime/stages/interleave_stage.h"
#include "stoker/runtime/stages/read_stage.h"

namespace stoker {

/// Reads a `FileSource<T>`. In every source, an epoch with no record is a DataError.
template <class User>
auto from_files(std::shared_ptr<User> source, const SourceOptions& options = {}) {
  using T = User::Output;
  if (!source) throw ConfigError("the source is null");
  if (options.sampler) throw ConfigError("a sampler needs a source with random access");
  auto blueprint = detail::Blueprint::for_source(options, /*indexed=*/false);
  auto reads = std::make_unique<detail::ReadStage<T>>(std::move(source), options);
  if (reads->most_files() > 1 && options.interleave > 1)
    blueprint.lose_order("reads several files in turns. Set its interleave to 1");
  auto interleave = std::make_unique<detail::InterleaveStage<T>>(*reads, options);
  blueprint.add(std::move(reads), detail::Blueprint::Role::source);
  return Flow<T>(detail::Chain<T>::from(std::move(blueprint), std::move(interleave)));
}

/// Reads an `IndexedSource<T>`. It has no use for `interleave`.
template <class User>
auto from_index(std::shared_ptr<User> source, const SourceOptions& options = {}) {
  if (!source) throw ConfigError("the source is null");
  const std::shared_ptr<IndexedSource<typename User::Output>> indexed = std::move(source);
  auto indices = std::make_unique<detail::IndexStage>(indexed, options);
  auto blueprint = detail::Blueprint::for_source(options, /*indexed=*/true);
  if (options.sampler) {
    blueprint.lose_order("has a sampler, and would not draw the same records as the others");
  } else if (indexed->index_steps() == 0) {
    blueprint.set_size(indexed->size());
  }
  return detail::flow_of(
      detail::Chain<std::uint64_t>::from(std::move(blueprint), std::move(indices))
          .map([indexed](std::uint64_t index,
                         Context& context) { return indexed->get(index, context.stop_token()); },
               {.concurrency = options.num_readers,
                .execution = options.execution,
                .name = "read"}));
}

/// Gives copies of `values`. A saved state recognises them by their number alone.
template <class T>
Flow<T> from_values(std::vector<T> values, SourceOptions options = {}) {
  class Values final : public IndexedSource<T> {
   public:
    explicit Values(std::vector<T> held) : values_(std::move(held)) {}
    std::string name() const override { return "the list of values"; }
    std::string fingerprint() const override { return "values"; }
    std::uint64_t size() const override { return values_.size(); }
    T get(std::uint64_t index, const std::stop_token& /*stop*/) const override {
      return values_[index];
    }

   private:
    std::vector<T> values_;
  };
  options.execution = Execution::compute;
  return from_index(std::make_shared<Values>(std::move(values)), options);
}

}  // namespace stoker
