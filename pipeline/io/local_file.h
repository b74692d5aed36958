#pragma once

#include <string>

#include <sys/types.h>

#include "stoker/pipeline/io/descriptor.h"

namespace stoker::detail {

/// A file of this machine that is being read. Any thread may use it.
///
/// A mix of a thousand sources reads more files at once than a process may have open. So these
/// together keep at most half of the process's limit open, and the rest are opened for each read.
/// Failures throw as `File`'s do.
class LocalFile {
 public:
  explicit LocalFile(std::string path);
  /// Takes over a descriptor, which it keeps open.
  explicit LocalFile(Descriptor descriptor) noexcept;
  LocalFile(const LocalFile&) = delete;
  LocalFile& operator=(const LocalFile&) = delete;
  ~LocalFile();

  /// Returns a descriptor of the file, which is valid for as long as `spare` lives.
  int descriptor(Descriptor& spare) const;

 private:
  std::string path_;
  Descriptor kept_;
  ino_t inode_ = 0;  // It tells whether another file has taken the name of one that is not kept.
};

/// Whether an errno is no fault of the data's, so that it must not be skipped like a bad record.
bool is_passing(int error) noexcept;

}  // namespace stoker::detail
