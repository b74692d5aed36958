#include "stoker/pipeline/image/codecs/tiff_file.h"

#include <algorithm>
#include <cstdio>
#include <new>
#include <string_view>

#include <fmt/format.h>

#include "stoker/runtime/error.h"

namespace stoker::image::detail {

TiffFile::TiffFile(std::span<const std::uint8_t> bytes, std::int64_t most_bytes) : bytes_(bytes) {
  const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                             TIFFOpenOptionsFree);
  if (!options) throw std::bad_alloc();
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_error, this);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), on_warning, this);
  TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), most_bytes);
  const auto write = [](thandle_t /*handle*/, void* /*from*/, tmsize_t /*count*/) -> tmsize_t {
    return -1;
  };
  const auto close = [](thandle_t /*handle*/) { return 0; };
  const auto size = [](thandle_t handle) -> toff_t { return of(handle).bytes_.size(); };
  // libtiff only reads what is mapped, whatever its signature says.
  const auto map = [](thandle_t handle, void** base, toff_t* length) {
    *base = const_cast<std::uint8_t*>(of(handle).bytes_.data());
    *length = of(handle).bytes_.size();
    return 1;
  };
  const auto unmap = [](thandle_t /*handle*/, void* /*base*/, toff_t /*length*/) {};
  tiff_.reset(TIFFClientOpenExt("TIFF", "r", this, read, write, seek, close, size, map, unmap,
                                options.get()));
  // A page can open in spite of an error in a tag that its pixels do not depend on.
  if (tiff_) problem_[0] = '\0';
  require(tiff_ != nullptr);
}

void TiffFile::require(bool succeeded) const {
  if (succeeded && problem_[0] == '\0') return;
  throw DataError(fmt::format("the TIFF cannot be decoded: {}",
                              problem_[0] == '\0' ? "it is damaged" : problem_.data()));
}

tmsize_t TiffFile::read(thandle_t handle, void* to, tmsize_t count) {
  TiffFile& file = of(handle);
  const auto rest =
      file.bytes_.subspan(std::min<std::uint64_t>(file.position_, file.bytes_.size()));
  const auto given = std::clamp<tmsize_t>(count, 0, std::ssize(rest));
  std::copy_n(rest.data(), given, static_cast<std::uint8_t*>(to));
  file.position_ += given;
  return given;
}

toff_t TiffFile::seek(thandle_t handle, toff_t offset, int whence) {
  TiffFile& file = of(handle);
  if (whence == SEEK_CUR) offset += file.position_;
  if (whence == SEEK_END) offset += file.bytes_.size();
  return file.position_ = offset;
}

int TiffFile::on_error(TIFF* /*tiff*/, void* handle, const char* /*module*/, const char* format,
                       va_list arguments) {
  auto& problem = of(handle).problem_;
  if (problem[0] == '\0') std::vsnprintf(problem.data(), problem.size(), format, arguments);
  return 1;
}

// libjpeg and the fax decoders only warn when they fill in for damaged data.
int TiffFile::on_warning(TIFF* tiff, void* handle, const char* module, const char* format,
                         va_list arguments) {
  const std::string_view name = module != nullptr ? module : "";
  const bool fills_in = name == "JPEGLib" || name.starts_with("Fax");
  return fills_in ? on_error(tiff, handle, module, format, arguments) : 1;
}

}  // namespace stoker::image::detail
