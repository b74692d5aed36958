#pragma once

#include <memory>

#include "stoker/pipeline/formats/read_plan.h"
#include "stoker/runtime/source.h"

namespace stoker::detail {

/// Leaves `source`, whose files are the catalog's, with those of one worker.
///
/// The files are divided into one group for each worker, of about equal bytes, and the groups move
/// on by one worker each epoch. So each file is read once an epoch, and however uneven the groups
/// are, no record is seen more often than another in the long run.
std::shared_ptr<FileSource<Record>> shard_files(std::shared_ptr<FileSource<Record>> source,
                                                const Catalog& catalog, const FileShare& share);

/// A reader of no records, for a file that has been dealt to another worker.
std::unique_ptr<Reader<Record>> empty_reader();

}  // namespace stoker::detail
