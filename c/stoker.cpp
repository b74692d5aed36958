#include "stoker/c/stoker.h"

#include <chrono>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <mutex>
#include <new>
#include <string>
#include <utility>
#include <vector>

#include "stoker/c/tensor.h"
#include "stoker/pipeline/dataset/skip_log.h"
#include "stoker/pipeline/input.h"
#include "stoker/tools/bench/statistics_json.h"

namespace stoker::c {
namespace {

class Run {
 public:
  Run(Input input, std::string state) : stream_(start(std::move(input), std::move(state))) {}

  Stream<Batch>& stream() noexcept { return stream_; }
  std::string statistics() const {
    return detail::statistics_json(stream_.statistics(), skips_.messages());
  }

 private:
  Stream<Batch> start(Input input, std::string state) {
    input.run.state = std::move(state);
    input.run.on_skip = [this](const DataError& error) { skips_.add(error); };
    return std::move(input.batches).start(input.run);
  }

  detail::SkipLog skips_;
  Stream<Batch> stream_;
};

class Pipeline {
 public:
  explicit Pipeline(InputOptions options)
      : options_(std::move(options)), data_(find_data(options_)), run_(start("")) {}

  std::shared_ptr<Run> run() const {
    const std::scoped_lock lock(mutex_);
    return run_;
  }

  void restore(std::string state) {
    if (state.empty()) throw ConfigError("the state is empty");
    std::shared_ptr<Run> other = start(std::move(state));
    {
      const std::scoped_lock lock(mutex_);
      std::swap(run_, other);
    }
    other->stream().cancel();
  }

 private:
  std::shared_ptr<Run> start(std::string state) const {
    return std::make_shared<Run>(make_input(options_, data_), std::move(state));
  }

  InputOptions options_;
  std::shared_ptr<const Catalog> data_;
  mutable std::mutex mutex_;
  std::shared_ptr<Run> run_;
};

std::string& last_error() {
  thread_local std::string message;
  return message;
}

int failed(int status, const char* message) noexcept {
  try {
    last_error() = message;
  } catch (const std::bad_alloc&) {
    last_error() = "out of memory";  // Short enough to need none.
  }
  return status;
}

template <class Action>
int guarded(Action action) noexcept {
  try {
    return action();
  } catch (const StateMismatch& error) {
    return failed(STOKER_STATE_MISMATCH, error.what());
  } catch (const ConfigError& error) {
    return failed(STOKER_CONFIG_ERROR, error.what());
  } catch (const DataError& error) {
    return failed(STOKER_DATA_ERROR, error.what());
  } catch (const Cancelled& error) {
    return failed(STOKER_CANCELLED, error.what());
  } catch (const std::bad_alloc&) {
    return failed(STOKER_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return failed(STOKER_ERROR, error.what());
  } catch (...) {
    return failed(STOKER_ERROR, "an exception of an unknown type");
  }
}

template <class T>
T* given(T* pointer, const char* name) {
  if (pointer == nullptr) throw ConfigError(std::string("the argument '") + name + "' is null");
  return pointer;
}

// A result is null until the call has succeeded.
template <class T>
T*& cleared(T** result, const char* name) {
  return *given(result, name) = nullptr;
}

char* copy_of(const std::string& text) {
  char* copy = strdup(text.c_str());
  if (copy == nullptr) throw std::bad_alloc();
  return copy;
}

Next<Batch> wait_for(Stream<Batch>& stream, double seconds) {
  if (std::isnan(seconds)) throw ConfigError("the time-out is not a number");
  constexpr double a_lifetime = 3e9;
  if (seconds >= 0 && seconds < a_lifetime) {
    return stream.next_for(std::chrono::nanoseconds(std::llround(seconds * 1e9)));
  }
  Next<Batch> next{.value = stream.next()};
  next.ended = !next.value;
  return next;
}

}  // namespace
}  // namespace stoker::c

using stoker::c::cleared;
using stoker::c::given;
using stoker::c::guarded;

struct stoker_pipeline : stoker::c::Pipeline {
  using Pipeline::Pipeline;
};

struct stoker_batch {
  stoker::Batch batch;
};

const char* stoker_version() {
  return STOKER_VERSION;
}

const char* stoker_last_error() {
  return stoker::c::last_error().c_str();
}

int stoker_pipeline_create(const char* const* flags, size_t count, stoker_pipeline** pipeline) {
  return guarded([&] {
    stoker_pipeline*& result = cleared(pipeline, "pipeline");
    std::vector<std::string> arguments(count);
    for (std::size_t i = 0; i < count; ++i)
      arguments[i] = given(given(flags, "flags")[i], "flags[i]");
    result = std::make_unique<stoker_pipeline>(stoker::parse_input_options(arguments)).release();
    return STOKER_OK;
  });
}

int stoker_pipeline_next(stoker_pipeline* pipeline, double timeout_seconds, stoker_batch** batch) {
  return guarded([&] {
    stoker_batch*& result = cleared(batch, "batch");
    auto holder = std::make_unique<stoker_batch>();  // Failing afterwards would lose the batch.
    auto next = stoker::c::wait_for(given(pipeline, "pipeline")->run()->stream(), timeout_seconds);
    if (!next.value) return next.ended ? STOKER_END : STOKER_NOT_YET;
    holder->batch = std::move(*next.value);
    result = holder.release();
    return STOKER_OK;
  });
}

int stoker_pipeline_save(stoker_pipeline* pipeline, char** state) {
  return guarded([&] {
    char*& result = cleared(state, "state");
    result = stoker::c::copy_of(given(pipeline, "pipeline")->run()->stream().save());
    return STOKER_OK;
  });
}

int stoker_pipeline_restore(stoker_pipeline* pipeline, const char* state) {
  return guarded([&] {
    given(pipeline, "pipeline")->restore(given(state, "state"));
    return STOKER_OK;
  });
}

int stoker_pipeline_statistics(stoker_pipeline* pipeline, char** json) {
  return guarded([&] {
    char*& result = cleared(json, "json");
    result = stoker::c::copy_of(given(pipeline, "pipeline")->run()->statistics());
    return STOKER_OK;
  });
}

void stoker_pipeline_cancel(stoker_pipeline* pipeline) {
  guarded([&] {
    if (pipeline != nullptr) pipeline->run()->stream().cancel();
    return STOKER_OK;
  });
}

void stoker_pipeline_destroy(stoker_pipeline* pipeline) {
  delete pipeline;
}

size_t stoker_batch_rows(const stoker_batch* batch) {
  return batch != nullptr ? batch->batch.size() : 0;
}

const char* stoker_batch_field(const stoker_batch* batch, size_t index) {
  const bool exists = batch != nullptr && index < batch->batch.fields().size();
  return exists ? batch->batch.fields()[index].name.c_str() : nullptr;
}

int stoker_batch_tensor(const stoker_batch* batch, const char* field, DLManagedTensor** tensor) {
  return guarded([&] {
    DLManagedTensor*& result = cleared(tensor, "tensor");
    result = stoker::c::managed_tensor<DLManagedTensor>(
        given(batch, "batch")->batch[given(field, "field")]);
    return STOKER_OK;
  });
}

int stoker_batch_tensor_versioned(const stoker_batch* batch, const char* field,
                                  DLManagedTensorVersioned** tensor) {
  return guarded([&] {
    DLManagedTensorVersioned*& result = cleared(tensor, "tensor");
    result = stoker::c::managed_tensor<DLManagedTensorVersioned>(
        given(batch, "batch")->batch[given(field, "field")]);
    return STOKER_OK;
  });
}

void stoker_batch_release(stoker_batch* batch) {
  delete batch;
}

void stoker_text_free(char* text) {
  std::free(text);
}
