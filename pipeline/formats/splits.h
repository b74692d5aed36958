#pragma once

#include "stoker/pipeline/formats/partners.h"

namespace stoker::detail {

inline std::vector<DataFile> files_of_split(std::vector<DataFile> files,
                                            const std::string& /*split*/) {
  return files;
}

inline DataInfo with_classes_beside(const DataFile& /*file*/, DataInfo info) {
  return info;
}

}  // namespace stoker::detail
