#include "stoker/pipeline/formats/webdataset.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "stoker/pipeline/formats/shards.h"
#include "stoker/pipeline/formats/webdataset_reader.h"
#include "stoker/pipeline/io/text.h"

namespace stoker::detail {
namespace {

std::vector<std::string> files_of_sample(const Example& sample) {
  std::vector<std::string> names;
  for (const Feature& file : sample.features()) {
    if (file.name() != sample_key) names.emplace_back(file.name());
  }
  return names;
}

class WebDatasetCatalog final : public ShardCatalog {
 public:
  WebDatasetCatalog(std::vector<DataFile> files, DataInfo info, const OpenOptions& options)
      : ShardCatalog(std::move(files), std::move(info), options.limits) {
    take_samples(options.stop);
    if (!info_.samples.empty()) usual_ = files_of_sample(Example(info_.samples[0].bytes.text()));
  }

  std::unique_ptr<Reader<Record>> reader(const DataFile& file, const ReaderTuning& tuning,
                                         BufferPool& pool) const override {
    return make_webdataset_reader(file, usual_, tuning, pool);
  }

  void fetch(const DataFile& file, Record& record, BufferPool& pool,
             const std::stop_token& stop) const override {
    fetch_webdataset_sample(file, record, pool, stop);
  }

 private:
  std::vector<std::string> usual_;
};

}  // namespace

std::shared_ptr<const Catalog> open_webdataset(std::vector<DataFile> files,
                                               const OpenOptions& options) {
  DataInfo info{.format = "webdataset", .encoding = Encoding::webdataset};
  return std::make_shared<WebDatasetCatalog>(std::move(files), std::move(info), options);
}

void throw_missing_file(const Example& sample, std::string_view wanted) {
  const bool may_be_optional = wanted.starts_with('.') && wanted != ".cls";
  throw DataError(fmt::format(
      "the sample '{}' has no {}, only .{}. A sample's files must be neighbours in the archive "
      "(tar --sort=name), and their key ends at the name's first dot.{}",
      sample.at(sample_key).as_bytes(), wanted, fmt::join(files_of_sample(sample), ", ."),
      may_be_optional ? " If some samples have none, give it a default, as in "
                        "--features='jpg:bytes,txt:bytes='."
                      : ""));
}

template <class Number>
Number number_in_file(const Feature& file) {
  std::string_view text = file.as_bytes();
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  constexpr std::string_view spaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
  text = text.substr(0, text.find_last_not_of(spaces) + 1);
  if (const std::optional<Number> value = number_in<Number>(text)) return *value;
  throw DataError(fmt::format("the sample's .{} should hold a {}number, but holds '{}'",
                              file.name(), std::is_integral_v<Number> ? "whole " : "",
                              text.substr(0, 40)));
}

template std::int64_t number_in_file(const Feature& file);
template float number_in_file(const Feature& file);

}  // namespace stoker::detail
