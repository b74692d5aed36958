#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <stop_token>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/catalog.h"

namespace stoker::text::detail {

/// The start of Megatron's .idx. Its version, type and two counts follow, and then its arrays.
inline constexpr std::string_view megatron_magic("MMIDIDX\0\0", 9);
inline constexpr std::uint64_t megatron_header_size = 34;
inline constexpr std::uint8_t megatron_int32 = 4;
inline constexpr std::uint8_t megatron_uint16 = 8;

/// A file that is a run of tokens, perhaps after a header.
struct TokenFile {
  std::uint64_t byte_of(std::uint64_t token) const { return start + token * size_of(dtype); }

  DataFile file;
  DType dtype = DType::uint16;
  std::uint64_t start = 0;
  std::uint64_t tokens = 0;

  /// Whether its records are documents. If not, they are stretches of a stream.
  bool has_documents = false;
  std::uint64_t records = 0;
  /// Without an index, each record but the last has so many tokens.
  std::uint64_t record_length = 0;
  /// Megatron's .idx, in which a document is a run of sequences.
  std::optional<DataFile> index;
  std::uint64_t sequences = 0;
};

bool is_llm_c(std::string_view head);
/// Whether it is Megatron's .idx, or a .bin of this machine with one beside it.
bool is_megatron(const DataFile& file, std::string_view head);
/// Whether it is a remote .bin with an .idx beside it. That takes a request.
bool has_remote_index(const DataFile& file, const OpenOptions& options);

/// Reads the headers, and pairs each .bin with its .idx. Throws DataError for a file that is not as
/// long as it should be, and ConfigError for one whose type is not known.
std::vector<TokenFile> open_token_files(std::span<const DataFile> files,
                                        const OpenOptions& options);

}  // namespace stoker::text::detail
