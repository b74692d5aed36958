#include "stoker/trainer/checkpoint/safetensors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <fstream>
#include <limits>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "stoker/pipeline/io/atomic_file.h"
#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

using SortedJson = nlohmann::json;

static_assert(std::endian::native == std::endian::little, "safetensors is little-endian");

constexpr std::uint64_t length_bytes = sizeof(std::uint64_t);
constexpr std::uint64_t max_header_bytes = 100'000'000;  // The format's own limit.

struct TypeName {
  DType dtype;
  std::string_view name;
};

constexpr std::array type_names = {
    TypeName{DType::uint8, "U8"},      TypeName{DType::int32, "I32"},
    TypeName{DType::int64, "I64"},     TypeName{DType::float32, "F32"},
    TypeName{DType::float64, "F64"},   TypeName{DType::float16, "F16"},
    TypeName{DType::bfloat16, "BF16"}, TypeName{DType::uint8, "BOOL"},
};

struct Entry {
  std::string name;
  DType dtype = DType::uint8;
  Shape shape;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

std::vector<std::int64_t> parse_counts(const std::string& name, const SortedJson& json,
                                       const char* key) {
  const auto is_count = [](const SortedJson& value) {
    return value.is_number_unsigned() && std::in_range<std::int64_t>(value.get<std::uint64_t>());
  };
  const auto list = json.find(key);
  if (list == json.end() || !list->is_array() ||
      !std::all_of(list->begin(), list->end(), is_count)) {
    throw Error(fmt::format("'{}' has no valid {}", name, key));
  }
  return *list;
}

Entry parse_entry(const std::string& name, const SortedJson& json) {
  const auto type = json.find("dtype");
  if (type == json.end() || !type->is_string()) {
    throw Error(fmt::format("'{}' has no valid dtype", name));
  }
  const auto& type_name = type->get_ref<const std::string&>();
  const auto* known = std::ranges::find(type_names, type_name, &TypeName::name);
  if (known == type_names.end()) {
    throw Error(fmt::format("'{}' is of type {}, which cannot be read", name, type_name));
  }

  const Shape shape = parse_counts(name, json, "shape");
  const std::vector<std::int64_t> range = parse_counts(name, json, "data_offsets");
  if (range.size() != 2 || range[0] > range[1]) {
    throw Error(fmt::format("'{}' has no valid data_offsets", name));
  }
  auto bytes = static_cast<std::int64_t>(size_of(known->dtype));
  for (const std::int64_t length : shape) {
    if (length != 0 && bytes > std::numeric_limits<std::int64_t>::max() / length) {
      throw Error(fmt::format("'{}' has the impossible shape {}", name, to_string(shape)));
    }
    bytes *= length;
  }
  if (bytes != range[1] - range[0]) {
    throw Error(fmt::format("'{}' has {} bytes, but its shape {} needs {}", name,
                            range[1] - range[0], to_string(shape), bytes));
  }
  return {name, known->dtype, shape, static_cast<std::uint64_t>(range[0]),
          static_cast<std::uint64_t>(range[1])};
}

// Returns the entries in the file's order, after checking that they cover `data_bytes` exactly.
std::vector<Entry> parse_header(std::string_view text, std::uint64_t data_bytes) {
  const SortedJson header = SortedJson::parse(text, nullptr, false);
  if (!header.is_object()) throw Error("its header is not a JSON object");

  std::vector<Entry> entries;
  for (const auto& item : header.items()) {
    if (item.key() != "__metadata__") entries.push_back(parse_entry(item.key(), item.value()));
  }
  std::ranges::sort(entries, {}, [](const Entry& e) { return std::pair(e.begin, e.end); });

  std::uint64_t covered = 0;
  for (const Entry& entry : entries) {
    if (entry.begin != covered) {
      throw Error(fmt::format("'{}' starts at byte {}, not at {} where the array before it ends",
                              entry.name, entry.begin, covered));
    }
    covered = entry.end;
  }
  if (covered != data_bytes) {
    throw Error(
        fmt::format("it has {} bytes of arrays, but its header lists {}", data_bytes, covered));
  }
  return entries;
}

void read_exactly(std::istream& file, void* into, std::uint64_t size) {
  if (!file.read(static_cast<char*>(into), static_cast<std::streamsize>(size))) {
    throw Error("it is cut short");
  }
}

Arrays read_arrays(const std::filesystem::path& path) {
  std::error_code error;
  const std::uint64_t size = std::filesystem::file_size(path, error);
  if (error) throw Error(error.message());
  std::ifstream file(path, std::ios::binary);
  if (!file) throw Error("it cannot be opened");

  std::uint64_t header_bytes = 0;
  read_exactly(file, &header_bytes, length_bytes);
  if (header_bytes > max_header_bytes || length_bytes + header_bytes > size) {
    throw Error(fmt::format("it has {} bytes, and claims a header of {}", size, header_bytes));
  }
  std::string header(header_bytes, '\0');
  read_exactly(file, header.data(), header_bytes);

  Arrays arrays;
  for (Entry& entry : parse_header(header, size - length_bytes - header_bytes)) {
    Buffer bytes(entry.end - entry.begin);
    read_exactly(file, bytes.data(), bytes.size());
    arrays.emplace(std::move(entry.name), Array(entry.dtype, entry.shape, std::move(bytes)));
  }
  return arrays;
}

}  // namespace

void write_safetensors(const std::filesystem::path& path, const Arrays& arrays) {
  // With the widest types first every array is aligned, for readers that map the file.
  std::vector<const Arrays::value_type*> order;
  for (const auto& named : arrays) order.push_back(&named);
  std::ranges::stable_sort(order, std::greater{},
                           [](const auto* named) { return size_of(named->second.dtype()); });

  SortedJson header = {{"__metadata__", {{"format", "pt"}}}};
  std::uint64_t offset = 0;
  for (const auto* named : order) {
    const auto& [name, array] = *named;
    header[name] = {{"dtype", std::ranges::find(type_names, array.dtype(), &TypeName::dtype)->name},
                    {"shape", array.shape()},
                    {"data_offsets", {offset, offset + array.size_bytes()}}};
    offset += array.size_bytes();
  }
  std::string text = header.dump();
  text.append((length_bytes - text.size() % length_bytes) % length_bytes, ' ');
  const std::uint64_t header_bytes = text.size();

  AtomicFile file(path);
  file.write(std::as_bytes(std::span(&header_bytes, 1)));
  file.write(text);
  for (const auto* named : order) file.write(named->second.buffer().span());
  file.commit();
}

Arrays read_safetensors(const std::filesystem::path& path) {
  try {
    return read_arrays(path);
  } catch (const Error& error) {
    throw Error(fmt::format("cannot read {} as safetensors: {}.", path.string(), error.what()));
  }
}

}  // namespace stoker::detail
