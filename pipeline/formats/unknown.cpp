#include "stoker/pipeline/formats/unknown.h"

#include <algorithm>
#include <array>
#include <utility>

#include "stoker/pipeline/formats/side_files.h"
#include "stoker/pipeline/io/text.h"

namespace stoker::detail {

std::string why_unknown(const DataFile& file, std::string_view head) {
  using Known = std::pair<std::string_view, std::string_view>;
  constexpr std::string_view page = "a web page, as a failed download leaves. Fetch it again.";
  constexpr std::string_view pickle = "a Python pickle. For CIFAR, take the binary version.";
  constexpr std::array signatures{
      Known{"version https://git-lfs", "a pointer of Git LFS, and not the file. Run git lfs pull."},
      Known{"<!doctype html", page},
      Known{"<html", page},
      Known{"pk\x03\x04", "a zip archive, such as an .npz. Unpack it."},
      Known{"bzh", "compressed with bzip2. Decompress it."},
      Known{"\xfd"
            "7zxz",
            "compressed with xz. Decompress it."},
      Known{"fea1", "a Feather file of version 1. Write it again with a later pyarrow."},
      Known{"\x89hdf", "an HDF5 file, which Stoker does not read."},
      Known{"\x80\x02}", pickle},
      Known{"\x80\x04\x95", pickle}};
  const std::string lower = lower_case(head);
  for (const auto& [signature, what] : signatures) {
    if (lower.starts_with(signature)) return "this is " + std::string(what);
  }
  if (extension_when_unpacked(file) == ".bin") {
    return "this is in no format that Stoker knows. For tokens with no header, as nanoGPT writes "
           "them, give their type: --token_dtype=uint16. Megatron's need their .idx beside them.";
  }
  const bool is_text =
      std::ranges::none_of(head, [](unsigned char letter) { return letter < '\t'; });
  return std::string("this is in no format that Stoker knows, or its first bytes are damaged. ") +
         (is_text ? "For lines of text, give --format=text." : "--format can name its format.");
}

}  // namespace stoker::detail
