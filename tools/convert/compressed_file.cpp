#include "stoker/tools/convert/compressed_file.h"

#include <algorithm>
#include <array>
#include <memory>
#include <new>
#include <vector>

#include <zlib.h>
#include <zstd.h>

#include "stoker/pipeline/core/suggest.h"

namespace stoker::detail::conversion {
namespace {

constexpr std::size_t compressed_at_once = std::size_t{256} << 10U;

// zlib, since what ISA-L writes depends on the processor.
class DeflateStream {
 public:
  DeflateStream(AtomicFile& file, Compression compression) : file_(&file) {
    const int window_bits = compression == Compression::gzip ? MAX_WBITS + 16 : MAX_WBITS;
    if (deflateInit2(&stream_, Z_DEFAULT_COMPRESSION, Z_DEFLATED, window_bits, 8,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  DeflateStream(const DeflateStream&) = delete;
  DeflateStream& operator=(const DeflateStream&) = delete;
  ~DeflateStream() { deflateEnd(&stream_); }

  void write(std::string_view bytes, bool last) {
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
    stream_.avail_in = static_cast<uInt>(bytes.size());
    do {
      stream_.next_out = reinterpret_cast<Bytef*>(out_.data());
      stream_.avail_out = static_cast<uInt>(out_.size());
      deflate(&stream_, last ? Z_FINISH : Z_NO_FLUSH);
      file_->write(std::string_view(out_.data(), out_.size() - stream_.avail_out));
    } while (stream_.avail_out == 0);
  }

 private:
  AtomicFile* file_;
  z_stream stream_{};
  std::array<char, compressed_at_once> out_{};
};

class ZstdStream {
 public:
  explicit ZstdStream(AtomicFile& file) : file_(&file) {
    if (!context_) throw std::bad_alloc();
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
  }

  void write(std::string_view bytes, bool last) {
    ZSTD_inBuffer in{bytes.data(), bytes.size(), 0};
    std::size_t unflushed = 0;
    do {
      ZSTD_outBuffer out{out_.data(), out_.size(), 0};
      unflushed =
          ZSTD_compressStream2(context_.get(), &out, &in, last ? ZSTD_e_end : ZSTD_e_continue);
      if (ZSTD_isError(unflushed) != 0) {
        throw Error(std::string("zstd cannot compress: ") + ZSTD_getErrorName(unflushed));
      }
      file_->write(std::string_view(out_.data(), out.pos));
    } while (last ? unflushed > 0 : in.pos < in.size);
  }

 private:
  AtomicFile* file_;
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
  std::array<char, compressed_at_once> out_{};
};

}  // namespace

Compression compression_named(std::string_view name) {
  using enum Compression;
  std::vector<std::string> names;
  for (const Compression compression : {none, gzip, zlib, zstd}) {
    if (names.emplace_back(to_string(compression)) == name) return compression;
  }
  throw_unknown_name("compression", name, names);
}

std::string_view extension_of(Compression compression) {
  if (compression == Compression::gzip) return ".gz";
  if (compression == Compression::zlib) return ".zz";
  return compression == Compression::zstd ? ".zst" : "";
}

CompressedFile::CompressedFile(const std::filesystem::path& path, Compression compression)
    : file_(path) {
  if (compression == Compression::none) {
    compress_ = [this](std::string_view bytes, bool /*last*/) { file_.write(bytes); };
  } else if (compression == Compression::zstd) {
    compress_ = std::bind_front(&ZstdStream::write, std::make_shared<ZstdStream>(file_));
  } else {
    compress_ =
        std::bind_front(&DeflateStream::write, std::make_shared<DeflateStream>(file_, compression));
  }
}

void CompressedFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t taken = std::min(bytes.size(), compressed_at_once - pending_.size());
    pending_ += bytes.substr(0, taken);
    bytes.remove_prefix(taken);
    if (pending_.size() == compressed_at_once) flush(/*last=*/false);
  }
}

void CompressedFile::commit() {
  flush(/*last=*/true);
  file_.commit();
}

void CompressedFile::flush(bool last) {
  compress_(pending_, last);
  pending_.clear();
}

}  // namespace stoker::detail::conversion
