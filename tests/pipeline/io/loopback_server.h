#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdlib>
#include <functional>
#include <mutex>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

namespace stoker::testing {

/// Before any thread starts, since `setenv` is not safe beside them.
inline const int no_proxy = setenv("no_proxy", "*", 1);

struct Request {
  /// From 0, over the whole server.
  std::size_t number = 0;
  std::string target;
  /// What follows "bytes=".
  std::string range;
  std::string headers;
};

struct Reply {
  enum class End : char { length, chunks, closing };

  /// The whole file, whatever range was asked for.
  std::string body;
  int status = 200;
  /// Whole lines.
  std::string headers;
  bool ranges = true;
  std::size_t longest_range = SIZE_MAX;
  End end = End::length;
  /// How much of the body is sent before the connection drops or stalls.
  std::optional<std::size_t> cut;
  bool stalls = false;
};

/// An HTTP server on 127.0.0.1, with a thread for each connection.
class LoopbackServer {
 public:
  explicit LoopbackServer(std::function<Reply(const Request&)> handler)
      : handler_(std::move(handler)), listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* general = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof(address);
    if (bind(listener_, general, size) != 0 || listen(listener_, 128) != 0 ||
        getsockname(listener_, general, &size) != 0) {
      throw std::runtime_error("cannot listen on 127.0.0.1");
    }
    host_ = "127.0.0.1:" + std::to_string(ntohs(address.sin_port));
    acceptor_ = std::thread([this] { accept_all(); });
  }
  LoopbackServer(const LoopbackServer&) = delete;
  LoopbackServer& operator=(const LoopbackServer&) = delete;

  ~LoopbackServer() {
    shutdown(listener_, SHUT_RDWR);
    acceptor_.join();
    for (const int peer : peers_) shutdown(peer, SHUT_RDWR);
    for (std::thread& thread : threads_) thread.join();
    for (const int peer : peers_) close(peer);
    close(listener_);
  }

  const std::string& host() const { return host_; }
  std::string url(const std::string& path = "data") const { return "http://" + host_ + "/" + path; }

  std::vector<Request> requests() const {
    const std::scoped_lock lock(mutex_);
    return requests_;
  }
  std::size_t connections() const {
    const std::scoped_lock lock(mutex_);
    return peers_.size();
  }

 private:
  void accept_all() {
    for (int peer = 0; (peer = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
      const int on = 1;
      setsockopt(peer, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
      const std::scoped_lock lock(mutex_);
      peers_.push_back(peer);
      threads_.emplace_back([this, peer] {
        while (serve(peer)) {
        }
        shutdown(peer, SHUT_RDWR);
      });
    }
  }

  std::optional<Request> receive(int peer) {
    Request request;
    std::string& text = request.headers;
    while (!text.ends_with("\r\n\r\n")) {
      std::array<char, 1024> part{};
      const ssize_t got = recv(peer, part.data(), part.size(), 0);
      if (got <= 0) return std::nullopt;
      text.append(part.data(), got);
    }
    std::string method;
    std::istringstream(text) >> method >> request.target;
    // A signed URL allows only GET, and a proxy is sent CONNECT.
    if (method != "GET" && method != "CONNECT") return std::nullopt;
    if (const std::size_t at = text.find("Range: bytes="); at != std::string::npos) {
      std::istringstream(text.substr(at + 13)) >> request.range;
    }
    const std::scoped_lock lock(mutex_);
    request.number = requests_.size();
    return requests_.emplace_back(std::move(request));
  }

  static void take_range(const std::string& range, Reply& reply) {
    const std::size_t size = reply.body.size();
    const std::size_t first = std::stoul(range);
    if (first >= size) {
      reply.status = 416;
      reply.headers += "Content-Range: bytes */" + std::to_string(size) + "\r\n";
      reply.body = "no such range";
      return;
    }
    const std::size_t last =
        range.ends_with('-') ? size - 1 : std::stoul(range.substr(range.find('-') + 1));
    reply.status = 206;
    reply.body = reply.body.substr(first, std::min(last + 1 - first, reply.longest_range));
    reply.headers += "Content-Range: bytes " + std::to_string(first) + "-" +
                     std::to_string(first + reply.body.size() - 1) + "/" +
                     (reply.end == Reply::End::length ? std::to_string(size) : "*") + "\r\n";
  }

  // False when the connection is to close.
  bool serve(int peer) {
    const std::optional<Request> request = receive(peer);
    if (!request) return false;
    Reply reply = handler_(*request);
    if (reply.status == 200 && reply.ranges && !request->range.empty()) {
      take_range(request->range, reply);
    }
    const bool chunks = reply.end == Reply::End::chunks;
    const bool cut = reply.cut && *reply.cut < reply.body.size();
    std::ostringstream out;
    out << "HTTP/1.1 " << reply.status << " Status\r\n" << reply.headers;
    if (reply.end == Reply::End::length) out << "Content-Length: " << reply.body.size() << "\r\n";
    if (chunks) out << "Transfer-Encoding: chunked\r\n";
    out << "\r\n";
    if (chunks) out << std::hex << reply.body.size() << "\r\n";
    out << std::string_view(reply.body).substr(0, reply.cut.value_or(SIZE_MAX));
    if (chunks && !cut) out << "\r\n0\r\n\r\n";
    send(peer, out.view().data(), out.view().size(), MSG_NOSIGNAL);
    if (cut && reply.stalls) receive(peer);  // Until the client gives up.
    return !cut && reply.end != Reply::End::closing;
  }

  std::function<Reply(const Request&)> handler_;
  int listener_;
  std::string host_;
  mutable std::mutex mutex_;
  std::vector<Request> requests_;
  std::vector<int> peers_;
  std::vector<std::thread> threads_;
  std::thread acceptor_;
};

inline std::vector<std::string> ranges_of(const LoopbackServer& server) {
  std::vector<std::string> ranges;
  for (const Request& request : server.requests()) ranges.push_back(request.range);
  return ranges;
}

}  // namespace stoker::testing
