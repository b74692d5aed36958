#include "stoker/pipeline/formats/webdataset.h"

#include <string>
#include <utility>

#include "stoker/pipeline/formats/shards.h"
#include "stoker/pipeline/formats/webdataset_reader.h"

namespace stoker::detail {
namespace {

class WebDatasetCatalog final : public ShardCatalog {
 public:
  WebDatasetCatalog(std::vector<DataFile> files, DataInfo info, const OpenOptions& options)
      : ShardCatalog(std::move(files), std::move(info), options.limits) {
    store_indexes(/*framing=*/0, options);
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

std::vector<std::string> files_of_sample(const Example& sample) {
  std::vector<std::string> names;
  for (const Feature& file : sample.features()) {
    if (file.name() != sample_key) names.emplace_back(file.name());
  }
  return names;
}

}  // namespace stoker::detail
