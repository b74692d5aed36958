#include "stoker/trainer/distributed/exchange.h"

#include <c10/core/StreamGuard.h>

#include "stoker/trainer/devices/gpu_streams.h"

namespace stoker::detail {

Exchange::Exchange(const std::vector<Device*>& devices, const Workers& workers)
    : reducer_(make_reducer(workers, *devices.front())) {
  for (const Device* device : devices) {
    if (const auto stream = device->exchange_stream()) streams_.push_back(*stream);
  }
}

// After a step that failed, sums may still be queued on memory that is about to be freed.
Exchange::~Exchange() {
  reducer_.reset();
  try {
    for (const c10::Stream& stream : streams_) await_event(event_on(stream));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a failed device runs no more.
  }
}

// libtorch orders a copy between two GPUs against the current streams of both. With the exchange
// streams current, no copy holds up a backward pass.
void Exchange::start(const std::vector<at::Tensor>& parts) {
  for (const c10::Stream& stream : streams_) follow(stream, current_stream(stream.device()));
  const c10::MultiStreamGuard beside(streams_);

  // The devices take turns to add up, unless the sum has to go on from the first to other workers.
  const at::Tensor& sum = parts[reducer_ ? 0 : started_++ % parts.size()];
  for (const at::Tensor& part : parts) {
    if (!part.is_same(sum)) sum.add_(part.to(sum.options(), /*non_blocking=*/true));
  }
  const auto spread = [parts, sum] {
    for (const at::Tensor& part : parts) {
      if (!part.is_same(sum)) part.copy_(sum, /*non_blocking=*/true);
    }
  };
  if (reducer_) {
    reducer_->start(sum, spread);
  } else {
    spread();
  }
}

void Exchange::finish(const std::stop_token& stop) {
  started_ = 0;
  if (reducer_) {
    const c10::MultiStreamGuard beside(streams_);
    reducer_->finish(stop);
  }
  for (const c10::Stream& stream : streams_) follow(current_stream(stream.device()), stream);
}

}  // namespace stoker::detail
