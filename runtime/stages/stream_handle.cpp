#include "stoker/runtime/stages/stream_handle.h"

#include <array>
#include <new>
#include <utility>

#include "stoker/runtime/scheduler/fork.h"
#include "stoker/runtime/stages/sink_stage.h"

namespace stoker::detail {

StreamHandle::StreamHandle(std::shared_ptr<Graph> owner, SinkStage& sink,
                           std::size_t consumer) noexcept
    : owner_(std::move(owner)), sink_(&sink), consumer_(consumer), forks_(forks()) {}

StreamHandle& StreamHandle::operator=(StreamHandle&& other) noexcept {
  StreamHandle taken = std::move(other);
  std::swap(owner_, taken.owner_);
  std::swap(sink_, taken.sink_);
  std::swap(consumer_, taken.consumer_);
  std::swap(forks_, taken.forks_);
  return *this;
}

StreamHandle::~StreamHandle() {
  if (forks_ != forks()) {
    alignas(decltype(owner_)) std::array<std::byte, sizeof(owner_)> never_destroyed;
    new (never_destroyed.data()) std::shared_ptr<Graph>(std::move(owner_));
  } else if (owner_.use_count() > 1) {
    sink_->detach(consumer_);
  }
}

SinkStage& StreamHandle::sink() const {
  if (!owner_) throw ConfigError("this stream has been moved from");
  if (forks_ != forks()) throw_forked();
  return *sink_;
}

Delivery StreamHandle::next(Deadline deadline) const {
  return sink().next(consumer_, deadline);
}

std::string StreamHandle::save(std::size_t unread) const {
  return sink().save_position(unread);
}

Statistics StreamHandle::statistics() const {
  return sink().statistics();
}

void StreamHandle::cancel() const {
  if (owner_ && forks_ == forks()) owner_->cancel();
}

}  // namespace stoker::detail
