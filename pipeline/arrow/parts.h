#pragma once

#include "stoker/pipeline/io/arrow_module.h"

// The parts of `ArrowModule`, which says what each does.

namespace stoker::detail {

std::unique_ptr<TableFile> open_parquet_file(const DataFile& file, const std::stop_token& stop);
std::unique_ptr<TableFile> open_ipc_file(const DataFile& file, const std::stop_token& stop);

CsvRows split_csv_rows(std::string_view text, const CsvDialect& dialect, std::size_t columns,
                       std::size_t most_rows);

std::shared_ptr<ObjectStore> open_object_store(const std::string& scheme, const std::string& bucket,
                                               double timeout_seconds);

}  // namespace stoker::detail
