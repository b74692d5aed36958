#include "stoker/pipeline/formats/tfrecord.h"

#include <utility>

#include "stoker/pipeline/formats/shards.h"
#include "stoker/pipeline/formats/tfrecord_reader.h"
#include "stoker/pipeline/formats/wire.h"
#include "stoker/pipeline/io/crc.h"

namespace stoker::detail {
namespace {

class TfRecordCatalog final : public ShardCatalog {
 public:
  TfRecordCatalog(std::vector<DataFile> files, DataInfo info, const OpenOptions& options)
      : ShardCatalog(std::move(files), std::move(info), options.limits) {
    store_indexes(tfrecord_framing, options);
    take_samples(options.stop);
  }

  std::unique_ptr<Reader<Record>> reader(const DataFile& file, const ReaderTuning& tuning,
                                         BufferPool& pool) const override {
    return make_tfrecord_reader(file, tuning, pool);
  }

  void fetch(const DataFile& file, Record& record, BufferPool& pool,
             const std::stop_token& stop) const override {
    fetch_tfrecord(file, record, pool, stop);
  }
};

}  // namespace

std::shared_ptr<const Catalog> open_tfrecords(std::vector<DataFile> files,
                                              const OpenOptions& options) {
  DataInfo info{.format = "tfrecord"};
  return std::make_shared<TfRecordCatalog>(std::move(files), std::move(info), options);
}

std::string as_tfrecord(std::string_view payload) {
  std::string record;
  record.reserve(payload.size() + tfrecord_framing);
  append_raw(record, std::uint64_t{payload.size()});
  append_raw(record, masked_crc32c(std::as_bytes(std::span(record))));
  record += payload;
  append_raw(record, masked_crc32c(std::as_bytes(std::span(payload))));
  return record;
}

}  // namespace stoker::detail
