#include "stoker/pipeline/text/token_file.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/formats/npy_header.h"
#include "stoker/pipeline/formats/read_plan.h"
#include "stoker/pipeline/io/remote/names.h"

namespace stoker::text::detail {
namespace {

using stoker::detail::File;

// What `inspect` and `dump` take for a record, where nothing tells the documents.
constexpr std::uint64_t stretch_length = 1024;

struct LlmHeader {
  std::int32_t magic = 0;
  std::int32_t version = 0;
  std::uint32_t tokens = 0;
};
constexpr std::uint64_t llm_header_size = 1024;

std::optional<DType> llm_dtype(std::string_view head) {
  LlmHeader header;
  if (head.size() >= sizeof(header)) std::memcpy(&header, head.data(), sizeof(header));
  if (header.magic == 20240520 && header.version == 1) return DType::uint16;
  return header.magic == 20240801 && header.version == 7 ? std::optional(DType::uint32)
                                                         : std::nullopt;
}

template <class Number>
Number number_at(const File& file, std::uint64_t offset) {
  Number number{};
  file.read(offset, std::as_writable_bytes(std::span(&number, 1)));
  return number;
}

bool is_integer_type(DType dtype) {
  return kind_of(dtype) == DTypeKind::signed_integer ||
         kind_of(dtype) == DTypeKind::unsigned_integer;
}

void check_size(const TokenFile& tokens, std::string_view whose) {
  if (tokens.byte_of(tokens.tokens) == tokens.file.size) return;
  throw DataError({.file = tokens.file.path},
                  fmt::format("it has {} bytes, and by {} it should have {}. Fetch it again.",
                              tokens.file.size, whose, tokens.byte_of(tokens.tokens)));
}

void read_megatron_header(TokenFile& tokens, const std::stop_token& stop) {
  using enum DType;
  constexpr std::array types{uint8, int8, int16, int32, int64, float64, float32, uint16};
  const File index(*tokens.index, stop);
  const std::string head = index.head(megatron_header_size);
  if (head.size() < megatron_header_size || !head.starts_with(megatron_magic))
    throw DataError("this is not Megatron's index, or it is cut short");
  const auto field = [&](std::size_t offset, auto number) {
    std::memcpy(&number, head.data() + offset, sizeof(number));
    return number;
  };
  const std::size_t type = field(17, std::uint8_t{0});
  if (field(9, std::uint64_t{0}) != 1 || type < 1 || type > types.size() ||
      !is_integer_type(types[type - 1]))
    throw DataError("the index is of another version than 1, or its tokens are no whole numbers");
  tokens.dtype = types[type - 1];
  const std::uint64_t sequences = tokens.sequences = field(18, std::uint64_t{0});
  const std::uint64_t bounds = field(26, std::uint64_t{0});
  const std::uint64_t first_bound = megatron_header_size + 12 * sequences;
  if (sequences > index.size() || bounds > index.size() || bounds == 0 ||
      first_bound + 8 * bounds > index.size()) {
    throw DataError("the index is cut short. Fetch it again.");
  }
  if (number_at<std::uint64_t>(index, first_bound) != 0 ||
      number_at<std::uint64_t>(index, first_bound + 8 * (bounds - 1)) != sequences) {
    throw DataError("the index is damaged: its documents do not cover its sequences");
  }
  tokens.has_documents = true;
  tokens.records = bounds - 1;
  if (sequences == 0) return;
  tokens.tokens = number_at<std::uint64_t>(index, first_bound - 8) / size_of(tokens.dtype) +
                  number_at<std::uint32_t>(index, megatron_header_size + 4 * (sequences - 1));
}

void read_npy_tokens(TokenFile& tokens, const Limits& limits) {
  const stoker::detail::NpyHeader header = stoker::detail::read_npy_header(tokens.file, limits);
  const stoker::detail::NpyMember& member = header.members.at(0);
  const bool is_plain = member.name.empty() && (member.kind == 'i' || member.kind == 'u') &&
                        (!member.big_endian || member.size == 1);
  const std::size_t axes = header.shape.size();
  if (!is_plain || axes < 1 || axes > 2 || (axes == 2 && header.fortran_order)) {
    throw DataError(
        "tokens are an array of whole numbers, little-endian and in C order, with one axis, or "
        "with two for a document in each row");
  }
  const std::string type = fmt::format("{}int{}", member.kind == 'u' ? "u" : "", 8 * member.size);
  tokens.dtype = dtype_named(type).value_or(DType::int64);
  tokens.start = header.size;
  tokens.tokens = stoker::detail::element_count(header.shape);
  tokens.has_documents = axes == 2 && tokens.tokens > 0;
  if (tokens.has_documents) tokens.record_length = header.shape[1];
}

void read_own_header(TokenFile& tokens, const std::optional<DType>& named,
                     const OpenOptions& options) {
  const File file(tokens.file, options.stop);
  const std::string head = file.head(sizeof(LlmHeader));
  if (const std::optional<DType> dtype = llm_dtype(head)) {
    tokens.dtype = *dtype;
    tokens.start = llm_header_size;
    tokens.tokens = number_at<LlmHeader>(file, 0).tokens;
  } else if (stoker::detail::is_npy(head)) {
    read_npy_tokens(tokens, options.limits);
  } else if (!named) {
    throw ConfigError(fmt::format(
        "{} has no header and no .idx beside it, so nothing tells the type of its tokens. Give it, "
        "as in --token_dtype=uint16 for nanoGPT's.",
        tokens.file.path));
  } else if (tokens.file.size % size_of(*named) != 0) {
    throw DataError(fmt::format("its {} bytes are no whole number of {}. Check --token_dtype.",
                                tokens.file.size, to_string(*named)));
  } else {
    tokens.dtype = *named;
    tokens.tokens = tokens.file.size / size_of(*named);
  }
}

// The other file of Megatron's pair: among those that were named, or else wherever it lies.
std::optional<DataFile> partner_of(const DataFile& file,
                                   const std::map<std::string, DataFile>& named,
                                   const OpenOptions& options) {
  const std::string& name = stoker::detail::private_name(file);
  if (!name.ends_with(".bin") && !name.ends_with(".idx")) return std::nullopt;
  const std::string other =
      name.substr(0, name.size() - 3) + (name.ends_with(".bin") ? "idx" : "bin");
  if (const auto found = named.find(other); found != named.end()) return found->second;
  try {
    const std::string pattern = file.remote ? other : stoker::detail::escape_pattern(other);
    const auto files =
        stoker::detail::expand_patterns({&pattern, 1}, options.remote, options.stop).files;
    return files.size() == 1 ? std::optional(files[0]) : std::nullopt;
  } catch (const ConfigError&) {
    return std::nullopt;
  }
}

TokenFile open_token_file(const DataFile& file, const std::map<std::string, DataFile>& named,
                          const std::optional<DType>& dtype, const OpenOptions& options) {
  using stoker::detail::in_file;
  if (!stoker::detail::can_seek(file)) {
    throw ConfigError(fmt::format(
        "tokens are read from anywhere in their file, so {} can come neither from a command nor "
        "from a server without ranges.",
        file.path));
  }
  const bool is_index = stoker::detail::private_name(file).ends_with(".idx");
  const std::optional<DataFile> partner = partner_of(file, named, options);
  if (is_index && !partner)
    throw DataError({.file = file.path}, "the .bin that it indexes is missing");
  TokenFile tokens{is_index ? *partner : file};
  if (partner) {
    tokens.index = is_index ? file : *partner;
    in_file(*tokens.index, [&] { read_megatron_header(tokens, options.stop); });
  } else {
    in_file(file, [&] { read_own_header(tokens, dtype, options); });
    if (!tokens.has_documents) tokens.record_length = stretch_length;
    tokens.records = (tokens.tokens + tokens.record_length - 1) / tokens.record_length;
  }
  check_size(tokens, partner ? "its index" : "its header");
  return tokens;
}

}  // namespace

bool is_llm_c(std::string_view head) {
  return llm_dtype(head).has_value();
}

bool is_megatron(const DataFile& file, std::string_view head) {
  if (head.starts_with(megatron_magic)) return true;
  if (file.remote || !file.path.ends_with(".bin")) return false;
  try {
    const File index(file.path.substr(0, file.path.size() - 3) + "idx", 0, megatron_magic.size());
    return index.head(megatron_magic.size()) == megatron_magic;
  } catch (const DataError&) {
    return false;
  }
}

bool has_remote_index(const DataFile& file, const OpenOptions& options) {
  return file.remote && stoker::detail::can_seek(file) &&
         stoker::detail::private_name(file).ends_with(".bin") && partner_of(file, {}, options);
}

std::vector<TokenFile> open_token_files(std::span<const DataFile> files,
                                        const OpenOptions& options) {
  const std::optional<DType> dtype = dtype_named(options.token_dtype);
  if (!options.token_dtype.empty() && (!dtype || !is_integer_type(*dtype))) {
    throw ConfigError(
        fmt::format("token_dtype is '{}', but must be a type of whole numbers, such as uint16.",
                    options.token_dtype));
  }
  std::map<std::string, DataFile> named;
  for (const DataFile& file : files) named.emplace(stoker::detail::private_name(file), file);
  std::vector<TokenFile> all;
  std::set<std::string> paired;
  for (const DataFile& file : files) {
    stoker::detail::check_not_stopped(options.stop);
    if (paired.contains(file.path)) continue;
    const TokenFile& tokens = all.emplace_back(open_token_file(file, named, dtype, options));
    if (tokens.index) paired.insert({tokens.file.path, tokens.index->path});
    if (dtype && tokens.dtype != *dtype) {
      throw ConfigError(fmt::format("{} says that its tokens are {}. Leave out token_dtype.",
                                    file.path, to_string(tokens.dtype)));
    }
    if (tokens.dtype != all[0].dtype || tokens.has_documents != all[0].has_documents) {
      throw ConfigError(
          fmt::format("{} and {} differ in their type, or only one has an index. To mix them, give "
                      "each its own "
                      "--data, and --data_weights.",
                      all[0].file.path, tokens.file.path));
    }
  }
  return all;
}

}  // namespace stoker::text::detail
