#include "stoker/pipeline/formats/tables/row_groups.h"

#include <algorithm>
#include <filesystem>
#include <list>
#include <map>
#include <mutex>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/formats/side_files.h"
#include "stoker/pipeline/formats/tables/row_spool.h"

namespace stoker::detail {
namespace {

// A deferred record's offset is its group, and then its row there.
constexpr unsigned group_shift = 32;

// The rows of an open file, whole: where one only names its image, that file is read.
class FileRows {
 public:
  FileRows(const RowGroupSource& source, const DataFile& file, const std::stop_token& stop)
      : source_(&source), file_(&file), table_(source.open(file, stop)) {
    const DataInfo& info = source.data->info();
    std::vector<ChosenColumn> chosen = source.reading->choose(info, table_->columns());
    has_columns_ = !chosen.empty();
    for (const ChosenColumn& one : chosen) {
      check_keeps_meaning(one);
      const std::string path = info.fields[one.column].name + ".path";
      if (std::ranges::count(info.minor_fields, path) > 0)
        named_files_.push_back({one.column, index_of(info.fields, path)});
    }
    table_->choose(std::move(chosen));
  }

  TableFile& table() const noexcept { return *table_; }
  bool has_columns() const noexcept { return has_columns_; }

  /// A DataError means that the group is damaged.
  Buffer next() {
    builder_.clear();
    if (has_columns_) table_->next(builder_);
    return builder_.finish(&source_->reading->pool);
  }

  /// A DataError means that this row alone is bad.
  Buffer completed(Buffer row) {
    if (row.size() > source_->limits->max_record_size) {
      throw DataError(fmt::format("the row has {} bytes, above --max_record_size={}", row.size(),
                                  source_->limits->max_record_size));
    }
    for (const NamedFile& named : named_files_) {
      std::optional<std::string_view> path;
      bool has_bytes = false;
      for (RowCursor cells(row.span()); cells.next();) {
        has_bytes |= cells.column() == named.bytes;
        if (cells.column() == named.path) path = cells.cell(memory_).strings[0];
      }
      if (path && !has_bytes) row = with_file(row, named.bytes, *path);
    }
    return row;
  }

 private:
  struct NamedFile {
    std::uint32_t bytes = 0;
    std::size_t path = 0;
  };

  // Numbers are converted to the first file's type, which must not round them or change their unit.
  void check_keeps_meaning(const ChosenColumn& one) const {
    const Field& first = source_->data->info().fields[one.column];
    const DType own = table_->columns()[one.own].dtype;
    const std::string& first_time = source_->time_types[one.column];
    const std::string& own_time = table_->time_types()[one.own];
    const bool rounds = source_->reading->takes_all && first.dtype == DType::float32 &&
                        size_of(own) > 4 && kind_of(own) != DTypeKind::floating;
    if (!rounds && (first_time == own_time || first_time.empty() || own_time.empty())) return;
    throw DataError(fmt::format(
        "its column '{}' is {}, and the first file's is {}. Store them alike, or choose the "
        "columns with --features.",
        first.name, rounds ? to_string(own) : own_time,
        rounds ? to_string(first.dtype) : first_time));
  }

  // A table from elsewhere must not make this machine read its own files, or fetch any.
  Buffer with_file(const Buffer& row, std::uint32_t column, std::string_view name) {
    const std::filesystem::path path = std::filesystem::path(folder_of(*file_)) / name;
    std::error_code error;
    const std::uint64_t size = file_->remote ? 0 : std::filesystem::file_size(path, error);
    if (file_->remote || error || size > source_->limits->max_record_size) {
      throw DataError(fmt::format(
          "the row only names its file, '{:.200}', which cannot be read here. Save the data set "
          "with its files in it, as save_to_disk does.",
          name));
    }
    builder_.clear();
    builder_.add_row(row.span());
    builder_.begin_string(column, size);
    Buffer whole = source_->reading->pool.acquire(builder_.size() + size);
    builder_.finish(whole.data());
    File(path.string(), 0, size).read(0, whole.span().last(size));
    return whole;
  }

  const RowGroupSource* source_;
  const DataFile* file_;
  std::unique_ptr<TableFile> table_;
  bool has_columns_ = false;
  std::vector<NamedFile> named_files_;
  RowBuilder builder_;
  RowCursor::Memory memory_;
};

class RowGroupReader final : public Reader<Record> {
 public:
  RowGroupReader(RowGroupSource source, const DataFile& file)
      : source_(std::move(source)), file_(&file) {}

  // The sink knows the row's number, which is all that it takes.
  bool seek(std::uint64_t /*offset*/) override { return true; }

  bool read(RecordSink<Record>& out) override {
    try {
      if (!rows_) rows_.emplace(source_, *file_, out.stop_token());
      do {
        if (out.record() >= end_ && !enter_group(out)) return false;
        give(out);
      } while (!out.full());
      return true;
    } catch (const DataError& error) {
      throw located(out, error.what());
    }
  }

  std::size_t size_bytes() const override {
    return (rows_ ? rows_->table().size_bytes() : 0) + (spool_ ? spool_->size_bytes() : 0) +
           first_row_.size();
  }

 private:
  DataError located(const RecordSink<Record>& out, const std::string& problem) const {
    return {{file_->path, out.record()}, problem};
  }

  // Finds the group that has the sink's next row. Those before it are not read.
  bool enter_group(const RecordSink<Record>& out) {
    TableFile& table = rows_->table();
    table.end();
    spool_.reset();
    damage_.clear();
    while (end_ <= out.record()) {
      const std::optional<std::uint64_t> rows = table.rows_in(groups_++);
      if (!rows && end_ < out.record()) throw DataError("the file ends before the saved position");
      if (!rows) return false;
      begin_ = std::exchange(end_, end_ + *rows);
    }
    is_deferred_ = rows_->has_columns() && end_ - begin_ <= source_.reading->most_deferred_rows;
    if (!is_deferred_ && rows_->has_columns()) unpack(out);
    return true;
  }

  // The first row shows what the group's pages take. Where that is too much to hold until the
  // file's next turn, the other rows wait in the temporary folder.
  void unpack(const RecordSink<Record>& out) {
    TableFile& table = rows_->table();
    const UnpackingGate::Pass pass(source_.reading->gate, table.bytes_in(groups_ - 1),
                                   out.stop_token());
    next_sound_ = out.record();
    try {
      table.begin(groups_ - 1, out.record() - begin_);
      first_row_ = rows_->next();
      first_row_number_ = next_sound_++;
      if (table.size_bytes() <= source_.reading->held_limit) return;
      for (spool_.emplace(); next_sound_ < end_; ++next_sound_) {
        check_not_stopped(out.stop_token());
        spool_->add(rows_->next().span());
      }
    } catch (const DataError& error) {
      note_damage(error);
    }
    if (spool_) spool_->flush();
    table.end();
  }

  void note_damage(const DataError& error) {
    constexpr std::uint64_t most_bad_rows = std::uint64_t{1} << 24U;
    if (end_ - next_sound_ > most_bad_rows) throw error;  // The count may be the damage.
    damage_ = error.what();
  }

  // Nothing for a row of the damaged part.
  std::optional<Buffer> take(std::uint64_t row) {
    if (!rows_->has_columns()) return Buffer();
    if (row >= next_sound_ && !damage_.empty()) return std::nullopt;
    if (row == first_row_number_) return std::exchange(first_row_, {});
    if (spool_) return spool_->read(row - first_row_number_ - 1);
    try {
      Buffer bytes = rows_->next();
      ++next_sound_;
      return bytes;
    } catch (const DataError& error) {
      note_damage(error);
      return std::nullopt;
    }
  }

  void give(RecordSink<Record>& out) {
    if (is_deferred_) {
      out.add({.offset = (groups_ - 1) << group_shift | (out.record() - begin_), .unfetched = 1});
      return;
    }
    std::optional<Buffer> row = take(out.record());
    try {
      if (!row) throw DataError(damage_);
      out.add({.bytes = rows_->completed(std::move(*row))});
    } catch (const DataError& error) {
      out.add_bad(located(out, error.what()));
    }
  }

  RowGroupSource source_;
  const DataFile* file_;
  std::optional<FileRows> rows_;

  // The current group is the last of these, and has the rows from `begin_` to `end_`.
  std::size_t groups_ = 0;
  std::uint64_t begin_ = 0;
  std::uint64_t end_ = 0;
  bool is_deferred_ = false;
  Buffer first_row_;
  std::uint64_t first_row_number_ = 0;
  std::uint64_t next_sound_ = 0;  // The rows before it have been unpacked.
  std::optional<RowSpool> spool_;
  std::string damage_;
};

// A lookup, in which the entries that were used longest ago make room. Any thread may use it.
template <class Key, class Entry>
class RecentlyUsed {
 public:
  explicit RecentlyUsed(std::size_t limit) : limit_(limit) {}

  std::shared_ptr<Entry> get(const Key& key) {
    const std::scoped_lock lock(mutex_);
    const auto [place, is_new] = places_.try_emplace(key);
    if (is_new) place->second = order_.insert(order_.end(), {key, std::make_shared<Entry>()});
    order_.splice(order_.end(), order_, place->second);
    return place->second->entry;
  }

  /// Says what an entry counts for against the limit.
  void weigh(const Key& key, std::size_t weight) {
    const std::scoped_lock lock(mutex_);
    if (const auto place = places_.find(key); place != places_.end())
      total_ += weight - std::exchange(place->second->weight, weight);
    for (; total_ > limit_ && order_.size() > 1; order_.pop_front()) {
      total_ -= order_.front().weight;
      places_.erase(order_.front().key);
    }
  }

 private:
  struct Item {
    Key key;
    std::shared_ptr<Entry> entry;
    std::size_t weight = 0;
  };

  std::size_t limit_;
  std::mutex mutex_;
  std::list<Item> order_;
  std::map<Key, typename std::list<Item>::iterator> places_;
  std::size_t total_ = 0;
};

class GroupFetcher {
 public:
  explicit GroupFetcher(RowGroupSource source)
      : source_(std::move(source)),
        groups_(std::min(source_.reading->budget / 8, std::size_t{256} << 20U)) {}

  void fetch(Record& record, const Identity& identity, const std::stop_token& stop) {
    const GroupKey key(identity.file, record.offset >> group_shift);
    const std::size_t row = record.offset & UINT32_MAX;
    const std::shared_ptr<Group> group = groups_.get(key);
    const std::scoped_lock lock(group->mutex);
    if (group->rows.empty()) groups_.weigh(key, load(key, *group, stop));
    const Row& found = group->rows.at(row);
    if (!found.problem.empty()) throw DataError(found.problem);
    record = {.bytes = found.bytes};
  }

 private:
  using GroupKey = std::pair<std::uint32_t, std::size_t>;
  struct Row {
    Buffer bytes;
    std::string problem;
  };
  struct Group {
    std::mutex mutex;
    std::vector<Row> rows;
  };
  struct OpenFile {
    std::mutex mutex;
    std::optional<FileRows> rows;
  };

  // Returns the bytes that it takes.
  std::size_t load(const GroupKey& key, Group& group, const std::stop_token& stop) {
    const std::shared_ptr<OpenFile> file = files_.get(key.first);
    files_.weigh(key.first, 1);
    const std::scoped_lock lock(file->mutex);
    if (!file->rows) file->rows.emplace(source_, source_.data->files()[key.first], stop);
    TableFile& table = file->rows->table();
    const std::uint64_t count = table.rows_in(key.second).value_or(0);
    std::vector<Row> rows;
    std::size_t bytes = count * sizeof(Row);
    try {
      const UnpackingGate::Pass pass(source_.reading->gate, table.bytes_in(key.second), stop);
      for (table.begin(key.second, 0); rows.size() < count;) {
        Buffer stored = file->rows->next();
        try {
          bytes += rows.emplace_back(Row{file->rows->completed(std::move(stored))}).bytes.size();
        } catch (const DataError& error) {
          rows.push_back({.problem = error.what()});
        }
      }
    } catch (const DataError& error) {
      rows.resize(count, {.problem = error.what()});
    }
    table.end();
    group.rows = std::move(rows);
    return bytes;
  }

  RowGroupSource source_;
  RecentlyUsed<GroupKey, Group> groups_;
  RecentlyUsed<std::uint32_t, OpenFile> files_{2 * default_interleave};
};

}  // namespace

std::unique_ptr<Reader<Record>> row_group_reader(RowGroupSource source, const DataFile& file) {
  return std::make_unique<RowGroupReader>(std::move(source), file);
}

decltype(Records::fetch) row_group_fetcher(RowGroupSource source) {
  return std::bind_front(&GroupFetcher::fetch, std::make_shared<GroupFetcher>(std::move(source)));
}

}  // namespace stoker::detail
