#include "stoker/pipeline/io/remote/http.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <condition_variable>
#include <exception>
#include <thread>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/io/remote/http_headers.h"
#include "stoker/pipeline/io/remote/http_request.h"
#include "stoker/pipeline/io/remote/names.h"
#include "stoker/runtime/random.h"

namespace stoker::detail {
namespace {

constexpr std::size_t most_probes_at_once = 32;
// A server that cannot be reached when it is first named is more likely mistyped than down.
constexpr std::uint64_t retries_of_a_stranger = 3;

// Waits before the next request, or throws if there is to be none.
void back_off(const HttpFailure& failure, const std::string& place, std::uint64_t failures,
              std::uint64_t retries, const std::stop_token& stop) {
  using enum HttpFailure::Kind;
  if (failure.kind == missing || failure.kind == lasting) {
    throw Error(fmt::format("cannot read {}: {}", place, failure.what()));
  }
  if (failures > retries) {
    throw Error(fmt::format("cannot read {}: {}. Gave up after {} {} (--http_retries).", place,
                            failure.what(), failures, failures == 1 ? "try" : "tries"));
  }
  // Readers that failed together should not come back together.
  const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
  const auto spread = static_cast<double>(Random{static_cast<std::uint64_t>(now)}.below(100));
  const double usual = std::min(0.05 * std::exp2(static_cast<double>(failures)), 10.0);
  const double asked = std::min(static_cast<double>(failure.retry_after), 60.0);
  const std::chrono::duration<double> pause(std::max(usual * (0.75 + spread / 400), asked));

  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, pause, [] { return false; });
  if (stop.stop_requested()) throw Cancelled("the pipeline was cancelled");
}

class HttpRemote final : public RemoteFile {
 public:
  HttpRemote(Facts facts, std::string address, std::shared_ptr<HttpClient> shared)
      : RemoteFile(std::move(facts)), url(std::move(address)), client(std::move(shared)) {}

  std::unique_ptr<ReadStream> open(std::uint64_t begin, std::uint64_t end,
                                   const std::stop_token& stop) const override;

  std::string url;
  std::shared_ptr<HttpClient> client;
  // Where no header gives the size, the first pass to reach the end does.
  mutable std::atomic<std::uint64_t> size_found = to_the_end;
};

// Makes as many requests as it takes, each going on from the last byte.
class Download final : public ReadStream {
 public:
  Download(const HttpRemote& remote, std::uint64_t begin, std::uint64_t end, std::stop_token stop)
      : remote_(&remote),
        stop_(std::move(stop)),
        position_(begin),
        end_(std::min(end, remote.facts().size.value_or(end))) {}

  std::size_t read(std::span<std::byte> out) override {
    out = out.first(std::min<std::uint64_t>(out.size(), end_ - position_));
    for (std::uint64_t failures = 0; position_ < end_;) {
      try {
        if (!request_) send();
        if (const std::size_t count = next_bytes(out); count > 0) return count;
        end_request();
      } catch (const HttpFailure& failure) {
        request_.reset();
        back_off(failure, fmt::format("{} at byte {}", without_secrets(remote_->url), position_),
                 ++failures, remote_->client->options().retries, stop_);
      }
    }
    return 0;
  }

  std::size_t size_bytes() const override { return request_ ? request_->size_bytes() : 0; }

 private:
  void send() {
    std::string range;
    if (remote_->facts().has_ranges) range = fmt::format("{}-", position_);
    if (remote_->facts().has_ranges && end_ != RemoteFile::to_the_end)
      range += std::to_string(end_ - 1);
    answer_ = request_.emplace(*remote_->client, remote_->url, range, stop_).answer();
    asked_from_ = position_;

    const RemoteFile::Facts& listed = remote_->facts();
    if (listed.size && answer_.size() && listed.size != answer_.size()) {
      changed(fmt::format("it had {} bytes, and has {}", *listed.size, *answer_.size()));
    }
    if (!listed.version.empty() && !answer_.version().empty() &&
        listed.version != answer_.version()) {
      changed(fmt::format("its version was {}, and is {}", listed.version, answer_.version()));
    }
    if (listed.size && answer_.is_past_the_end()) changed("it has shrunk");
    const std::uint64_t first = answer_.is_range() ? answer_.first.value_or(position_) : 0;
    if (first > position_) {
      throw HttpFailure(HttpFailure::Kind::lasting, "the server sent another range than was asked");
    }
    repeated_ = position_ - first;
  }

  std::size_t next_bytes(std::span<std::byte> out) {
    while (repeated_ > 0) {
      const std::size_t count =
          request_->read(out.first(std::min<std::uint64_t>(out.size(), repeated_)));
      if (count == 0) return 0;
      repeated_ -= count;
    }
    const std::size_t count = request_->read(out);
    position_ += count;
    return count;
  }

  // The body has ended without a complaint, though before `end_`.
  void end_request() {
    request_.reset();
    const bool partial = answer_.is_range() && !answer_.is_past_the_end();
    if (partial && position_ > asked_from_) return;  // A server may limit the length of a range.
    if (partial || repeated_ > 0 || end_ != RemoteFile::to_the_end) throw ended_early();

    std::uint64_t size = remote_->size_found;
    if (size == RemoteFile::to_the_end) {
      // Where only closing marks the end, a drop looks the same. So two answers must agree.
      const bool marked = answer_.length || answer_.is_chunked || answer_.is_past_the_end();
      if (!marked && std::exchange(closed_at_, position_) != position_) return;
      remote_->size_found = size = position_;
    }
    if (position_ < size) throw ended_early();
    if (position_ > size) changed(fmt::format("it had {} bytes, and has {}", size, position_));
    end_ = position_;
  }

  static HttpFailure ended_early() {
    return {HttpFailure::Kind::passing, "the answer ended early"};
  }

  [[noreturn]] void changed(const std::string& how) const {
    throw Error(fmt::format("{} has changed on the server since it was listed: {}. Start again.",
                            without_secrets(remote_->url), how));
  }

  const HttpRemote* remote_;
  std::stop_token stop_;
  std::uint64_t position_;
  std::uint64_t end_;
  std::optional<HttpRequest> request_;
  HttpAnswer answer_;
  std::uint64_t asked_from_ = 0;
  std::uint64_t closed_at_ = RemoteFile::to_the_end;
  std::uint64_t repeated_ = 0;  // Bytes yet to come that lie before `position_`.
};

std::unique_ptr<ReadStream> HttpRemote::open(std::uint64_t begin, std::uint64_t end,
                                             const std::stop_token& stop) const {
  return std::make_unique<Download>(*this, begin, end, stop);
}

// A GET, since a signed URL allows no HEAD, and a server may promise ranges that it does not give.
std::shared_ptr<const RemoteFile> probe_once(const std::string& url,
                                             const std::shared_ptr<HttpClient>& client,
                                             const std::stop_token& stop) {
  HttpRequest request(*client, url, fmt::format("0-{}", RemoteFile::head_size - 1), stop);
  const HttpAnswer answer = request.answer();
  RemoteFile::Facts facts{answer.size(), answer.is_range(), answer.version()};
  if (answer.is_past_the_end()) facts.size = 0;
  // Some servers ignore a range that covers all.
  if (facts.size && *facts.size <= RemoteFile::head_size) facts.has_ranges = true;

  std::string head(std::min(facts.size.value_or(SIZE_MAX), RemoteFile::head_size), '\0');
  std::span<std::byte> rest = std::as_writable_bytes(std::span(head));
  for (std::size_t count = 1; count > 0 && !rest.empty(); rest = rest.subspan(count)) {
    count = request.read(rest);
  }
  const auto remote = std::make_shared<HttpRemote>(std::move(facts), url, client);
  if (rest.empty() && answer.first.value_or(0) == 0) remote->keep_head(std::move(head));
  return remote;
}

std::shared_ptr<const RemoteFile> probe_url(const std::string& typed,
                                            const std::shared_ptr<HttpClient>& client,
                                            const std::stop_token& stop) {
  const std::string url = with_spaces_escaped(typed);
  const std::string shown = without_secrets(url);
  for (std::uint64_t failures = 0;;) {
    try {
      return probe_once(url, client, stop);
    } catch (const HttpFailure& failure) {
      if (failure.kind == HttpFailure::Kind::missing) {
        throw ConfigError(
            fmt::format("no file matches '{}': {}{}", shown, failure.what(),
                        shown.find('*') == std::string::npos
                            ? ""
                            : ". A server cannot be searched: give a range, such as {000..127}"));
      }
      std::uint64_t retries = client->options().retries;
      if (failure.kind == HttpFailure::Kind::unreachable) {
        retries = std::min(retries, retries_of_a_stranger);
      }
      back_off(failure, shown, ++failures, retries, stop);
    }
  }
}

}  // namespace

std::vector<std::shared_ptr<const RemoteFile>> list_urls(std::span<const std::string> urls,
                                                         const RemoteOptions& options,
                                                         const std::stop_token& stop) {
  std::vector<std::string> headers = expand_headers(options.headers);
  if (urls.empty()) return {};
  const auto client = std::make_shared<HttpClient>(options, std::move(headers));
  std::vector<std::shared_ptr<const RemoteFile>> found(urls.size());
  std::vector<std::exception_ptr> failures(urls.size());
  // URLs are taken in order and each is finished, so the first to fail is always among them.
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < urls.size(); i = next++) {
      try {
        found[i] = probe_url(urls[i], client, stop);
      } catch (...) {
        failures[i] = std::current_exception();
        next = urls.size();
      }
    }
  };
  {
    std::vector<std::jthread> threads(std::min(urls.size(), most_probes_at_once) - 1);
    for (std::jthread& thread : threads) thread = std::jthread(work);
    work();
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
  return found;
}

}  // namespace stoker::detail
