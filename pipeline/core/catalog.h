#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/data_layout.h"
#include "stoker/pipeline/core/encoding.h"
#include "stoker/pipeline/core/open_options.h"
#include "stoker/runtime/error.h"
#include "stoker/runtime/identity.h"

namespace stoker {

class RemoteFile;

namespace detail {
struct CatalogAccess;
struct KeptNotes;
struct Origin;
struct ReadPlan;
struct Records;
}  // namespace detail

struct DataFile {
  std::string path;
  /// 0 if it is unknown, as that of a command's output is.
  std::uint64_t size = 0;
  /// When it was last written, in nanoseconds since 1970.
  std::int64_t modified = 0;
  /// What its `FileSystem` gave for it. Null for a file of this machine.
  std::shared_ptr<const RemoteFile> remote;
};

/// A data set that has been found: its files and its format. It never changes, so any number of
/// threads and pipelines may share it. A format of your own gets one from `open_framed`, and a
/// source of your own from `from_records`.
class Catalog : public std::enable_shared_from_this<Catalog> {
 public:
  Catalog(const Catalog&) = delete;
  Catalog& operator=(const Catalog&) = delete;
  virtual ~Catalog() = default;

  const DataInfo& info() const noexcept { return info_; }
  /// In the order of `Identity::file`. A member of an archive is a file, named `archive/member`.
  std::span<const DataFile> files() const noexcept { return files_; }

  /// What its paths hold beside it: the other splits, and what was passed over.
  const DataLayout& layout() const noexcept { return layout_; }

  /// For messages: the one file, or the first and how many more.
  std::string name() const;
  /// A hash of the files' sizes, their names relative to the folder that they share, and the
  /// labels that the layout gives them.
  std::string fingerprint() const;
  /// Whether a state with that fingerprint is of this data. Throws StateMismatch, with the flags
  /// that restore it, for a state of an earlier release that read the same paths otherwise.
  bool is_same_data(std::string_view saved_fingerprint) const;
  /// No part of the interface. It is 0 where the labels are those stored in the records.
  std::uint64_t labels_stamp() const noexcept { return labels_stamp_; }
  virtual Location locate(const Identity& identity, std::uint64_t offset) const;
  /// Whether its files are runs of records, which can be dealt out whole among workers.
  virtual bool has_shards() const { return false; }
  /// Whether any record can be reached without those before it. See `Dataset::shuffle_globally`.
  virtual bool can_permute() const { return false; }

  /// Whether it is several data sets, mixed or joined.
  virtual bool has_parts() const { return false; }
  /// "none", "gzip", "zlib" or "zstd". Empty for a file that is empty or cannot be read.
  virtual std::string_view compression(std::size_t file) const;
  /// What its files are called in messages.
  virtual std::string_view file_noun() const { return "file"; }

  /// No part of the interface: a `Dataset` reads it.
  virtual detail::Records read(const detail::ReadPlan& plan) const = 0;

 protected:
  Catalog();

  DataInfo info_;
  std::vector<DataFile> files_;
  /// False where the records can have no labels, which the fingerprint then leaves out.
  bool may_have_labels_ = true;

 private:
  friend struct detail::CatalogAccess;

  DataLayout layout_;
  std::shared_ptr<detail::Origin> origin_;
  std::shared_ptr<detail::KeptNotes> notes_;
  std::uint64_t labels_stamp_ = 0;
};

/// Finds data, detects its format from its content, and takes the split that `options` ask for.
/// Each pattern is a file, a folder, a glob, `name@N`, a URL or `pipe:COMMAND`, and may have a
/// `{000..127}` range. A file that is named twice counts once.
///
/// Throws ConfigError for a pattern that matches nothing, or for data that can be read in several
/// ways, and DataError for data in no known format or with a missing shard.
std::shared_ptr<const Catalog> open_data(std::span<const std::string> patterns,
                                         const OpenOptions& options = {});

}  // namespace stoker
