#include "stoker/pipeline/io/remote/http_request.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <new>
#include <tuple>
#include <utility>

#include <fmt/format.h>
#include <unistd.h>

#include "stoker/pipeline/io/remote/curl_library.h"
#include "stoker/pipeline/io/remote/http_headers.h"
#include "stoker/pipeline/io/remote/names.h"
#include "stoker/pipeline/io/text.h"

namespace stoker::detail {

/// A libcurl handle that runs one request at a time, and keeps its socket between them.
class HttpConnection {
 public:
  /// The headers must outlive it.
  explicit HttpConnection(std::span<std::string> headers) : header_list(headers.size()) {
    if (!multi || !easy) throw Error("libcurl cannot start a request. Raise `ulimit -n`.");
    for (std::size_t i = 0; i < headers.size(); ++i) {
      header_list[i] = {headers[i].data(), i + 1 < headers.size() ? &header_list[i + 1] : nullptr};
    }
    set(CURLOPT_ERRORBUFFER, problem.data());
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_USERAGENT, "stoker");
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);  // Or a proxy's answer would pass for the server's.
    set(CURLOPT_TCP_KEEPALIVE, 1L);
    set(CURLOPT_BUFFERSIZE, 64L << 10U);
    // With HTTP/2, libcurl would buffer megabytes for a file that waits for its turn.
    set<long>(CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
    // The library that is loaded may be older than the header, and have only the deprecated option.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    set<long>(CURLOPT_PROTOCOLS, CURLPROTO_HTTP | CURLPROTO_HTTPS);
#pragma GCC diagnostic pop
#if LIBCURL_VERSION_NUM >= 0x075700
    set(CURLOPT_QUICK_EXIT, 1L);  // Or giving up would wait for a name to be resolved.
#endif
    set_from_environment(CURLOPT_CAINFO, "SSL_CERT_FILE");
    set_from_environment(CURLOPT_CAINFO, "CURL_CA_BUNDLE");
    set_from_environment(CURLOPT_CAPATH, "SSL_CERT_DIR");
  }

  template <class Value>
  void set(CURLoption option, Value value) {
    curl->easy_setopt(easy.get(), option, value);
  }

  /// 0 if the library does not know.
  long number(CURLINFO what) const {
    long value = 0;
    curl->easy_getinfo(easy.get(), what, &value);
    return value;
  }

  const CurlLibrary* curl = &CurlLibrary::get();
  std::vector<curl_slist> header_list;
  std::array<char, CURL_ERROR_SIZE> problem{};
  std::unique_ptr<CURLM, decltype(curl->multi_cleanup)> multi{curl->multi_init(),
                                                              curl->multi_cleanup};
  std::unique_ptr<CURL, decltype(curl->easy_cleanup)> easy{curl->easy_init(), curl->easy_cleanup};

 private:
  void set_from_environment(CURLoption option, const char* name) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') {
      set(option, value);
    }
  }
};

namespace {

constexpr std::size_t most_idle_connections = 64;
constexpr std::uint64_t short_body = std::uint64_t{64} << 10U;

std::optional<std::uint64_t> number_after(std::string_view text, char mark) {
  const std::size_t at = text.find(mark);
  if (at == std::string_view::npos) return std::nullopt;
  text.remove_prefix(std::min(text.find_first_not_of(" \t", at + 1), text.size()));
  std::int64_t value = 0;
  const auto result =
      std::from_chars(std::to_address(text.begin()), std::to_address(text.end()), value);
  if (result.ec != std::errc() || value < 0) return std::nullopt;
  return value;
}

bool may_pass(std::uint64_t status) {
  return status == 408 || status == 429 || (status >= 500 && status != 501);
}

HttpFailure failure_of_proxy(std::uint64_t status) {
  using enum HttpFailure::Kind;
  const std::string problem =
      fmt::format("the proxy answered {}, and did not pass the request on", status);
  if (may_pass(status)) return {unreachable, problem};
  return {lasting, problem +
                       ". Check https_proxy or http_proxy and the password in it, or add the host "
                       "to no_proxy"};
}

HttpFailure failure_of_transfer(CURLcode code, const HttpConnection& connection) {
  using enum HttpFailure::Kind;
  if (const long status = connection.number(CURLINFO_HTTP_CONNECTCODE); status >= 300) {
    return failure_of_proxy(static_cast<std::uint64_t>(status));
  }
  const char* general = connection.curl->easy_strerror(code);
  const std::string problem =
      connection.problem[0] == '\0' ? general : without_secrets(connection.problem.data());
  switch (code) {
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
      return {unreachable, problem};
    case CURLE_URL_MALFORMAT:
      return {missing, general};
    case CURLE_UNSUPPORTED_PROTOCOL:
      return {lasting, problem + ". Only http and https are followed"};
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return {lasting, problem + ". Set CURL_CA_BUNDLE to a file of the certificates to trust"};
    case CURLE_TOO_MANY_REDIRECTS:
      return {lasting, problem};
    default:
      return {passing, problem};
  }
}

// Over plain http, a proxy's own answers look like those that it passes on.
bool may_be_from_proxy([[maybe_unused]] const HttpConnection& connection) {
#if LIBCURL_VERSION_NUM >= 0x080700
  const char* scheme = nullptr;
  connection.curl->easy_getinfo(connection.easy.get(), CURLINFO_SCHEME, &scheme);
  return connection.number(CURLINFO_USED_PROXY) != 0 && scheme != nullptr &&
         lower_case(scheme) == "http";
#else
  return false;
#endif
}

HttpFailure failure_of_status(const HttpAnswer& answer, std::string_view who,
                              std::string_view if_refused) {
  using enum HttpFailure::Kind;
  const std::uint64_t status = answer.status;
  if (status == 407) return failure_of_proxy(status);
  const std::string problem = fmt::format("{} answered {}", who, status);
  if (status == 404 || status == 410) return {missing, problem};
  if (status == 401 || status == 403) return {lasting, fmt::format("{}. {}", problem, if_refused)};
  return {may_pass(status) ? passing : lasting, problem, answer.seconds_to_wait()};
}

}  // namespace

HttpClient::HttpClient(RemoteOptions options, std::vector<std::string> headers)
    : options_(std::move(options)), headers_(std::move(headers)), process_(getpid()) {
  CurlLibrary::get();
  idle_.reserve(most_idle_connections);
}

HttpClient::~HttpClient() {
  disown_after_fork();
}

// The sockets are the parent's too, and even closing one would say goodbye in its name.
void HttpClient::disown_after_fork() noexcept {
  if (std::exchange(process_, getpid()) == getpid()) return;
  for (std::unique_ptr<HttpConnection>& connection : idle_) std::ignore = connection.release();
  idle_.clear();
}

std::unique_ptr<HttpConnection> HttpClient::take() {
  const std::scoped_lock lock(mutex_);
  disown_after_fork();
  if (idle_.empty()) return std::make_unique<HttpConnection>(headers_);
  std::unique_ptr<HttpConnection> connection = std::move(idle_.back());
  idle_.pop_back();
  return connection;
}

void HttpClient::give_back(std::unique_ptr<HttpConnection> connection) noexcept {
  const std::scoped_lock lock(mutex_);
  if (idle_.size() < most_idle_connections) idle_.push_back(std::move(connection));
}

void HttpAnswer::add_header(std::string_view line) {
  if (line.starts_with("HTTP/")) {
    *this = {.status = number_after(line, ' ').value_or(0)};
    return;
  }
  const std::size_t colon = line.find(':');
  if (colon == std::string_view::npos) return;
  const std::string name = lower_case(line.substr(0, colon));
  std::string_view value = line.substr(0, line.find_last_not_of(" \t\r\n") + 1);
  value.remove_prefix(std::min(value.find_first_not_of(" \t", colon + 1), value.size()));

  if (name == "content-length") length = number_after(line, ':');
  if (name == "transfer-encoding") is_chunked = true;
  if (name == "retry-after") retry_after = value;
  if (name == "date") date = value;
  if (name == "location") location = value;
  if (name == "etag") etag = value.substr(value.starts_with("W/") ? 2 : 0);
  if (name == "last-modified") modified = value;
  if (name == "content-range") {  // "bytes 0-99/1234", where either side may be a star.
    first = number_after(value, ' ');
    total = number_after(value, '/');
  }
}

// A date counts from the server's own time, since the two clocks may differ.
std::uint64_t HttpAnswer::seconds_to_wait() const {
  if (const auto seconds = number_in<std::uint64_t>(retry_after)) return *seconds;
  const CurlLibrary& curl = CurlLibrary::get();
  const std::time_t sent = curl.getdate(date.c_str(), nullptr);
  const std::time_t now = sent >= 0 ? sent : std::time(nullptr);
  return static_cast<std::uint64_t>(std::max(curl.getdate(retry_after.c_str(), nullptr), now) -
                                    now);
}

HttpRequest::HttpRequest(HttpClient& client, std::string url, const std::string& range,
                         std::stop_token stop)
    : client_(&client),
      url_(std::move(url)),
      sends_headers_(!client.headers().empty()),
      stop_(std::move(stop)),
      connection_(client.take()) {
  HttpConnection& link = *connection_;
  link.set(CURLOPT_RANGE, range.empty() ? nullptr : range.c_str());
  link.set(CURLOPT_HEADERFUNCTION, &on_header);
  link.set(CURLOPT_HEADERDATA, this);
  link.set(CURLOPT_WRITEFUNCTION, &on_body);
  link.set(CURLOPT_WRITEDATA, this);
  send();
}

void HttpRequest::send() {
  HttpConnection& link = *connection_;
  link.problem[0] = '\0';
  link.set(CURLOPT_URL, url_.c_str());
  link.set(CURLOPT_HTTPHEADER, sends_headers_ ? link.header_list.data() : nullptr);
  link.set(CURLOPT_FOLLOWLOCATION, sends_headers_ ? 0L : 1L);
  link.set(CURLOPT_MAXREDIRS, redirects_left_);
  if (link.curl->multi_add_handle(link.multi.get(), link.easy.get()) != CURLM_OK) {
    throw Error("libcurl cannot start a request");
  }
}

void HttpRequest::follow_redirect() {
  if (redirects_left_-- == 0) {
    throw HttpFailure(HttpFailure::Kind::lasting, "there are too many redirects");
  }
  Redirect next = resolve_redirect(url_, with_spaces_escaped(answer_.location));
  if (!is_url(next.url)) {
    throw HttpFailure(HttpFailure::Kind::lasting, "a redirect leads to no http or https URL");
  }
  connection_->curl->multi_remove_handle(connection_->multi.get(), connection_->easy.get());
  url_ = std::move(next.url);
  sends_headers_ = next.same_origin;
  answer_ = {};
  body_.clear();
  done_ = false;
  failure_.reset();
  send();
}

// libcurl closes the socket of a request that is unfinished.
HttpRequest::~HttpRequest() {
  connection_->curl->multi_remove_handle(connection_->multi.get(), connection_->easy.get());
  client_->give_back(std::move(connection_));
}

// No exception may pass through libcurl. Taking fewer bytes than it gave fails the request.
std::size_t HttpRequest::on_header(char* bytes, std::size_t /*size*/, std::size_t count,
                                   void* self) try {
  auto& request = *static_cast<HttpRequest*>(self);
  request.answer_.add_header({bytes, count});
  request.last_heard_ = std::chrono::steady_clock::now();
  return count;
} catch (const std::bad_alloc&) {
  return 0;
}

std::size_t HttpRequest::on_body(char* bytes, std::size_t /*size*/, std::size_t count,
                                 void* self) try {
  auto& request = *static_cast<HttpRequest*>(self);
  request.body_.append(bytes, count);
  request.last_heard_ = std::chrono::steady_clock::now();
  return count;
} catch (const std::bad_alloc&) {
  return 0;
}

// Until the body has grown or the request is done. Time between calls is no silence of the server.
void HttpRequest::receive() {
  const CurlLibrary& curl = *connection_->curl;
  CURLM* multi = connection_->multi.get();
  const std::stop_callback on_stop(stop_, [&] { curl.multi_wakeup(multi); });
  const std::size_t before = body_.size();
  last_heard_ = std::chrono::steady_clock::now();
  while (!done_) {
    if (stop_.stop_requested()) throw Cancelled("the pipeline was cancelled");
    int count = 0;
    curl.multi_perform(multi, &count);
    if (const CURLMsg* message = curl.multi_info_read(multi, &count)) {
      done_ = true;
      const CURLcode code = message->data.result;
      if (code != CURLE_OK) failure_ = failure_of_transfer(code, *connection_);
    }
    if (done_ || body_.size() > before) return;
    const auto timeout = client_->options().timeout;
    const std::chrono::duration<double> silence = std::chrono::steady_clock::now() - last_heard_;
    const double left = timeout.count() - silence.count();
    if (left > 0) {
      curl.multi_poll(multi, nullptr, 0, static_cast<int>(std::min(left, 1.0) * 1000) + 1, nullptr);
    } else {
      done_ = true;
      failure_.emplace(HttpFailure::Kind::passing,
                       fmt::format("nothing came for {:g} s (--http_timeout)", timeout.count()));
    }
  }
}

const char* HttpRequest::advice_if_refused() const {
  if (sends_headers_) return "Check the token in --http_header";
  if (!client_->headers().empty()) {
    return "A redirect led there from another server, so it was not sent --http_header. If it "
           "needs that, name its own URL";
  }
  return "Check the password, or that a signed URL has not expired. A token goes in --http_header";
}

const HttpAnswer& HttpRequest::answer() {
  for (receive(); sends_headers_ && answer_.is_redirect(); receive()) follow_redirect();
  if (failure_ && body_.empty() && answer_.status < 400) throw HttpFailure(*failure_);
  if (answer_.status != 200 && !answer_.is_range()) {
    throw failure_of_status(
        answer_,
        may_be_from_proxy(*connection_) ? "the proxy, or the server behind it," : "the server",
        advice_if_refused());
  }
  if (answer_.status == 206 && !answer_.first) {
    throw HttpFailure(HttpFailure::Kind::lasting, "the server sent a range, and did not say which");
  }
  // Taking all of a short range keeps the connection, however little of it is read.
  while (!done_ && answer_.is_range() && answer_.length.value_or(UINT64_MAX) <= short_body &&
         body_.size() <= short_body) {
    receive();
  }
  return answer_;
}

std::size_t HttpRequest::read(std::span<std::byte> out) {
  if (answer_.is_past_the_end()) return 0;  // Its body is a page for people.
  if (used_ == body_.size()) {
    body_.clear();
    used_ = 0;
    receive();
    if (body_.empty() && failure_) throw HttpFailure(*failure_);
  }
  const std::size_t count = std::min(out.size(), body_.size() - used_);
  std::memcpy(out.data(), body_.data() + used_, count);
  used_ += count;
  return count;
}

}  // namespace stoker::detail
