#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "stoker/pipeline/summary/writer.h"

namespace stoker::detail {

/// The files that TensorBoard's projector reads: `projector_config.pbtxt`, and for each set of
/// points `embeddings-<n>.tsv`, `.labels.tsv` and `.png`.
class Projector {
 public:
  explicit Projector(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// Throws Error.
  void write(const std::string& tag, const Embeddings& embeddings);

 private:
  struct Entry {
    std::string tag;
    std::string config;
  };

  std::filesystem::path folder_;
  std::vector<Entry> entries_;
};

}  // namespace stoker::detail
