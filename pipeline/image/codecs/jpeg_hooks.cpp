#include "stoker/pipeline/image/codecs/jpeg_hooks.h"

#include <array>
#include <cstdint>
#include <span>
#include <utility>

#include <dlfcn.h>

#include "stoker/pipeline/image/codecs/encoders.h"
#include "stoker/pipeline/image/codecs/error_trap.h"

namespace stoker::image::detail {
namespace {

constexpr int probe_side = 32;
constexpr int probe_mcus = 4;  // Each has 16 x 16 pixels, since colour has half the resolution.

// The start of the shared library that an address lies in, or null.
const void* library_of(const void* address) noexcept {
  Dl_info found{};
  return dladdr(address, &found) != 0 ? found.dli_fbase : nullptr;
}

class JpegProbe {
 public:
  JpegProbe() {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = [](j_common_ptr jpeg) {
      owner(jpeg->client_data).trap_.raise("it failed");
    };
    errors_.emit_message = [](j_common_ptr /*jpeg*/, int /*level*/) {};
    trap_.run([this] { jpeg_create_decompress(&jpeg_); });
  }
  JpegProbe(const JpegProbe&) = delete;
  JpegProbe& operator=(const JpegProbe&) = delete;
  ~JpegProbe() { jpeg_destroy_decompress(&jpeg_); }

  JpegHooks run(const std::string& file, std::size_t slot) {
    watch_tables();
    trap_.run([&] {
      jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(file.data()), file.size());
      jpeg_read_header(&jpeg_, TRUE);
      jpeg_start_decompress(&jpeg_);
      watch_calls(decode_mcu_of(jpeg_, slot));
      JSAMPROW rows = row_.data();
      while (jpeg_.output_scanline < jpeg_.output_height) jpeg_read_scanlines(&jpeg_, &rows, 1);
    });
    // A colour file has two tables of quantisation and four of Huffman codes.
    return {.replaces_huffman = calls_ == probe_mcus, .shortens_tables = tables_ == 6};
  }

 private:
  static JpegProbe& owner(void* client_data) { return *static_cast<JpegProbe*>(client_data); }

  void watch_tables() {
    allocate_ = jpeg_.mem->alloc_small;
    jpeg_.mem->alloc_small = [](j_common_ptr jpeg, int pool, std::size_t size) {
      JpegProbe& probe = owner(jpeg->client_data);
      probe.tables_ += pool == JPOOL_PERMANENT && is_table_size(size) ? 1 : 0;
      return probe.allocate_(jpeg, pool, size);
    };
  }

  void watch_calls(DecodeMcu& slot) {
    const void* library = library_of(reinterpret_cast<const void*>(allocate_));
    if (library == nullptr || library_of(reinterpret_cast<const void*>(slot)) != library) return;
    decode_ = std::exchange(slot, [](j_decompress_ptr jpeg, JBLOCKROW* blocks) {
      JpegProbe& probe = owner(jpeg->client_data);
      ++probe.calls_;
      return probe.decode_(jpeg, blocks);
    });
  }

  ErrorTrap trap_{""};
  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  std::array<JSAMPLE, std::size_t{probe_side} * 3> row_{};
  decltype(jpeg_memory_mgr::alloc_small) allocate_ = nullptr;
  DecodeMcu decode_ = nullptr;
  int tables_ = 0;
  int calls_ = 0;
};

}  // namespace

const std::string& jpeg_test_picture() {
  static const std::string file = [] {
    std::array<std::byte, std::size_t{probe_side} * probe_side * 3> pixels{};
    Random random{0};
    for (std::byte& value : pixels) value = static_cast<std::byte>(random.below(256));
    return encode_jpeg({pixels, probe_side, probe_side, 3}, /*quality=*/75);
  }();
  return file;
}

JpegHooks probe_jpeg_hooks(std::size_t slot) {
  try {
    return JpegProbe().run(jpeg_test_picture(), slot);
  } catch (const DataError&) {
    return {};
  }
}

}  // namespace stoker::image::detail
