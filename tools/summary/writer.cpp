#include "stoker/pipeline/summary/writer.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

#include <fmt/format.h>
#include <pthread.h>

#include "stoker/runtime/error.h"
#include "stoker/tools/summary/event_file.h"
#include "stoker/tools/summary/messages.h"
#include "stoker/tools/summary/projector.h"

namespace stoker {
namespace {

[[noreturn]] void refuse_shape(std::string_view what, const Array& array, std::string_view wanted) {
  throw ConfigError(
      fmt::format("{} have the shape {}, and need {}", what, to_string(array.shape()), wanted));
}

void require_batch_of_images(const Array& images, image::Layout layout) {
  const Shape& shape = images.shape();
  const bool planar = layout == image::Layout::channels_first;
  const std::int64_t channels = shape.size() == 4 ? shape[planar ? 1 : 3] : 0;
  if ((channels == 1 || channels == 3) && images.size_bytes() > 0) return;
  refuse_shape("the images", images,
               planar ? "[images, 1 or 3, height, width]" : "[images, height, width, 1 or 3]");
}

}  // namespace

// Invariant: the lock is never held while a summary is made, written or freed. Only the thread
// touches the files, and it keeps this alive, so that a writer can leave it stuck on dead storage.
class SummaryWriter::Backlog {
 public:
  Backlog(std::filesystem::path folder, const SummaryOptions& options)
      : projector(folder), folder_(std::move(folder)), options_(options) {}

  void post(std::size_t bytes, std::function<void()> write) {
    constexpr std::size_t bookkeeping = 256;
    const std::scoped_lock lock(mutex_);
    if (status_.pending_bytes >= std::max<std::size_t>(options_.max_pending_bytes, 1)) {
      drop(fmt::format("{} takes summaries more slowly than they come", folder_.string()));
      return;
    }
    tasks_.push_back({bytes + bookkeeping, std::move(write)});
    status_.pending_bytes += tasks_.back().bytes;
    changed_.notify_all();
  }

  // `content` may find that there is nothing to write.
  void post_event(std::uint64_t step, detail::events::Field field, std::size_t bytes,
                  std::function<std::string()> content) {
    post(bytes, [=, this, content = std::move(content), time = detail::seconds_since_1970()] {
      if (const std::string made = content(); !made.empty())
        file(time).add(time, step, field, made);
    });
  }

  void post_summary(std::uint64_t step, std::size_t bytes, std::function<std::string()> content) {
    post_event(step, detail::events::Event::summary, bytes, std::move(content));
  }

  void serve() {
    pthread_setname_np(pthread_self(), "stoker-summary");
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [this] { return closed_ || !tasks_.empty(); });
      if (closed_) return;
      Task task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      const std::optional<std::string> failure = attempt(std::exchange(task.write, nullptr));
      lock.lock();
      if (failure) drop(*failure);
      status_.pending_bytes -= task.bytes;
      changed_.notify_all();
    }
  }

  bool flush(std::chrono::duration<double> timeout) {
    std::unique_lock lock(mutex_);
    constexpr std::chrono::duration<double> never = std::chrono::years(30);
    is_late_ = !changed_.wait_for(lock, std::min(timeout, never),
                                  [this] { return status_.pending_bytes == 0; });
    return !is_late_;
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

  SummaryStatus status() const {
    const std::scoped_lock lock(mutex_);
    SummaryStatus status = status_;
    if (is_late_ && status.pending_bytes > 0 && status.problem.empty())
      status.problem = folder_.string() + " takes no summaries for now";
    return status;
  }

  std::thread thread;
  detail::Projector projector;

 private:
  struct Task {
    std::size_t bytes = 0;
    std::function<void()> write;
  };

  static std::optional<std::string> attempt(const std::function<void()>& write) {
    try {
      write();
      return std::nullopt;
    } catch (const std::exception& error) {
      return error.what();
    }
  }

  void drop(const std::string& reason) {
    if (status_.dropped++ == 0) status_.problem = reason;
  }

  detail::EventFile& file(double time) {
    if (!file_) file_.emplace(folder_);
    if (options_.restart_at && !restarted_) {
      file_->add(time, *options_.restart_at, detail::events::Event::session_log,
                 detail::restart_message());
      restarted_ = true;
    }
    return *file_;
  }

  std::filesystem::path folder_;
  SummaryOptions options_;
  std::optional<detail::EventFile> file_;
  bool restarted_ = false;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Task> tasks_;
  SummaryStatus status_;
  bool is_late_ = false;
  bool closed_ = false;
};

SummaryWriter::SummaryWriter(std::filesystem::path folder, const SummaryOptions& options)
    : backlog_(std::make_shared<Backlog>(std::move(folder), options)) {
  backlog_->thread = std::thread([backlog = backlog_] { backlog->serve(); });
}

SummaryWriter::~SummaryWriter() {
  const bool is_idle = flush();
  backlog_->close();
  if (is_idle) {
    backlog_->thread.join();
  } else {
    backlog_->thread.detach();
  }
}

void SummaryWriter::add_scalar(std::string tag, std::uint64_t step, double value) {
  add_scalars(step, {{std::move(tag), value}});
}

void SummaryWriter::add_scalars(std::uint64_t step,
                                std::map<std::string, double, std::less<>> by_tag) {
  const std::size_t bytes = 128 * by_tag.size();
  backlog_->post_summary(step, bytes, [by_tag = std::move(by_tag)] {
    std::string summary;
    for (const auto& [tag, value] : by_tag) summary += detail::scalar_summary(tag, value);
    return summary;
  });
}

void SummaryWriter::add_histogram(std::string tag, std::uint64_t step, Array values) {
  const std::size_t bytes = values.size_bytes();
  backlog_->post_summary(step, bytes, [tag = std::move(tag), values = std::move(values)] {
    return detail::histogram_summary(tag, values);
  });
}

void SummaryWriter::add_images(std::string tag, std::uint64_t step, const Array& images,
                               image::Layout layout) {
  Shape shape = images.shape();
  if (shape.size() == 3) shape.insert(shape.begin(), 1);
  const Array batch(images.dtype(), shape, images.buffer());
  require_batch_of_images(batch, layout);
  backlog_->post_summary(step, batch.size_bytes(), [=, tag = std::move(tag)] {
    return detail::image_summary(tag, batch, layout);
  });
}

void SummaryWriter::add_audio(std::string tag, std::uint64_t step, Array samples,
                              std::uint32_t sample_rate) {
  const Shape& shape = samples.shape();
  if (shape.empty() || shape.size() > 2 || (shape.size() == 2 && (shape[1] < 1 || shape[1] > 64))) {
    refuse_shape("the samples", samples, "[frames] or [frames, 1 to 64 channels]");
  }
  if (sample_rate == 0) throw ConfigError("the sample rate must be at least 1");
  const std::size_t bytes = samples.size_bytes();
  backlog_->post_summary(step, bytes, [=, tag = std::move(tag), samples = std::move(samples)] {
    return detail::audio_summary(tag, samples, sample_rate);
  });
}

void SummaryWriter::add_text(std::string tag, std::uint64_t step, std::string text) {
  const std::size_t bytes = text.size();
  backlog_->post_summary(step, bytes, [tag = std::move(tag), text = std::move(text)] {
    return detail::text_summary(tag, text);
  });
}

void SummaryWriter::add_hyperparameters(std::map<std::string, std::string> by_name) {
  const std::size_t bytes = 128 * by_name.size();
  backlog_->post_summary(0, bytes, [by_name = std::move(by_name)] {
    return detail::hyperparameter_summary(by_name, detail::seconds_since_1970());
  });
}

void SummaryWriter::add_graph(std::vector<GraphNode> nodes) {
  const std::size_t bytes = 512 * nodes.size();
  backlog_->post_event(0, detail::events::Event::graph, bytes,
                       [nodes = std::move(nodes)] { return detail::graph_message(nodes); });
}

void SummaryWriter::add_embeddings(std::string tag, Embeddings embeddings) {
  const Array& vectors = embeddings.vectors;
  if (vectors.shape().size() != 2 || vectors.size_bytes() == 0) {
    refuse_shape("the vectors", vectors, "[points, dimensions]");
  }
  const std::int64_t points = vectors.shape()[0];
  std::size_t bytes = vectors.size_bytes();
  for (const auto& [column, texts] : embeddings.labels) {
    if (std::ssize(texts) == points) continue;
    throw ConfigError(
        fmt::format("'{}' has {} labels, for {} points", column, texts.size(), points));
  }
  if (const std::optional<Array>& pictures = embeddings.thumbnails) {
    require_batch_of_images(*pictures, image::Layout::channels_last);
    if (pictures->shape()[0] != points)
      refuse_shape("the thumbnails", *pictures, "one for each point");
    bytes += pictures->size_bytes();
  }
  backlog_->post(bytes, [&projector = backlog_->projector, tag = std::move(tag),
                         embeddings = std::move(embeddings)] { projector.write(tag, embeddings); });
}

bool SummaryWriter::flush(std::chrono::duration<double> timeout) {
  return backlog_->flush(timeout);
}

SummaryStatus SummaryWriter::status() const {
  return backlog_->status();
}

}  // namespace stoker
