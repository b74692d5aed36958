#include "stoker/pipeline/io/remote/schemes.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>
#include <fnmatch.h>

#include "stoker/pipeline/io/remote/buckets.h"
#include "stoker/pipeline/io/remote/command.h"
#include "stoker/pipeline/io/remote/http.h"
#include "stoker/pipeline/io/remote/names.h"
#include "stoker/pipeline/io/remote/shard_cache.h"
#include "stoker/pipeline/io/text.h"

namespace stoker::detail {
namespace {

using RemoteFiles = std::vector<std::shared_ptr<const RemoteFile>>;

// Two files can have one name without their secrets, as when they differ only in their queries.
class Namesakes {
 public:
  std::string name_of(const std::string& typed) {
    std::string name = without_url_secrets(typed);
    const std::size_t count = ++counts_[name];
    return count > 1 ? fmt::format("{}#{}", name, count) : name;
  }

 private:
  std::unordered_map<std::string, std::size_t> counts_;
};

class HttpFileSystem final : public FileSystem {
 public:
  HttpFileSystem(std::string_view scheme, RemoteOptions options)
      : scheme_(scheme), options_(std::move(options)) {}

  std::string_view scheme() const override { return scheme_; }
  RemoteFiles stat(std::span<const std::string> names, const std::stop_token& stop) const override {
    return list_urls(names, options_, stop);
  }

 private:
  std::string_view scheme_;
  RemoteOptions options_;
};

// Of several commands, each one's shown name ends in its number: `pipe:curl#3f2a9c0d51e7[17]`.
class CommandFileSystem final : public FileSystem {
 public:
  std::string_view scheme() const override { return command_prefix; }

  RemoteFiles stat(std::span<const std::string> names,
                   const std::stop_token& /*stop*/) const override {
    RemoteFiles files;
    Namesakes namesakes;
    for (const std::string& name : names) {
      const std::string number = names.size() > 1 ? fmt::format("[{}]", files.size()) : "";
      files.push_back(
          command_output(name, without_secrets(name) + number, namesakes.name_of(name)));
    }
    return files;
  }
};

}  // namespace

Schemes::Schemes(const RemoteOptions& options) : table_(options.file_systems), options_(&options) {
  if (std::ranges::count(table_, nullptr) > 0) throw ConfigError("a file system is null");
  list_urls({}, options);  // A mistake in a header shows whether or not there is a URL.
  table_.push_back(std::make_shared<HttpFileSystem>("http://", options));
  table_.push_back(std::make_shared<HttpFileSystem>("https://", options));
  table_.push_back(std::make_shared<CommandFileSystem>());
  for (const std::string_view scheme : bucket_schemes)
    table_.push_back(bucket_file_system(scheme, options));
}

const FileSystem* Schemes::serving(std::string_view name) const {
  const auto found = std::ranges::find_if(table_, [name](const auto& files) {
    const std::string_view scheme = files->scheme();
    // A URL's scheme may be in any letter case. A command is run, so it must be spelt exactly.
    return scheme.ends_with("://") ? lower_case(name.substr(0, scheme.size())) == scheme
                                   : name.starts_with(scheme);
  });
  return found == table_.end() ? nullptr : found->get();
}

std::optional<std::vector<std::string>> Schemes::search(const std::string& name,
                                                        const std::stop_token& stop) const {
  const std::size_t wildcard = name.find_first_of("*?[");
  std::optional<std::vector<std::string>> all = serving(name)->list(name.substr(0, wildcard), stop);
  if (!all || std::ranges::count(*all, name) > 0) return std::nullopt;
  // What matches a folder stands for all below it.
  const std::string pattern = name.ends_with('/') ? name.substr(0, name.size() - 1) : name;
  std::erase_if(*all, [&](const std::string& file) {
    return !file.starts_with(pattern + "/") &&
           fnmatch(pattern.c_str(), file.c_str(), FNM_PATHNAME | FNM_LEADING_DIR) != 0;
  });
  if (all->empty()) {
    // In a bucket's name a ? is a wildcard, and no query.
    const bool is_bucket = std::ranges::count(bucket_schemes, serving(name)->scheme()) > 0;
    throw ConfigError(
        fmt::format("no file matches '{}'", is_bucket ? name : without_secrets(name)));
  }
  std::ranges::sort(*all);
  return all;
}

void Schemes::look_up(std::span<DataFile> files, std::span<const std::size_t> typed,
                      const std::stop_token& stop) const {
  std::unordered_map<const FileSystem*, std::vector<DataFile*>> served;
  for (const std::size_t i : typed) served[serving(files[i].path)].push_back(&files[i]);
  std::shared_ptr<ShardCache> cache;
  if (!typed.empty() && !options_->shard_cache.empty())
    cache = std::make_shared<ShardCache>(options_->shard_cache, options_->shard_cache_size);
  for (const std::shared_ptr<const FileSystem>& system : table_) {
    const std::vector<DataFile*>& own = served[system.get()];
    if (own.empty()) continue;
    std::vector<std::string> names;
    names.reserve(own.size());
    for (const DataFile* file : own) names.push_back(file->path);
    const RemoteFiles found = system->stat(names, stop);
    Namesakes namesakes;
    for (std::size_t i = 0; i < own.size(); ++i) {
      const RemoteFile::Facts& facts = found.at(i)->facts();
      *own[i] = {.path = facts.shown_name.empty() ? namesakes.name_of(names[i]) : facts.shown_name,
                 .size = facts.size.value_or(0),
                 .remote = found[i]};
      if (cache) own[i]->remote = cache->keep(found[i], private_name(*own[i]));
    }
  }
}

}  // namespace stoker::detail
