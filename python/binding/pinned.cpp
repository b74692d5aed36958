#include "stoker/python/binding/pinned.h"

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <utility>

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>

#include "stoker/python/binding/chain.h"

namespace stoker::python {
namespace {

constexpr std::size_t alignment = 64;

// Memory for batches that a Python thread makes, since only the framework can pin it. A pool reuses
// its buffers, so there are few requests in a run.
//
// Invariant: a pipeline's thread never depends on the interpreter. If no answer comes in time, it
// takes ordinary memory.
class PythonMemory final : public Allocator {
 public:
  void* allocate(std::size_t size) override {
    constexpr auto patience = std::chrono::seconds(2);
    const auto request = std::make_shared<Request>(Request{.size = size});
    std::unique_lock lock(mutex_);
    requests_.push_back(request);
    changed_.notify_all();
    changed_.wait_for(lock, patience, [&] { return request->is_answered; });
    if (!request->owner) return operator new(size, std::align_val_t{alignment});
    owners_.emplace(request->memory, std::move(*request->owner));
    return request->memory;
  }

  void deallocate(void* memory, std::size_t /*size*/) noexcept override {
    const std::scoped_lock lock(mutex_);
    if (owners_.erase(memory) == 0) operator delete(memory, std::align_val_t{alignment});
  }

  // Waits for a request, and returns the bytes to supply for it. Nothing once it is closed.
  std::optional<std::size_t> wanted() {
    release_dropped();
    const Unlocked unlocked;
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return closed_ || !requests_.empty(); });
    return closed_ ? std::nullopt : std::optional(requests_.front()->size);
  }

  // Answers that request with an array of bytes, or with None.
  void supply(nb::handle array) {
    nb::ndarray<std::uint8_t, nb::ndim<1>, nb::c_contig> bytes;
    const bool is_given = !array.is_none() && nb::try_cast(array, bytes, false);
    const std::scoped_lock lock(mutex_);
    if (requests_.empty()) return;
    Request& request = *requests_.front();
    if (is_given && bytes.size() >= request.size &&
        reinterpret_cast<std::uintptr_t>(bytes.data()) % alignment == 0) {
      request.memory = bytes.data();
      request.owner.emplace(nb::borrow(array));
    }
    request.is_answered = true;
    requests_.pop_front();
    changed_.notify_all();
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

 private:
  struct Request {
    std::size_t size = 0;
    bool is_answered = false;
    void* memory = nullptr;
    std::optional<Object> owner;
  };

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::shared_ptr<Request>> requests_;
  std::map<void*, Object> owners_;
  bool closed_ = false;
};

// It closes when the pipeline and the last of its buffers are gone.
std::shared_ptr<PythonMemory> use_python_memory(Chain& chain) {
  auto memory = std::make_shared<PythonMemory>();
  chain.run.allocator = {memory.get(), [memory](Allocator* /*same*/) { memory->close(); }};
  return memory;
}

}  // namespace

void bind_pinned(nb::module_& module) {
  nb::class_<PythonMemory>(module, "PythonMemory")
      .def("wanted", &PythonMemory::wanted)
      .def("supply", &PythonMemory::supply, nb::arg().none());
  module.def("use_python_memory", use_python_memory);
}

}  // namespace stoker::python
