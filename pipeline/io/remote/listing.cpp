#include "stoker/pipeline/io/remote/listing.h"

#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "stoker/pipeline/io/remote/command.h"
#include "stoker/pipeline/io/remote/http.h"
#include "stoker/pipeline/io/remote/names.h"

namespace stoker::detail {

void look_up_remote_files(std::span<DataFile> files, std::span<const std::size_t> typed,
                          const RemoteOptions& options, const std::stop_token& stop) {
  std::vector<std::string> urls;
  for (const std::size_t i : typed) {
    if (is_url(files[i].path)) urls.push_back(files[i].path);
  }
  const std::vector<std::shared_ptr<const Remote>> listed = list_urls(urls, options, stop);
  auto next_url = listed.begin();
  std::size_t next_command = 0;
  std::unordered_map<std::string, std::size_t> namesakes;
  for (const std::size_t i : typed) {
    DataFile& file = files[i];
    std::string name = without_url_secrets(file.path);
    // Two can have one name, as when they differ only in their queries.
    if (const std::size_t count = ++namesakes[name]; count > 1) name += fmt::format("#{}", count);
    if (is_url(file.path)) {
      file.remote = *next_url++;
      file.size = file.remote->facts().size.value_or(0);
      file.path = std::move(name);
      continue;
    }
    std::string shown = without_secrets(file.path);
    if (typed.size() > urls.size() + 1) shown += fmt::format("[{}]", next_command++);
    file.remote = command_output(std::exchange(file.path, shown), shown, std::move(name));
  }
}

}  // namespace stoker::detail
