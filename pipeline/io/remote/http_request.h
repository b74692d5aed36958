#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/open_options.h"
#include "stoker/runtime/error.h"

namespace stoker::detail {

class HttpConnection;

/// The settings and the idle connections that some URLs share. Any thread may use it.
class HttpClient {
 public:
  /// `headers` are whole lines, with their values. Throws Error if there is no libcurl.
  HttpClient(RemoteOptions options, std::vector<std::string> headers);
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  ~HttpClient();

  const RemoteOptions& options() const noexcept { return options_; }
  const std::vector<std::string>& headers() const noexcept { return headers_; }

  std::unique_ptr<HttpConnection> take();
  void give_back(std::unique_ptr<HttpConnection> connection) noexcept;

 private:
  void disown_after_fork() noexcept;

  RemoteOptions options_;
  std::vector<std::string> headers_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<HttpConnection>> idle_;
  int process_;
};

/// Why one request failed, without its URL.
class HttpFailure : public Error {
 public:
  enum class Kind : std::uint8_t { passing, unreachable, missing, lasting };

  HttpFailure(Kind why, const std::string& problem, std::uint64_t seconds = 0)
      : Error(problem), kind(why), retry_after(seconds) {}

  Kind kind;
  /// In seconds, if the server asked for a pause.
  std::uint64_t retry_after;
};

/// What the headers say, after any redirects.
struct HttpAnswer {
  /// Whether the server has taken up the range, even if only to say that it lies beyond the end.
  bool is_range() const noexcept { return status == 206 || is_past_the_end(); }
  bool is_past_the_end() const noexcept { return status == 416; }
  /// The size of the whole file.
  std::optional<std::uint64_t> size() const { return is_range() ? total : length; }
  const std::string& version() const noexcept { return etag.empty() ? modified : etag; }
  bool is_redirect() const noexcept { return status / 100 == 3 && !location.empty(); }
  /// The pause that `Retry-After` asks for, as a number or as a date, or else 0.
  std::uint64_t seconds_to_wait() const;

  void add_header(std::string_view line);

  std::uint64_t status = 0;
  std::optional<std::uint64_t> length;
  bool is_chunked = false;
  std::optional<std::uint64_t> first;
  std::optional<std::uint64_t> total;
  std::string retry_after;
  std::string date;
  std::string location;
  std::string etag;
  std::string modified;
};

/// One GET, which makes progress only inside its calls, so that a slow reader holds the server
/// back. They throw HttpFailure, or Cancelled. The client must outlive it.
///
/// libcurl would take the user's headers along to wherever a redirect leads. So while they are
/// sent, the request follows each redirect itself, and it drops them on leaving their origin.
class HttpRequest {
 public:
  /// `range` is as in "0-99" or "100-", or empty for all.
  HttpRequest(HttpClient& client, std::string url, const std::string& range, std::stop_token stop);
  HttpRequest(const HttpRequest&) = delete;
  HttpRequest& operator=(const HttpRequest&) = delete;
  ~HttpRequest();

  /// Waits for an answer that has the file, a range of it, or says that it ends before the range.
  const HttpAnswer& answer();
  /// Waits for some of the body. 0 is its end.
  std::size_t read(std::span<std::byte> out);

  std::size_t size_bytes() const noexcept { return body_.capacity(); }

 private:
  static std::size_t on_header(char* bytes, std::size_t size, std::size_t count, void* self);
  static std::size_t on_body(char* bytes, std::size_t size, std::size_t count, void* self);
  void send();
  void follow_redirect();
  void receive();
  const char* advice_if_refused() const;

  HttpClient* client_;
  std::string url_;
  bool sends_headers_;
  long redirects_left_ = 10;
  std::stop_token stop_;
  std::unique_ptr<HttpConnection> connection_;
  HttpAnswer answer_;
  std::string body_;  // Has arrived, and from `used_` on has not been read.
  std::size_t used_ = 0;
  std::chrono::steady_clock::time_point last_heard_;
  bool done_ = false;
  std::optional<HttpFailure> failure_;
};

}  // namespace stoker::detail
