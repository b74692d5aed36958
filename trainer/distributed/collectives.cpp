#include "stoker/trainer/distributed/collectives.h"

#include <algorithm>
#include <utility>

#include <nlohmann/json.hpp>

#include "stoker/runtime/error.h"
#include "stoker/trainer/checkpoint/checkpoint_json.h"
#include "stoker/trainer/distributed/transport.h"

namespace stoker::detail {
namespace {

using Json = nlohmann::ordered_json;
using Kind = Collective::Kind;

void broadcast_bytes(const Workers& workers, const Buffer& bytes) {
  constexpr std::size_t most = std::size_t{1} << 30U;
  for (std::size_t done = 0; done < bytes.size(); done += most) {
    await(workers.transport()->start({Kind::broadcast, bytes.data() + done,
                                      std::min(most, bytes.size() - done),
                                      std::make_shared<Buffer>(bytes)}));
  }
}

// What the chief says.
std::size_t broadcast_count(const Workers& workers, std::size_t count) {
  return static_cast<std::size_t>(
      sum(workers, {workers.is_chief() ? static_cast<double>(count) : 0})[0]);
}

}  // namespace

void await(const std::shared_future<void>& done, const std::stop_token& stop) {
  while (done.wait_for(stop_check_interval) != std::future_status::ready) {
    if (stop.stop_requested()) throw Cancelled("the wait for the other workers was cancelled");
  }
  done.get();
}

PendingSums::PendingSums(const Workers& workers, std::vector<double> own)
    : values_(std::make_shared<std::vector<double>>(std::move(own))) {
  if (Transport* transport = workers.transport()) {
    done_ = transport->start({Kind::sum_doubles, values_->data(), values_->size(), values_});
  }
}

const std::vector<double>& PendingSums::get(const std::stop_token& stop) const {
  if (const std::shared_future<void> done = done_; done.valid()) await(done, stop);
  return *values_;
}

std::vector<std::string> gather(const Workers& workers, const std::string& own) {
  if (workers.transport() == nullptr) return {own};
  std::vector<double> sizes(workers.count());
  sizes[workers.task()] = static_cast<double>(own.size());
  sizes = sum(workers, sizes);
  const auto longest = static_cast<std::size_t>(std::ranges::max(sizes));
  const auto all = std::make_shared<std::string>(longest * workers.count(), '\0');
  all->replace(longest * workers.task(), own.size(), own);
  await(workers.transport()->start({Kind::gather, all->data(), longest, all}));

  std::vector<std::string> texts;
  texts.reserve(sizes.size());
  for (const double size : sizes) {
    texts.push_back(all->substr(longest * texts.size(), static_cast<std::size_t>(size)));
  }
  return texts;
}

std::exception_ptr share_failure(const Workers& workers, const std::exception_ptr& own) {
  std::string text = own ? "worker " + std::to_string(workers.task()) + " has failed: " : "";
  try {
    if (own) std::rethrow_exception(own);
  } catch (const std::exception& error) {
    text += error.what();
  } catch (...) {
    text += "an exception of an unknown type";
  }
  const std::vector<std::string> texts = gather(workers, text);
  const auto first = std::ranges::find_if_not(texts, &std::string::empty);
  return own || first == texts.end() ? own : std::make_exception_ptr(Error(*first));
}

std::string broadcast(const Workers& workers, std::string text) {
  if (workers.transport() == nullptr) return text;
  text.resize(broadcast_count(workers, text.size()));
  const Buffer bytes = Buffer::copy_of(std::as_bytes(std::span(text)));
  broadcast_bytes(workers, bytes);
  return std::string(bytes.text());
}

Arrays broadcast(const Workers& workers, Arrays arrays) {
  if (workers.transport() == nullptr) return arrays;
  Json list = Json::array();
  for (const auto& [name, array] : arrays) {
    list.push_back({name, array.dtype(), array.shape(), array.size_bytes()});
  }
  list = Json::parse(broadcast(workers, list.dump()));
  if (!workers.is_chief()) {
    arrays.clear();
    for (const Json& entry : list) {
      arrays.emplace(
          entry[0].get<std::string>(),
          Array(entry[1].get<DType>(), entry[2].get<Shape>(), Buffer(entry[3].get<std::size_t>())));
    }
  }
  for (const auto& [name, array] : arrays) broadcast_bytes(workers, array.buffer());
  return arrays;
}

std::optional<Checkpoint> broadcast(const Workers& workers, std::optional<Checkpoint> checkpoint) {
  if (workers.transport() == nullptr) return checkpoint;
  if (broadcast_count(workers, checkpoint ? 1 : 0) == 0) return std::nullopt;
  // Weights that came alone have no task, and are given none.
  const bool described = checkpoint && !checkpoint->task.empty();
  const std::string text = broadcast(workers, described ? checkpoint_json(*checkpoint, {}) : "");
  if (!workers.is_chief())
    checkpoint = text.empty() ? Checkpoint() : parse_checkpoint_json(text).first;
  for (Arrays* arrays :
       {&checkpoint->weights, &checkpoint->averages, &checkpoint->optimizer_state}) {
    *arrays = broadcast(workers, std::move(*arrays));
  }
  return checkpoint;
}

}  // namespace stoker::detail
