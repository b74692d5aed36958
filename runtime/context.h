#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <utility>

#include "stoker/runtime/identity.h"
#include "stoker/runtime/random.h"
#include "stoker/runtime/scheduler/chunk.h"

namespace stoker {

/// What a stage's function may know besides its element. Valid during the call.
class Context {
 public:
  Context(const Identity& identity, std::uint64_t key, const std::stop_token& stop) noexcept
      : identity_(&identity), key_(key), stop_(&stop) {}

  const Identity& identity() const noexcept { return *identity_; }

  /// Numbers that depend on the seed, the stage and the element's identity, and on nothing else.
  Random& random() noexcept {
    if (!random_) {
      const std::uint64_t file = (std::uint64_t{identity_->source} << 32U) | identity_->file;
      random_ = Random{key_, file, identity_->epoch, identity_->record, identity_->part};
    }
    return *random_;
  }

  /// Asked to stop when the pipeline is cancelled or destroyed, which waits for the call to return.
  const std::stop_token& stop_token() const noexcept { return *stop_; }

 private:
  const Identity* identity_;
  std::uint64_t key_;
  const std::stop_token* stop_;
  std::optional<Random> random_;
};

/// Takes the elements that a one-to-many stage makes of one input. Valid during the call.
template <class T>
class Emitter {
 public:
  Emitter(detail::Chunk<T>& chunk, const Identity& parent) noexcept
      : chunk_(&chunk), next_(parent) {
    // A record's parts count from 0. Parts of parts start far away, so that they stay distinct.
    next_.part = detail::scatter(parent.part);
  }

  void emit(T value) {
    chunk_->add(next_, std::move(value));
    ++next_.part;
  }

  /// Passes on an element that was held back, under the identity that it came with.
  void emit(T value, const Identity& identity) { chunk_->add(identity, std::move(value)); }

 private:
  detail::Chunk<T>* chunk_;
  Identity next_;
};

}  // namespace stoker
