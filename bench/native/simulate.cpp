// The real scheduler on the stages of the workload photos, with more threads than there are cores.
// Each job sleeps for as long as its records would take.
//
//   stoker_simulate SECONDS THREADS READ FETCH DECODE    (the last three in seconds a record)

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <sys/prctl.h>

#include "stoker/runtime/sources.h"

namespace stoker::bench {
namespace {

using Seconds = std::chrono::duration<double>;
constexpr std::size_t batch_size = 64;

void sleep_for(std::size_t records, Seconds each) {
  std::this_thread::sleep_for(each * static_cast<double>(records));
}

/// It stands for that many bytes, and takes none.
struct Bytes {
  std::size_t size_bytes() const noexcept { return count; }
  std::size_t count = 0;
};
constexpr Bytes unfetched{48};
constexpr Bytes photo{110'000};
constexpr Bytes decoded{std::size_t{3} * 224 * 224 * sizeof(float)};

/// ImageNet's 1,024 shards. As Stoker's reader does, a call steps over 64 records.
class Shards final : public FileSource<Bytes> {
 public:
  explicit Shards(Seconds each) : each_(each) {}
  std::string fingerprint() const override { return "shards"; }
  std::size_t files() const override { return 1024; }
  std::unique_ptr<Reader<Bytes>> open(std::size_t /*file*/,
                                      std::uint64_t /*epoch*/) const override {
    return std::make_unique<Shard>(each_);
  }

 private:
  class Shard final : public Reader<Bytes> {
   public:
    explicit Shard(Seconds each) : each_(each) {}
    bool read(RecordSink<Bytes>& out) override {
      sleep_for(64, each_);
      for (int i = 0; i < 64; ++i) out.add(unfetched);
      return out.record() < 1251;
    }

   private:
    Seconds each_;
  };

  Seconds each_;
};

struct Fetch {
  detail::Prepared prepare(const detail::Slices<Bytes>& inputs, std::uint64_t /*key*/,
                           std::size_t /*most_bytes*/, const std::stop_token& /*stop*/) const {
    sleep_for(inputs.size, each);
    return {};
  }
  void operator()(Bytes /*record*/, detail::Chunk<Bytes>& out, Context& context) const {
    out.add(context.identity(), Bytes(photo));
  }
  Seconds each;
};

struct Decode : detail::VectorAssembler<Bytes> {
  using Output = Bytes;

  class Writer {
   public:
    explicit Writer(Seconds each) : each_(each) {}
    Writer(const Writer&) = delete;
    Writer& operator=(const Writer&) = delete;
    ~Writer() { sleep_for(rows_, each_); }
    static void expect(const Bytes& /*record*/) {}
    void write(BatchBuilder& builder, std::size_t row, Bytes record, const Identity& identity) {
      builder[row].emplace(identity, Bytes(record));
      ++rows_;
    }

   private:
    Seconds each_;
    std::size_t rows_ = 0;
  };

  static std::size_t expected_bytes(std::size_t rows) { return rows * decoded.count; }
  Writer writer(const std::stop_token& /*stop*/) const { return Writer(each); }
  static Bytes finish(const BatchBuilder& /*builder*/, std::size_t rows) {
    return {expected_bytes(rows)};
  }

  Seconds each;
};

/// oneTBB's idle threads spin, which is harmless on cores of their own, but here would keep the few
/// real ones from those that wake. These sleep.
class SleepingThreads {
 public:
  explicit SleepingThreads(std::size_t count) {
    while (threads_.size() < count)
      threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
  }

  Executor executor() {
    return {threads_.size(), [this](std::function<void()> task) {
              {
                const std::scoped_lock lock(mutex_);
                tasks_.push_back(std::move(task));
              }
              posted_.notify_one();
            }};
  }

 private:
  void serve(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (posted_.wait(lock, stop, [this] { return !tasks_.empty(); })) {
      const std::function<void()> task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task();
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::deque<std::function<void()>> tasks_;
  std::vector<std::jthread> threads_;
};

struct Work {
  Seconds read{};
  Seconds fetch{};
  Seconds decode{};
};

Stream<Bytes> start(const Work& work, SleepingThreads& threads, std::size_t window) {
  auto records = from_files(std::make_shared<Shards>(work.read),
                            {.num_epochs = endless, .execution = Execution::compute})
                     .shuffle({.min_after_dequeue = window});
  return detail::flow_of(
             detail::chain_of(std::move(records))
                 .then<detail::MapStage<Bytes, Bytes, Fetch>>(
                     detail::Blueprint::Role::one_to_one, Fetch{work.fetch},
                     MapOptions{.name = "fetch"}, detail::Outputs::exactly_one, 0)
                 .batch(Decode{.each = work.decode}, batch_size, {}, {.name = "decode"}))
      .start({.executor = threads.executor(), .memory_budget = std::size_t{64} << 30U});
}

Statistics after(Stream<Bytes>& stream, Seconds duration) {
  for (const auto end = std::chrono::steady_clock::now() + duration;
       std::chrono::steady_clock::now() < end;)
    stream.next();
  return stream.statistics();
}

// With the queues full, all the time that the lock is held is the save's.
double seconds_locked_by_save(SleepingThreads& threads) {
  Stream<Bytes> stream = start({}, threads, 1'000'000);
  for (int batch = 0; batch < 4000; ++batch) stream.next();
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  const double before = stream.statistics().scheduler_seconds;
  stream.save();
  return stream.statistics().scheduler_seconds - before;
}

void simulate(Seconds duration, std::size_t threads, const Work& work) {
  prctl(PR_SET_TIMERSLACK, 1);  // Later threads inherit it.
  SleepingThreads pool(threads);
  Statistics run;
  {
    Stream<Bytes> stream = start(work, pool, 640);
    const Statistics warm = after(stream, Seconds(1));
    run = statistics_between(warm, after(stream, duration));
  }
  const double rate = static_cast<double>(run.delivered * batch_size) / run.seconds;
  const double ideal =
      static_cast<double>(threads) / (work.read + work.fetch + work.decode).count();
  fmt::print(
      R"({{"samples_per_second": {}, "ideal_samples_per_second": {}, "locked_fraction": {}, )"
      R"("save_locked_seconds": {}}})"
      "\n",
      rate, ideal, run.scheduler_seconds / run.seconds, seconds_locked_by_save(pool));
}

}  // namespace
}  // namespace stoker::bench

int main(int argc, char** argv) try {
  using stoker::bench::Seconds;
  const std::vector<std::string> words(argv + 1, argv + argc);
  const auto seconds = [&](std::size_t place) { return Seconds(std::stod(words.at(place))); };
  stoker::bench::simulate(seconds(0), std::stoul(words.at(1)),
                          {seconds(2), seconds(3), seconds(4)});
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
