#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>

#include "stoker/pipeline/core/record.h"
#include "stoker/pipeline/text/tokenizer.h"

namespace stoker::text {

/// Writes documents as Megatron's `prefix.bin` and `prefix.idx`, so that text is tokenized once:
///
///     text::MegatronWriter writer("corpus");
///     for (const Record& document : text::tokenize(stoker::read("text/"),
///     options).records().start())
///       writer.add(document);
///     writer.commit();
///
/// The tokens are uint16 if all fit, and else int32. Nothing appears before `commit`. It holds 4
/// bytes for each document. One thread at a time may use it, and failures throw Error.
class MegatronWriter {
 public:
  explicit MegatronWriter(const std::filesystem::path& prefix);
  MegatronWriter(const MegatronWriter&) = delete;
  MegatronWriter& operator=(const MegatronWriter&) = delete;
  ~MegatronWriter();

  void add(std::span<const Token> document);
  /// For a record that `tokenize` has made. Throws ConfigError if a prompt is masked in it, which
  /// these files cannot say.
  void add(const Record& document);
  void commit();

  std::uint64_t documents() const noexcept;
  std::uint64_t tokens() const noexcept;

 private:
  class Files;
  std::unique_ptr<Files> files_;
};

}  // namespace stoker::text
