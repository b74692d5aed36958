// How libtorch reaches the simulator: its devices, streams, events and generators.

#include <ATen/Context.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/ops/empty.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include "tests/accelerator/simulator/kernels.h"
#include "tests/accelerator/simulator/memory.h"

namespace stoker::simulator {
namespace {

thread_local c10::DeviceIndex threads_device = 0;
thread_local std::array<c10::StreamId, device_count> threads_streams{};

c10::DeviceIndex index_of(c10::Device device) {
  TORCH_CHECK(device.index() < device_count, "invalid device ordinal");
  return device.has_index() ? device.index() : threads_device;
}

c10::Stream stream_on(c10::Device device, c10::StreamId id) {
  return c10::Stream(c10::Stream::UNSAFE, {c10::kPrivateUse1, index_of(device)}, id);
}

const Event& event_at(void* handle) {
  return *static_cast<Event*>(handle);
}

class Guard final : public c10::impl::DeviceGuardImplInterface {
 public:
  c10::DeviceType type() const override { return c10::kPrivateUse1; }
  c10::DeviceIndex deviceCount() const noexcept override { return device_count; }

  c10::Device getDevice() const override { return {type(), threads_device}; }
  void setDevice(c10::Device device) const override { threads_device = index_of(device); }
  void uncheckedSetDevice(c10::Device device) const noexcept override {
    threads_device = device.index();
  }
  c10::Device exchangeDevice(c10::Device device) const override {
    return {type(), std::exchange(threads_device, index_of(device))};
  }

  c10::Stream getDefaultStream(c10::Device device) const override { return stream_on(device, 0); }
  c10::Stream getStream(c10::Device device) const override {
    return stream_on(device, threads_streams.at(index_of(device)));
  }
  c10::Stream exchangeStream(c10::Stream stream) const override {
    return stream_on(stream.device(),
                     std::exchange(threads_streams.at(stream.device_index()), stream.id()));
  }
  c10::Stream getStreamFromGlobalPool(c10::Device device, bool urgent) const override {
    const std::scoped_lock lock(machine_mutex());
    const int pool = urgent ? 1 : 0;
    return stream_on(device,
                     1 + pool * pool_size + taken_.at(index_of(device)).at(pool)++ % pool_size);
  }
  void synchronizeStream(const c10::Stream& stream) const override {
    const std::scoped_lock lock(machine_mutex());
    synchronize(simulator::record(queue_of(stream)));
  }
  void recordDataPtrOnStream(const c10::DataPtr& memory, const c10::Stream& stream) const override {
    record_use(memory, queue_of(stream));
  }

  void record(void** event, const c10::Stream& stream, c10::DeviceIndex device,
              c10::EventFlag /*flag*/) const override {
    TORCH_CHECK(device == -1 || device == stream.device_index(), "an event keeps to one device");
    const std::scoped_lock lock(machine_mutex());
    destroyEvent(*event, device);
    *event = new Event(simulator::record(queue_of(stream)));
  }
  void destroyEvent(void* event, c10::DeviceIndex /*device*/) const noexcept override {
    delete static_cast<Event*>(event);
  }
  void block(void* event, const c10::Stream& stream) const override {
    const std::scoped_lock lock(machine_mutex());
    if (!faults().ignores_stream_waits) simulator::block(queue_of(stream), event_at(event));
  }
  bool queryEvent(void* event) const override {
    const std::scoped_lock lock(machine_mutex());
    return query(event_at(event));
  }
  void synchronizeEvent(void* event) const override {
    const std::scoped_lock lock(machine_mutex());
    synchronize(event_at(event));
  }
  double elapsedTime(void* first, void* second, c10::DeviceIndex /*device*/) const override {
    return std::chrono::duration<double, std::milli>(*event_at(second).time - *event_at(first).time)
        .count();
  }

 private:
  mutable std::array<std::array<int, 2>, device_count> taken_{};
};

class CountingGenerator final : public c10::GeneratorImpl {
 public:
  explicit CountingGenerator(c10::Device device, std::array<std::uint64_t, 2> state = {})
      : GeneratorImpl(device, c10::DispatchKeySet(c10::DispatchKey::PrivateUse1)), state_(state) {}

  void set_current_seed(std::uint64_t seed) override { state_ = {seed, 0}; }
  std::uint64_t current_seed() const override { return state_[0]; }
  std::uint64_t seed() override { return state_[0]; }
  void set_offset(std::uint64_t offset) override { state_[1] = offset; }
  std::uint64_t get_offset() const override { return state_[1]; }

  void set_state(const c10::TensorImpl& state) override {
    std::memcpy(state_.data(), state.data(), sizeof(state_));
  }
  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    const at::Tensor state = at::empty({sizeof(state_)}, at::kByte);
    std::memcpy(state.data_ptr(), state_.data(), sizeof(state_));
    return state.getIntrusivePtr();
  }

 protected:
  GeneratorImpl* clone_impl() const override { return new CountingGenerator(device(), state_); }

 private:
  std::array<std::uint64_t, 2> state_;
};

class Hooks final : public at::PrivateUse1HooksInterface {
 public:
  Hooks() {
    for (c10::DeviceIndex device = 0; device < device_count; ++device) {
      generators_.push_back(make_generator(device));
    }
  }

  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex /*device*/) const override { return true; }
  c10::DeviceIndex deviceCount() const override { return device_count; }
  bool isPinnedPtr(const void* memory) const override { return is_pinned(memory); }
  c10::Allocator* getPinnedMemoryAllocator() const override { return &pinned_allocator(); }
  at::Generator getNewGenerator(c10::DeviceIndex device) const override {
    return make_generator(device);
  }
  const at::Generator& getDefaultGenerator(c10::DeviceIndex device) const override {
    return generators_.at(index_of({c10::kPrivateUse1, device}));
  }

 private:
  std::vector<at::Generator> generators_;
};

// Once a backend is registered, libtorch takes it for the process's accelerator in CUDA's place.
[[gnu::constructor]] void install() {
  if (at::hasCUDA()) return;
  c10::register_privateuse1_backend("simulated");
  c10::impl::registerDeviceGuard(c10::kPrivateUse1, new Guard);
  at::RegisterPrivateUse1HooksInterface(new Hooks);
  c10::SetAllocator(c10::kPrivateUse1, &device_allocator());
  register_operators();
  register_autocast();
}

}  // namespace

at::Generator make_generator(c10::DeviceIndex device) {
  return at::make_generator<CountingGenerator>(c10::Device(c10::kPrivateUse1, device));
}

bool is_installed() {
  return c10::is_privateuse1_backend_registered();
}

}  // namespace stoker::simulator
