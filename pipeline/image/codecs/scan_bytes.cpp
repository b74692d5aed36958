#include "stoker/pipeline/image/codecs/scan_bytes.h"

#include <algorithm>
#include <cstring>

namespace stoker::image::detail {

void ScanBytes::start(std::span<const std::uint8_t> scan, std::size_t restarts) {
  unread_ = scan;
  restarts_ = std::min(restarts, scan.size() / 2);
  stopped_ = false;
  plain_ = memory_.room_for(static_cast<std::ptrdiff_t>(scan.size() + readable));
  filled_ = 0;
  ends_.clear();
  ends_.reserve(restarts_);
}

/// In the file, each 0xFF of data has a 0 after it.
void ScanBytes::unescape(std::size_t wanted) noexcept {
  constexpr std::size_t first_restart_marker = 0xD0;
  while (filled_ < wanted && !stopped_) {
    const std::size_t most = std::min(wanted - filled_, unread_.size());
    const auto* escape = static_cast<const std::uint8_t*>(std::memchr(unread_.data(), 0xFF, most));
    const std::size_t count = escape != nullptr ? escape - unread_.data() : most;
    std::memcpy(plain_ + filled_, unread_.data(), count);
    filled_ += count;
    unread_ = unread_.subspan(count);
    stopped_ = unread_.size() < 2;
    if (stopped_ || escape == nullptr) continue;
    if (escape[1] == 0) {
      plain_[filled_++] = 0xFF;
    } else if (ends_.size() < restarts_ && escape[1] == first_restart_marker + (ends_.size() % 8)) {
      ends_.push_back(filled_);
    } else {
      stopped_ = true;
    }
    unread_ = unread_.subspan(2);
  }
}

}  // namespace stoker::image::detail
