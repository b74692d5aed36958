#include "stoker/pipeline/formats/partners.h"

#include <filesystem>
#include <unordered_set>

#include "stoker/pipeline/io/remote/names.h"

namespace stoker::detail {

std::size_t drop_compressed_copies(std::vector<DataFile>& files) {
  std::unordered_set<std::string> seen;
  return std::erase_if(files, [&](const DataFile& file) {
    const std::string& name = private_name(file);
    return !seen.insert(name.ends_with(".gz") ? name : name + ".gz").second;
  });
}

Partners::Partners(std::span<const DataFile> named) {
  for (const DataFile& file : named) {
    if (file.remote) remote_.emplace(private_name(file), &file);
  }
}

std::optional<DataFile> Partners::beside(const DataFile& file, const std::string& name) const {
  const std::string& own = private_name(file);
  const std::string path = own.substr(0, own.rfind('/') + 1) + name;
  const std::string other = path.ends_with(".gz") ? path.substr(0, path.size() - 3) : path + ".gz";
  for (const std::string& candidate : {path, other}) {
    if (const auto found = remote_.find(candidate); found != remote_.end()) return *found->second;
    if (file.remote) continue;
    std::error_code missing;
    const std::uintmax_t size = std::filesystem::file_size(candidate, missing);
    if (!missing) return DataFile{candidate, size};
  }
  return std::nullopt;
}

}  // namespace stoker::detail
