#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "stoker/pipeline/image/detail/scratch.h"

namespace stoker::image::detail {

/// The data of a JPEG's scan without its escapes and restart markers, copied as far as it is
/// needed.
class ScanBytes {
 public:
  /// So many bytes can be read from any place that was `reach`ed. Those beyond the data are stale.
  /// No MCU has more, even with what is loaded ahead: ten blocks, of at most 31 bits a coefficient.
  static constexpr std::size_t readable = (std::size_t{10} * 64 * 4) + 16;

  /// The data ends at the first marker that is not one of the next `restarts` in their order.
  void start(std::span<const std::uint8_t> scan, std::size_t restarts);

  void reach(std::size_t place) noexcept {
    if (!stopped_ && filled_ < place + readable) unescape(place + (4 * readable));
  }
  const std::uint8_t* data() const noexcept { return plain_; }
  /// Whether the marker after that restart interval has been reached.
  bool has_ended(std::size_t interval) const noexcept { return interval < ends_.size(); }
  /// Where it ends, or else how far it has been reached.
  std::size_t end_of(std::size_t interval) const noexcept {
    return has_ended(interval) ? ends_[interval] : filled_;
  }

 private:
  void unescape(std::size_t wanted) noexcept;

  std::span<const std::uint8_t> unread_;
  std::size_t restarts_ = 0;
  bool stopped_ = false;
  Scratch<std::uint8_t> memory_;
  std::uint8_t* plain_ = nullptr;
  std::size_t filled_ = 0;
  std::vector<std::size_t> ends_;
};

}  // namespace stoker::image::detail
