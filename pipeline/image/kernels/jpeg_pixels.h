#pragma once

#include <cstddef>
#include <cstdint>

// From a JPEG's coefficients to its pixels, by the integer arithmetic of libjpeg's accurate
// methods, so that the bytes are the same. Each may read and write `jpeg_slack` pixels too many.

namespace stoker::image::detail {

inline constexpr int jpeg_slack = 64;

/// A tile holds the coefficients of four neighbouring blocks as their pixels will lie: eight rows
/// of 32. So the widest vector transforms four blocks at once.
inline constexpr int tile_width = 32;
inline constexpr int tile_size = 8 * tile_width;

/// False on a processor with no vectors, where the others must not be called.
bool has_jpeg_kernels();

/// Writes eight rows of samples, and leaves zeros in the tiles. `quantisation` has 64 values, row
/// by row. Returns false for coefficients that no picture gives, on which implementations disagree.
bool inverse_dct(std::int16_t* tiles, int count, const std::int16_t* quantisation,
                 std::uint8_t* samples, std::ptrdiff_t stride);

/// Makes two samples of each of `count`, with a triangle filter that reads one more on each side.
/// `other` is the second nearest row if the height is doubled too, and otherwise null.
void double_chroma(const std::uint8_t* nearest, const std::uint8_t* other, int count,
                   std::uint8_t* doubled);

/// Without chroma, the three channels are equal.
void ycc_to_rgb(const std::uint8_t* luma, const std::uint8_t* blue, const std::uint8_t* red,
                int count, std::uint8_t* pixels);

}  // namespace stoker::image::detail
