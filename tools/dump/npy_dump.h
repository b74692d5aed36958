#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "stoker/pipeline/core/batch.h"

namespace stoker {

struct DumpedField {
  std::string name;
  std::filesystem::path file;
  /// The first axis counts the rows of all the batches.
  Shape shape;
  /// NumPy has no bfloat16, so such values are stored as float32, which holds them exactly.
  bool is_widened = false;
};

/// Writes batches as one NumPy file for each field, with all the rows, as `stoker dump` does. A
/// field whose shape varies is padded to its largest, and `<field>_shape.npy` has each row's own.
///
/// No file appears or is replaced before `commit`. Only one thread may use an object at a time.
class NpyDump {
 public:
  /// Makes the folder if it is missing. `fields` are those of the batches, as in `Input::fields`.
  /// Throws ConfigError if two would have one file, and Error if the folder cannot be written.
  NpyDump(const std::filesystem::path& folder, std::span<const Field> fields);
  NpyDump(NpyDump&& other) noexcept;
  NpyDump& operator=(NpyDump&& other) noexcept;
  ~NpyDump();

  /// Returns the files that such an object would write. A slash or a control character in a field's
  /// name becomes `_`, so that a name from the data cannot lead out of the folder.
  static std::vector<std::filesystem::path> files_for(const std::filesystem::path& folder,
                                                      std::span<const Field> fields);

  void append(const Batch& batch);

  /// Puts the files in place, and describes them in the order of their fields' names. Call it once.
  std::vector<DumpedField> commit();

 private:
  struct Writers;
  std::unique_ptr<Writers> writers_;
};

}  // namespace stoker
