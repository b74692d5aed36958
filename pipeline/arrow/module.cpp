#include <arrow/config.h>

#include "stoker/pipeline/arrow/parts.h"
#include "stoker/pipeline/formats/tables/table_file.h"

namespace stoker::detail {
namespace {

class Module final : public ArrowModule {
 public:
  std::string version() const override { return arrow::GetBuildInfo().version_string; }

  std::unique_ptr<TableFile> open_parquet(const DataFile& file,
                                          const std::stop_token& stop) const override {
    return open_parquet_file(file, stop);
  }

  std::unique_ptr<TableFile> open_ipc(const DataFile& file,
                                      const std::stop_token& stop) const override {
    return open_ipc_file(file, stop);
  }

  CsvRows split_csv(std::string_view text, const CsvDialect& dialect, std::size_t columns,
                    std::size_t most_rows) const override {
    return split_csv_rows(text, dialect, columns, most_rows);
  }

  std::shared_ptr<ObjectStore> open_store(const std::string& scheme, const std::string& bucket,
                                          double timeout_seconds) const override {
    return open_object_store(scheme, bucket, timeout_seconds);
  }
};

}  // namespace
}  // namespace stoker::detail

const stoker::detail::ArrowModule* stoker_arrow_module() {
  static const auto* const module = new stoker::detail::Module();
  return module;
}
