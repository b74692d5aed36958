#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <utility>

namespace stoker::detail {

/// A run of a remote file's bytes, in order. One thread at a time may use it, and destroying it
/// gives up the rest.
class Transfer {
 public:
  virtual ~Transfer() = default;

  /// Waits for some bytes, and returns how many. 0 is the end, and is returned only if all went
  /// well. Throws Cancelled when told to stop, and otherwise Error, but never DataError: what may
  /// not happen again must not be skipped.
  virtual std::size_t read(std::span<std::byte> out) = 0;
  virtual std::size_t size_bytes() const { return 0; }
};

/// Where the bytes of a URL or a command come from. Any thread may use it.
struct Remote {
  /// Enough to tell any format, even from within gzip.
  static constexpr std::size_t head_size = 1024;
  static constexpr std::uint64_t to_the_end = UINT64_MAX;

  /// What was learnt when it was listed.
  struct Facts {
    std::optional<std::uint64_t> size;
    bool has_ranges = false;
    /// Changes with the content. Empty if nothing tells, as for a command.
    std::string version;
    /// A command's text. See `private_name`.
    std::string private_name;
  };

  explicit Remote(Facts facts) : facts_(std::move(facts)) {}
  virtual ~Remote() = default;

  const Facts& facts() const noexcept { return facts_; }
  bool can_seek() const noexcept { return facts_.has_ranges && facts_.size; }

  /// Unless it can seek, the range is from 0 `to_the_end`. This must outlive the transfer.
  virtual std::unique_ptr<Transfer> start(std::uint64_t begin, std::uint64_t end,
                                          const std::stop_token& stop) const = 0;

  /// The first `head_size` bytes, or all if there are fewer, once someone has read them.
  std::optional<std::string> kept_head() const {
    const std::scoped_lock lock(mutex_);
    return head_;
  }
  void keep_head(std::string head) const {
    const std::scoped_lock lock(mutex_);
    head_ = std::move(head);
  }

 private:
  Facts facts_;
  mutable std::mutex mutex_;
  mutable std::optional<std::string> head_;
};

}  // namespace stoker::detail
