#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>

namespace stoker::testing {

/// A fresh folder that is removed with all that it holds.
class TempDir {
 public:
  TempDir() {
    std::string pattern = std::filesystem::temp_directory_path() / "stoker-test-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make " + pattern);
    path_ = pattern;
  }
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

inline std::string read_file(const std::filesystem::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

inline void write_file(const std::filesystem::path& path, std::string_view content) {
  std::filesystem::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << content;
}

/// The files that the tests keep, under tests/data.
inline std::filesystem::path test_data(std::string_view name) {
  return std::filesystem::path(STOKER_SOURCE_DIR) / "tests" / "data" / name;
}

/// Files that other programs wrote. Tests skip where the folder does not exist.
inline std::filesystem::path corpus() {
  const char* chosen = std::getenv("STOKER_CORPUS");
  return chosen != nullptr ? chosen : STOKER_SOURCE_DIR "/../shared/corpus";
}

/// What a pipeline reads of a few shards as it starts, to know them again in a saved state.
constexpr std::size_t content_sample_bytes = std::size_t{256} << 10U;

/// By this process, from any file. 0 where that cannot be told.
inline std::size_t bytes_read_so_far() {
  std::size_t bytes = 0;
#ifndef __SANITIZE_THREAD__  // It reads files of its own to match a race with a suppression.
  std::ifstream io("/proc/self/io");
  std::string name;
  io >> name >> bytes;
#endif
  return bytes;
}

}  // namespace stoker::testing
