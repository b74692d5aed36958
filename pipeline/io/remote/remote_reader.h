#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <span>
#include <stop_token>
#include <utility>
#include <vector>

#include "stoker/pipeline/io/file_system.h"

namespace stoker::detail {

/// Turns reads at offsets into as few transfers as it can. Any thread may call it.
class RemoteReader {
 public:
  /// Whether the caller is likely to want the bytes that follow.
  enum class Access : std::uint8_t { random, sequential };

  RemoteReader(std::shared_ptr<const RemoteFile> remote, std::stop_token stop) noexcept
      : remote_(std::move(remote)), stop_(std::move(stop)) {}

  const RemoteFile& remote() const noexcept { return *remote_; }

  /// As `File::read_some`.
  std::size_t read(std::uint64_t offset, std::span<std::byte> out, Access access);
  std::size_t size_bytes() const;

 private:
  void move_to(std::uint64_t offset);
  std::size_t pull(std::span<std::byte> out, Access access);
  std::uint64_t end_of_next_transfer(std::size_t wanted, Access access) const;

  std::shared_ptr<const RemoteFile> remote_;
  std::stop_token stop_;

  mutable std::mutex mutex_;
  std::unique_ptr<ReadStream> transfer_;
  std::uint64_t position_ = 0;
  std::uint64_t transfer_end_ = 0;
  std::uint64_t last_jump_ = 0;  // Every byte from here to `position_` was transferred.
  bool ended_ = false;           // At `position_`.
  std::exception_ptr failure_;   // The same.
  // All before `position_` while that is little, so that a look at the start costs no transfer.
  std::vector<std::byte> front_;
};

}  // namespace stoker::detail
