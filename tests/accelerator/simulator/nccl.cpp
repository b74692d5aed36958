// NCCL's sum, as a kernel on each worker's stream that ends only when all have reached theirs.

#include <cstring>
#include <deque>
#include <map>
#include <vector>

#include "tests/accelerator/simulator/memory.h"

namespace stoker::simulator {
namespace {

constexpr int remote_error = 6;

struct Sum {
  std::map<int, std::pair<Point, float*>> parts;  // By rank.
  bool done = false;
};

struct Group {
  std::size_t size = 0;
  std::deque<Sum> sums;
  std::size_t aborted = 0;
};

struct Communicator {
  Group* group = nullptr;
  int rank = 0;
  std::size_t sums_begun = 0;
  Point last;
  bool aborted = false;
};

// Queued kernels point into both, so nothing is ever taken out.
std::deque<Group>& groups() {
  static auto* const all = new std::deque<Group>;
  return *all;
}

std::deque<Communicator>& communicators() {
  static auto* const all = new std::deque<Communicator>;
  return *all;
}

bool carry_out(const Communicator& own, Sum& sum, std::size_t count) {
  if (sum.done || own.aborted) return true;
  if (faults().link_is_down || own.group->aborted > 0 || sum.parts.size() < own.group->size)
    return false;
  std::vector<float> total(count);
  for (const auto& [rank, part] : sum.parts) {
    if (!run_to({part.first.queue, part.first.position - 1})) return false;
    for (std::size_t i = 0; i < count; ++i) total[i] += part.second[i];
  }
  for (const auto& [rank, part] : sum.parts) std::ranges::copy(total, part.second);
  sum.done = true;
  return true;
}

int new_group(detail::Nccl::Id* id) {
  const std::scoped_lock lock(machine_mutex());
  const std::size_t number = groups().size();
  groups().emplace_back();
  std::memcpy(id->data(), &number, sizeof(number));
  return 0;
}

int join_group(void** communicator, int count, detail::Nccl::Id id, int rank) {
  const std::scoped_lock lock(machine_mutex());
  std::size_t number = 0;
  std::memcpy(&number, id.data(), sizeof(number));
  groups().at(number).size = count;
  *communicator = &communicators().emplace_back(Communicator{&groups().at(number), rank});
  return 0;
}

int sum_in_place(const void* /*from*/, void* to, std::size_t count, int /*type*/, int /*operation*/,
                 void* communicator, void* stream) {
  const std::scoped_lock lock(machine_mutex());
  Communicator& own = *static_cast<Communicator*>(communicator);
  if (own.sums_begun == own.group->sums.size()) own.group->sums.emplace_back();
  Sum& sum = own.group->sums[own.sums_begun++];
  own.last = enqueue(*static_cast<Queue*>(stream),
                     [&own, &sum, count] { return carry_out(own, sum, count); });
  sum.parts[own.rank] = {own.last, static_cast<float*>(kernels_address(to))};
  ++counts().nccl_sums;
  return 0;
}

int ask_for_error(void* /*communicator*/, int* error) {
  const std::scoped_lock lock(machine_mutex());
  *error = faults().link_reports_it ? remote_error : 0;
  return 0;
}

int abort_sums(void* communicator) {
  const std::scoped_lock lock(machine_mutex());
  Communicator& own = *static_cast<Communicator*>(communicator);
  if (!is_done(own.last)) ++counts().nccl_sums_cut_off;
  own.aborted = true;
  ++own.group->aborted;
  return 0;
}

int raw_stream(std::int32_t device, void** stream) {
  static std::array<Queue, std::tuple_size_v<Clock>> handles{};
  const std::scoped_lock lock(machine_mutex());
  const Queue queue = current_queue(static_cast<c10::DeviceIndex>(device));
  handles.at(queue) = queue;
  *stream = &handles.at(queue);
  return 0;
}

}  // namespace

detail::Nccl nccl() {
  return {
      .make_id = new_group,
      .join = join_group,
      .all_reduce = sum_in_place,
      .late_error = ask_for_error,
      .abort = abort_sums,
      .explain = [](int /*error*/) { return "remote process exited or there was a network error"; },
      .current_stream = raw_stream};
}

}  // namespace stoker::simulator
