#include "stoker/trainer/distributed/reducer.h"

#include <utility>
#include <vector>

#include "stoker/trainer/distributed/collectives.h"
#include "stoker/trainer/distributed/transport.h"

namespace stoker::detail {
namespace {

class HostReducer final : public Reducer {
 public:
  HostReducer(Workers workers, Device& device) : workers_(std::move(workers)), device_(&device) {}

  std::string_view name() const override { return "MPI"; }

  void start(const at::Tensor& part, std::function<void()> then) override {
    const std::shared_ptr<DeviceCopy> download = device_->download({{"part", part}});
    const at::Tensor host = download->claim().at("part");
    parts_.push_back({part, host,
                      workers_.transport()->start({.kind = Collective::Kind::sum_floats,
                                                   .data = host.data_ptr(),
                                                   .count = static_cast<std::size_t>(host.numel()),
                                                   .owner = download,
                                                   .prepare = [download] { download->wait({}); }}),
                      std::move(then)});
  }

  void finish(const std::stop_token& stop) override {
    for (const Part& part : std::exchange(parts_, {})) {
      await(part.done, stop);
      if (!part.host.is_same(part.home)) part.home.copy_(part.host, /*non_blocking=*/true);
      part.then();
    }
  }

 private:
  struct Part {
    at::Tensor home;
    at::Tensor host;
    std::shared_future<void> done;
    std::function<void()> then;
  };

  Workers workers_;
  Device* device_;
  std::vector<Part> parts_;
};

}  // namespace

std::unique_ptr<Reducer> make_reducer(const Workers& workers, Device& device) {
  if (workers.count() == 1) return nullptr;
  if (auto nccl = make_nccl_reducer(workers, device)) return nccl;
  return std::make_unique<HostReducer>(workers, device);
}

}  // namespace stoker::detail
