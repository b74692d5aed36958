// Buckets, through Arrow's file systems. Each SDK finds its credentials by its own usual rules.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <utility>

#include <arrow/filesystem/filesystem.h>
#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>
#include <arrow/util/config.h>
#include <arrow/util/io_util.h>
#include <arrow/util/thread_pool.h>
#include <fmt/format.h>
#include <unistd.h>
#ifdef ARROW_S3
#include <arrow/filesystem/s3fs.h>
#endif

#include "stoker/pipeline/arrow/parts.h"

namespace stoker::detail {
namespace {

namespace afs = arrow::fs;

// A call that was left behind may still be running when the process ends.
std::atomic<int> calls_under_way = 0;

struct CallUnderWay {
  CallUnderWay() noexcept { ++calls_under_way; }
  CallUnderWay(const CallUnderWay&) = delete;
  CallUnderWay& operator=(const CallUnderWay&) = delete;
  ~CallUnderWay() { --calls_under_way; }
};

// Runs a listing's requests on the thread that asks for it, in place of Arrow's own.
class CallersThread final : public arrow::internal::Executor {
 public:
  int GetCapacity() override { return 1; }

 protected:
  arrow::Status SpawnReal(arrow::internal::TaskHints /*hints*/,
                          arrow::internal::FnOnce<void()> task, arrow::StopToken /*stop*/,
                          StopCallback&& /*on_stop*/) override {
    std::move(task)();
    return arrow::Status::OK();
  }
};

arrow::io::IOContext io_context() {
  static auto* const executor = new CallersThread();
  return arrow::io::IOContext(arrow::system_memory_pool(), executor);
}

std::string from_environment(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && *value != 0) return value;
  }
  return "";
}

// A server may quote what it was sent.
std::string without_credentials(std::string text) {
  for (const char* name : {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"}) {
    const std::string secret = from_environment({name});
    if (secret.size() < 4) continue;
    for (std::size_t at = 0; (at = text.find(secret, at)) != std::string::npos; at += 3)
      text.replace(at, secret.size(), "***");
  }
  return text;
}

bool mentions(const std::string& text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words,
                             [&](auto word) { return text.find(word) != std::string::npos; });
}

// Arrow gives a failure's kind only in its words.
[[noreturn]] void fail(const std::string& name, const arrow::Status& status) {
  const std::string text = without_credentials(status.message());
  const std::string message = fmt::format("cannot read {}: {}", name, text);
  if (mentions(text, {"ACCESS_DENIED", "ACCESS_KEY", "SIGNATURE", "HTTP status 403", "Token",
                      "PERMISSION_DENIED", "UNAUTHENTICATED"})) {
    throw Error(message + " Check the credentials, and what they may read.");
  }
  if (mentions(text, {"NETWORK_CONNECTION", "TIMEOUT", "SLOW_DOWN", "THROTTLING", "UNAVAILABLE",
                      "INTERNAL", "HTTP status 5", "HTTP status 429", "DEADLINE_EXCEEDED",
                      "RESOURCE_EXHAUSTED", "cut short"})) {
    throw PassingFailure(message);
  }
  throw Error(message);
}

class ArrowStore final : public ObjectStore {
 public:
  /// A key follows `root` in Arrow's paths, and `url` in messages.
  ArrowStore(std::shared_ptr<afs::FileSystem> files, std::string root, std::string url)
      : files_(std::move(files)), root_(std::move(root)), url_(std::move(url)) {}

  std::optional<Entry> stat(const std::string& key) override {
    const CallUnderWay call;
    const afs::FileInfo info = checked(key, files_->GetFileInfo(root_ + key));
    return info.type() == afs::FileType::NotFound ? std::nullopt : std::optional(entry_of(info));
  }

  std::vector<Entry> list(const std::string& folder, bool at_any_depth) override {
    const CallUnderWay call;
    afs::FileSelector selector;
    selector.base_dir = root_ + folder;
    selector.recursive = at_any_depth;
    selector.allow_not_found = true;
    std::vector<Entry> entries;
    for (const afs::FileInfo& info : checked(folder, files_->GetFileInfo(selector)))
      entries.push_back(entry_of(info));
    return entries;
  }

  void read(const Entry& file, std::uint64_t offset, std::span<std::byte> out) override {
    const CallUnderWay call;
    // With its size, opening it takes no request.
    afs::FileInfo info(root_ + file.key, afs::FileType::File);
    info.set_size(static_cast<std::int64_t>(file.size));
    const auto opened = checked(file.key, files_->OpenInputFile(info));
    const std::int64_t got = checked(
        file.key, opened->ReadAt(static_cast<std::int64_t>(offset), std::ssize(out), out.data()));
    if (got != std::ssize(out))
      fail(url_ + file.key, arrow::Status::IOError("the answer was cut short"));
  }

 private:
  template <class T>
  T checked(const std::string& key, arrow::Result<T> result) const {
    if (!result.ok()) fail(url_ + key, result.status());
    return std::move(result).ValueUnsafe();
  }

  Entry entry_of(const afs::FileInfo& info) const {
    return {info.path().substr(std::min(root_.size(), info.path().size())), info.IsDirectory(),
            static_cast<std::uint64_t>(std::max<std::int64_t>(info.size(), 0)),
            info.mtime().time_since_epoch().count()};
  }

  std::shared_ptr<afs::FileSystem> files_;
  std::string root_;
  std::string url_;
};

#ifdef ARROW_S3

// Stoker tries again by itself, in a way that can be cancelled.
class NoRetries final : public afs::S3RetryStrategy {
 public:
  bool ShouldRetry(const AWSErrorDetail& /*error*/, std::int64_t /*tries*/) override {
    return false;
  }
  std::int64_t CalculateDelayBeforeNextRetry(const AWSErrorDetail& /*error*/,
                                             std::int64_t /*tries*/) override {
    return 0;
  }
};

// To shut the SDK down waits for its calls, so one that has stalled leaves it as it is.
void finish_s3() {
  for (int waits = 0; calls_under_way > 0 && waits < 200; ++waits)
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  if (calls_under_way == 0) std::ignore = afs::EnsureS3Finalized();
}

arrow::Result<std::shared_ptr<afs::FileSystem>> open_s3(const std::string& bucket, double timeout) {
  static const bool is_ours = !afs::IsS3Initialized();  // The host may have started the SDK.
  static const arrow::Status started = [] {
    afs::S3GlobalOptions sdk = afs::S3GlobalOptions::Defaults();
    sdk.install_sigpipe_handler = true;
    return is_ours ? afs::InitializeS3(sdk) : arrow::Status::OK();
  }();
  ARROW_RETURN_NOT_OK(started);
  afs::S3Options options = afs::S3Options::Defaults();
  options.endpoint_override = from_environment({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
  options.region = from_environment({"AWS_REGION", "AWS_DEFAULT_REGION"});
  // Amazon's buckets answer only in their own region, whichever is the user's.
  if (options.endpoint_override.empty())
    options.region = afs::ResolveS3BucketRegion(bucket).ValueOr(options.region);
  options.connect_timeout = options.request_timeout = timeout;
  options.retry_strategy = std::make_shared<NoRetries>();
  options.tls_ca_file_path = from_environment({"AWS_CA_BUNDLE", "SSL_CERT_FILE"});
  // The libraries in a wheel look for the certificates where the wheel's builder had them.
  for (const char* path :
       {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"}) {
    if (options.tls_ca_file_path.empty() && access(path, R_OK) == 0)
      options.tls_ca_file_path = path;
  }
  auto files = afs::S3FileSystem::Make(options, io_context());
  // The first client makes statics that the shutdown needs. A handler that is added after them
  // runs before they are destroyed.
  static std::once_flag handler_added;
  if (is_ours) std::call_once(handler_added, [] { std::ignore = std::atexit(finish_s3); });
  return files;
}

#endif

}  // namespace

std::shared_ptr<ObjectStore> open_object_store(const std::string& scheme, const std::string& bucket,
                                               double timeout_seconds) {
  const CallUnderWay call;
  const std::string url = fmt::format("{}://{}/", scheme, bucket);
  const auto open = [&]() -> arrow::Result<std::shared_ptr<afs::FileSystem>> {
#ifdef ARROW_S3
    if (scheme == "s3") return open_s3(bucket, timeout_seconds);
#endif
    if (scheme != "gs") return afs::FileSystemFromUri(url, io_context());
    return afs::FileSystemFromUri(fmt::format("{}?retry_limit_seconds={}", url, timeout_seconds),
                                  io_context());
  };
  arrow::Result<std::shared_ptr<afs::FileSystem>> files = open();
  if (!files.ok()) fail(url, files.status());
  return std::make_shared<ArrowStore>(std::move(files).ValueUnsafe(),
                                      scheme == "hdfs" ? "/" : bucket + "/", url);
}

}  // namespace stoker::detail
