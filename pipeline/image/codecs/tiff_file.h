#pragma once

#include <array>
#include <cstdarg>
#include <cstdint>
#include <memory>
#include <span>

#include <tiffio.h>

namespace stoker::image::detail {

/// libtiff's handle on the first page of a file in memory. It keeps libtiff's messages to itself.
class TiffFile {
 public:
  /// The bytes outlive it. libtiff may take up to `most_bytes` at once. Throws DataError.
  TiffFile(std::span<const std::uint8_t> bytes, std::int64_t most_bytes);
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;
  ~TiffFile() = default;

  TIFF* get() const noexcept { return tiff_.get(); }

  /// A tag's one number, or its default, or else 0. `Number` must be the type that libtiff gives.
  template <class Number>
  Number tag(ttag_t name) const {
    Number value = 0;
    TIFFGetFieldDefaulted(get(), name, &value);
    return value;
  }

  /// Throws DataError with libtiff's reason, unless a call has `succeeded` and reported no damage.
  void require(bool succeeded) const;

 private:
  static TiffFile& of(void* handle) noexcept { return *static_cast<TiffFile*>(handle); }
  static tmsize_t read(thandle_t handle, void* to, tmsize_t count);
  static toff_t seek(thandle_t handle, toff_t offset, int whence);
  static int on_error(TIFF* tiff, void* handle, const char* module, const char* format,
                      va_list arguments);
  static int on_warning(TIFF* tiff, void* handle, const char* module, const char* format,
                        va_list arguments);

  std::span<const std::uint8_t> bytes_;
  std::uint64_t position_ = 0;
  /// The first error, as a C string.
  std::array<char, 256> problem_{};
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFClose};
};

}  // namespace stoker::image::detail
