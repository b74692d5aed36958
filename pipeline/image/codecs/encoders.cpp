#include "stoker/pipeline/image/codecs/encoders.h"

#include <array>
#include <cstdio>  // libjpeg's headers need FILE.

// clang-format off: jerror.h numbers its messages by the configuration that jpeglib.h brings in.
#include <jpeglib.h>
#include <jerror.h>
// clang-format on
#include <png.h>

#include "stoker/pipeline/image/codecs/error_trap.h"
#include "stoker/pipeline/image/detail/scratch.h"

namespace stoker::image::detail {
namespace {

// libjpeg's state, for one image.
struct JpegEncoder {
  JpegEncoder() {
    jpeg.err = jpeg_std_error(&errors);
    jpeg.client_data = &trap;
    errors.error_exit = [](j_common_ptr failed) {
      auto& own_trap = *static_cast<ErrorTrap*>(failed->client_data);
      if (failed->err->msg_code == JERR_OUT_OF_MEMORY) own_trap.raise_out_of_memory();
      std::array<char, JMSG_LENGTH_MAX> message{};
      failed->err->format_message(failed, message.data());
      own_trap.raise(message.data());
    };
    errors.emit_message = [](j_common_ptr /*jpeg*/, int /*level*/) {};
    trap.run([this] { jpeg_create_compress(&jpeg); });
  }
  JpegEncoder(const JpegEncoder&) = delete;
  JpegEncoder& operator=(const JpegEncoder&) = delete;
  ~JpegEncoder() { jpeg_destroy_compress(&jpeg); }

  ErrorTrap trap{"the image cannot be written as a JPEG: "};
  jpeg_compress_struct jpeg{};
  jpeg_error_mgr errors{};
};

}  // namespace

std::string encode_png(const Pixels& pixels) {
  png_image png{.version = PNG_IMAGE_VERSION,
                .width = static_cast<png_uint_32>(pixels.width),
                .height = static_cast<png_uint_32>(pixels.height),
                .format = pixels.channels == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB};
  // Deflate adds less than this even to noise.
  png_alloc_size_t size =
      pixels.bytes.size() + pixels.bytes.size() / 4 + 2 * std::size_t{png.height} + 4096;
  Scratch<char> scratch;
  char* const file = scratch.room_for(static_cast<std::ptrdiff_t>(size));
  if (png_image_write_to_memory(&png, file, &size, 0, pixels.bytes.data(), 0, nullptr) == 0) {
    throw DataError(std::string("the image cannot be written as a PNG: ") + png.message);
  }
  return {file, size};
}

std::string encode_jpeg(const Pixels& pixels, int quality) {
  // libjpeg-turbo's own bound, so that it never has to allocate a larger buffer.
  unsigned long size = 2UL * pixels.channels * (pixels.height + 15) * (pixels.width + 15) + 2048;
  Scratch<unsigned char> scratch;
  unsigned char* file = scratch.room_for(static_cast<std::ptrdiff_t>(size));
  auto* const top = reinterpret_cast<JSAMPLE*>(const_cast<std::byte*>(pixels.bytes.data()));
  const std::size_t stride = pixels.bytes.size() / pixels.height;

  JpegEncoder encoder;
  encoder.trap.run([&] {
    jpeg_compress_struct& jpeg = encoder.jpeg;
    jpeg_mem_dest(&jpeg, &file, &size);
    jpeg.image_width = pixels.width;
    jpeg.image_height = pixels.height;
    jpeg.input_components = pixels.channels;
    jpeg.in_color_space = pixels.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, quality, /*force_baseline=*/TRUE);
    jpeg.optimize_coding = TRUE;
    if (quality >= 90) jpeg.comp_info[0].h_samp_factor = jpeg.comp_info[0].v_samp_factor = 1;
    jpeg_start_compress(&jpeg, TRUE);
    while (jpeg.next_scanline < jpeg.image_height) {
      JSAMPROW row = top + jpeg.next_scanline * stride;
      jpeg_write_scanlines(&jpeg, &row, 1);
    }
    jpeg_finish_compress(&jpeg);
  });
  return {reinterpret_cast<const char*>(file), size};
}

}  // namespace stoker::image::detail
