#pragma once

#include <cstdint>
#include <cstdio>  // libjpeg's headers need FILE.
#include <span>

#include <jpeglib.h>

namespace stoker::image::detail {

/// Once the header has been read: throws DataError if the file is cut short, or has too few bytes
/// for its size.
void check_scans(const jpeg_decompress_struct& jpeg);

/// EXIF's orientation, from the bytes before the first scan.
int orientation_in_segments(std::span<const std::uint8_t> header) noexcept;

}  // namespace stoker::image::detail
