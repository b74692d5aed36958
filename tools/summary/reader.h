#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace stoker {

struct CurvePoint {
  std::int64_t step = 0;
  double value = 0;
};

struct LoggedBytes {
  std::int64_t step = 0;
  /// For an image, a file of any codec, or anything else that a program put there.
  std::string bytes;
};

/// What a folder's event files hold, from Stoker, PyTorch, or TensorFlow 1 or 2.
struct RunLog {
  /// By tag, with rising steps. As in TensorBoard, a run that goes back to a step replaces all that
  /// it had from there on.
  std::map<std::string, std::vector<CurvePoint>> curves;
  /// The last of each tag.
  std::map<std::string, LoggedBytes> images;
  std::map<std::string, LoggedBytes> texts;
  std::map<std::string, std::string> hyperparameters;
  /// Where a file is damaged. What came before that is kept, and so are the other files.
  std::vector<std::string> problems;
};

namespace detail {

/// Decides by the file's name alone, as TensorBoard does.
bool is_event_file(const std::filesystem::path& path);

/// Reads the files in the order given. A last record that is cut short is being written, or its run
/// was killed, and is no problem.
RunLog read_event_files(std::span<const std::filesystem::path> files);

}  // namespace detail
}  // namespace stoker
