#include "stoker/pipeline/formats/side_files.h"

#include <algorithm>
#include <array>

#include "stoker/pipeline/io/patterns.h"
#include "stoker/pipeline/io/remote/names.h"
#include "stoker/pipeline/io/text.h"

namespace stoker::detail {

bool is_clutter(std::string_view path) {
  for (std::size_t slash = 0; (slash = path.find('/')) != std::string_view::npos;) {
    const std::string_view folder = path.substr(0, slash);
    if (folder == "__MACOSX" || (folder.starts_with('.') && folder != "." && folder != "..")) {
      return true;
    }
    path.remove_prefix(slash + 1);
  }
  const std::string name = lower_case(path);
  const std::string_view stem = std::string_view(name).substr(0, name.find('.'));
  const bool is_prose = stem == name || name.ends_with(".md") || name.ends_with(".txt");
  constexpr std::array notes{"readme", "license", "licence"};
  constexpr std::array names{"labels.txt", "thumbs.db", "desktop.ini", "_success",
                             "sha256sums", "md5sums",   "_metadata",   "_common_metadata"};
  // A competition's example of an answer has no data in it.
  const bool is_example = name.ends_with(".csv") && stem.ends_with("submission");
  return stem.empty() || is_example ||
         (is_prose && std::ranges::find(notes, stem) != notes.end()) ||
         std::ranges::find(names, name) != names.end();
}

bool is_side_file(const DataFile& file) {
  constexpr std::array extensions{
      ".txt",    ".md",        ".json",   ".jsonl",    ".yaml",   ".yml",  ".csv",
      ".tsv",    ".xml",       ".db",     ".ini",      ".pbtxt",  ".py",   ".sh",
      ".ipynb",  ".log",       ".pdf",    ".html",     ".index",  ".idx",  ".tfindex",
      ".crc",    ".md5",       ".sha256", ".text",     ".ndjson", ".sha1", ".sha512",
      ".md5sum", ".sha256sum", ".lock",   ".metadata", ".pkl"};
  const std::string_view name = file_name(file);
  // Hugging Face's `datasets` keeps the results of `map` beside the data, and labels beside images.
  if ((name.starts_with("cache-") && name.ends_with(".arrow")) || name == "metadata.parquet")
    return true;
  return is_clutter(name) ||
         std::ranges::find(extensions, extension_when_unpacked(file)) != extensions.end();
}

std::string_view file_name(const DataFile& file) {
  const std::string_view name = private_name(file);
  return name.substr(name.rfind('/') + 1);
}

std::string folder_of(const DataFile& file) {
  return file.path.substr(0, file.path.rfind('/') + 1);
}

std::string extension_when_unpacked(const DataFile& file) {
  const std::string& name = private_name(file);
  std::string outer = lower_case_extension(name);
  if (outer != ".gz" && outer != ".zst" && outer != ".zstd" && outer != ".zz") return outer;
  return lower_case_extension(name.substr(0, name.size() - outer.size()));
}

}  // namespace stoker::detail
