#include "stoker/tools/dump/npy_dump.h"

#include <algorithm>
#include <map>
#include <set>
#include <system_error>

#include <fmt/format.h>

#include "stoker/pipeline/formats/npy_writer.h"
#include "stoker/runtime/error.h"

namespace stoker {
namespace {

namespace fs = std::filesystem;

std::string npy_name(std::string field) {
  std::ranges::replace_if(
      field, [](unsigned char letter) { return letter == '/' || letter < ' '; }, '_');
  return field + ".npy";
}

// A batch has one more array for each field whose shape varies.
std::vector<Field> with_shape_fields(std::span<const Field> fields) {
  std::vector<Field> all;
  for (const Field& field : fields) {
    all.push_back(field);
    if (std::ranges::find(field.shape, Field::varies) != field.shape.end()) {
      all.push_back({.name = field.name + "_shape",
                     .dtype = DType::int64,
                     .shape = {std::ssize(field.shape)}});
    }
  }
  return all;
}

}  // namespace

struct NpyDump::Writers {
  fs::path folder;
  std::map<std::string, detail::NpyWriter> by_field;
};

NpyDump::NpyDump(const fs::path& folder, std::span<const Field> fields)
    : writers_(std::make_unique<Writers>()) {
  writers_->folder = folder;
  std::error_code error;
  if (!folder.empty()) fs::create_directories(folder, error);
  if (error)
    throw Error(fmt::format("cannot make the folder {}: {}", folder.string(), error.message()));
  std::set<std::string> taken;
  for (const Field& field : with_shape_fields(fields)) {
    const std::string name = npy_name(field.name);
    if (!taken.insert(name).second) throw ConfigError("two fields would be written to " + name);
    writers_->by_field.try_emplace(field.name, folder / name, field.dtype, field.shape, field.pad);
  }
}

NpyDump::NpyDump(NpyDump&& other) noexcept = default;
NpyDump& NpyDump::operator=(NpyDump&& other) noexcept = default;
NpyDump::~NpyDump() = default;

std::vector<fs::path> NpyDump::files_for(const fs::path& folder, std::span<const Field> fields) {
  std::vector<fs::path> files;
  for (const Field& field : with_shape_fields(fields))
    files.push_back(folder / npy_name(field.name));
  return files;
}

void NpyDump::append(const Batch& batch) {
  for (auto& [name, writer] : writers_->by_field) writer.append(batch[name]);
}

std::vector<DumpedField> NpyDump::commit() {
  std::vector<DumpedField> written;
  for (auto& [name, writer] : writers_->by_field) {
    writer.commit();
    written.push_back({name, writers_->folder / npy_name(name), writer.shape(), writer.widens()});
  }
  return written;
}

}  // namespace stoker
