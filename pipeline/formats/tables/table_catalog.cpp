#include "stoker/pipeline/formats/tables/table_catalog.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/formats/file_sharding.h"
#include "stoker/pipeline/formats/tables/row_encoding.h"
#include "stoker/pipeline/formats/tables/row_spool.h"
#include "stoker/pipeline/io/content_sample.h"
#include "stoker/runtime/messages/units.h"
#include "stoker/runtime/sources.h"

namespace stoker::detail {

struct TableCatalog::Unpacked {
  RowSpool rows;
  /// The index of each file's first row, and then the number of all.
  std::vector<std::uint64_t> firsts{0};
  std::map<std::uint64_t, std::exception_ptr> bad_rows;
};

namespace {

// Opening and unpacking read one file at a time, outside any pipeline.
constexpr std::size_t lone_reader_budget = std::size_t{1} << 30U;

// Calls `visit` with each element of a file until it returns false.
template <class Visit>
void read_through(Reader<Record>& reader, const std::stop_token& stop, const Visit& visit) {
  Identity next;
  for (bool more = true; more;) {
    check_not_stopped(stop);
    ReadBlock<Record> block;
    RecordSink<Record> sink(block, next, usual_block_bytes, stop);
    try {
      more = reader.read(sink);
    } catch (const DataError&) {
      block.records.add_failure(next, std::current_exception());
      more = false;
    }
    if (!std::ranges::all_of(block.records.elements, visit)) return;
  }
}

class UnpackedRows final : public CatalogSource<IndexedSource<Record>> {
 public:
  UnpackedRows(std::shared_ptr<const Catalog> data, const ReadPlan& plan)
      : CatalogSource(std::move(data)), fields_(plan.fields), stop_(plan.stop) {}

  std::vector<std::uint64_t> content_hashes() const override {
    return sample_content(catalog().files());
  }

  std::size_t index_steps() const override { return 1; }
  void build_index(std::size_t /*step*/, const std::stop_token& stop) override {
    std::stop_source either;
    const auto pass_on = [&either] { either.request_stop(); };
    const std::stop_callback from_pipeline(stop, pass_on);
    const std::stop_callback from_opener(stop_, pass_on);
    all_ = static_cast<const TableCatalog&>(catalog()).unpacked(fields_, either.get_token());
  }
  std::size_t prepare(std::size_t /*budget*/) override { return all_->rows.size_bytes(); }

  std::uint64_t size() const override { return all_->firsts.back(); }

  Identity identify(std::uint64_t index) const override {
    const auto first = std::ranges::upper_bound(all_->firsts, index) - 1;
    return {.file = static_cast<std::uint32_t>(first - all_->firsts.begin()),
            .record = index - *first};
  }

  Record get(std::uint64_t index, const std::stop_token& /*stop*/) const override {
    if (const auto bad = all_->bad_rows.find(index); bad != all_->bad_rows.end())
      std::rethrow_exception(bad->second);
    return {.offset = index, .unfetched = std::max<std::size_t>(all_->rows.size_of_row(index), 1)};
  }

  void fetch(Record& record, const Identity& /*identity*/, const std::stop_token& /*stop*/) const {
    record = {.bytes = all_->rows.read(record.offset)};
  }

 private:
  FieldNames fields_;
  std::stop_token stop_;
  std::shared_ptr<const TableCatalog::Unpacked> all_;
};

// In a shuffle, a worker of N has none of a group's r rows with a chance of e^(-r/N). In the stored
// order it has none if the group fits between two of its batches.
std::uint64_t most_deferred_rows(const ReadPlan& plan, std::size_t files_in_turns) {
  const ShareOptions& share = plan.share;
  if (share.worker_replicas == 1) return 0;
  if (plan.window_records.value_or(1) > 0) return 2 * share.worker_replicas;
  return share.batch_size * share.num_clones * (share.worker_replicas - 1) / files_in_turns;
}

}  // namespace

UnpackingGate::Pass::Pass(UnpackingGate& gate, std::uint64_t bytes, const std::stop_token& stop)
    : gate_(&gate), bytes_(std::min(bytes, gate.limit_)) {
  std::unique_lock lock(gate.mutex_);
  if (!gate.freed_.wait(lock, stop, [&] { return gate.taken_ + bytes_ <= gate.limit_; }))
    throw Cancelled("the pipeline was cancelled");
  gate.taken_ += bytes_;
}

UnpackingGate::Pass::~Pass() {
  const std::scoped_lock lock(gate_->mutex_);
  gate_->taken_ -= bytes_;
  gate_->freed_.notify_all();
}

TableReading::TableReading(const DataInfo& data, const FieldNames& fields,
                           std::size_t memory_budget, std::size_t open_files)
    : takes_all(!fields),
      budget(memory_budget),
      // Less than this is a page or two, which would only be slower from a disk.
      held_limit(std::max(budget / 4 / open_files, std::size_t{4} << 20U)),
      pool({.max_idle_bytes = std::min(budget / 32, std::size_t{128} << 20U)}),
      gate(std::max<std::size_t>(budget / 4, 1)) {
  const auto is_wanted = [&](std::string_view name) {
    return !fields || std::ranges::count(*fields, name) > 0;
  };
  for (std::uint32_t i = 0; i < data.fields.size(); ++i) {
    // A file that a row only names is read in place of its bytes.
    const std::string_view name = data.fields[i].name;
    const bool is_path = name.ends_with(".path") && std::ranges::count(data.minor_fields, name) > 0;
    if (is_wanted(name) || (is_path && is_wanted(name.substr(0, name.rfind('.')))))
      columns.push_back(i);
  }
}

std::vector<ChosenColumn> TableReading::choose(const DataInfo& data, const Schema& own) const {
  std::map<std::string_view, std::size_t> unused;
  for (std::size_t i = 0; i < own.size(); ++i) unused.emplace(own[i].name, i);
  std::vector<ChosenColumn> chosen;
  for (const std::uint32_t column : columns) {
    if (const auto found = unused.extract(data.fields[column].name))
      chosen.push_back({found.mapped(), column});
  }
  if (takes_all && !unused.empty()) {
    throw DataError(fmt::format(
        "it has the column '{}', which the data set's first file lacks. Choose the columns with "
        "--features, or read it apart.",
        unused.begin()->first));
  }
  return chosen;
}

class TableCatalog::InTurns final : public CatalogSource<FileSource<Record>> {
 public:
  InTurns(std::shared_ptr<const Catalog> data, ReadPlan plan)
      : CatalogSource(std::move(data)), plan_(std::move(plan)) {}

  std::vector<std::uint64_t> content_hashes() const override {
    return sample_content(catalog().files());
  }

  std::size_t prepare(std::size_t budget) override {
    const std::size_t in_turns = std::min(plan_.source.interleave, files());
    reading_.emplace(catalog().info(), plan_.fields, budget,
                     has_heavy_readers() ? in_turns + 1 : open_lanes(in_turns));
    reading_->most_deferred_rows = most_deferred_rows(plan_, in_turns);
    fetch_ = tables().fetcher(*reading_);
    return 0;
  }

  std::size_t files() const override { return catalog().files().size(); }
  bool has_heavy_readers() const override { return !catalog().files().front().remote; }

  std::unique_ptr<Reader<Record>> open(std::size_t file, std::uint64_t /*epoch*/) const override {
    return tables().reader(catalog().files()[file], *reading_);
  }

  void fetch(Record& record, const Identity& identity, const std::stop_token& stop) const {
    fetch_(record, identity, stop);
  }

 private:
  const TableCatalog& tables() const { return static_cast<const TableCatalog&>(catalog()); }

  ReadPlan plan_;
  mutable std::optional<TableReading> reading_;
  decltype(Records::fetch) fetch_;
};

TableCatalog::TableCatalog(std::vector<DataFile> files, const Limits& limits) : limits_(limits) {
  files_ = std::move(files);
}

Location TableCatalog::locate(const Identity& identity, std::uint64_t /*offset*/) const {
  return {files_.at(identity.file).path, identity.record};
}

Records TableCatalog::read(const ReadPlan& plan) const {
  SourceOptions options = suited_to(*this, plan.source);
  if (plan.indexed) {
    const auto source = std::make_shared<UnpackedRows>(shared_from_this(), plan);
    options.execution = Execution::compute;  // Only fetching touches a file.
    return {from_index(source, options), std::bind_front(&UnpackedRows::fetch, source)};
  }
  const auto source = std::make_shared<InTurns>(shared_from_this(), plan);
  Records records{from_files(shard_files(source, *this, plan.files), options)};
  if (plan.share.worker_replicas > 1) records.fetch = std::bind_front(&InTurns::fetch, source);
  return records;
}

std::shared_ptr<const TableCatalog::Unpacked> TableCatalog::unpacked(
    const FieldNames& fields, const std::stop_token& stop) const {
  // Another pipeline may be making the pass, and the wait for it can be cancelled too.
  std::unique_lock lock(unpacking_, std::defer_lock);
  do {
    check_not_stopped(stop);
  } while (!lock.try_lock_until(std::chrono::system_clock::now() + std::chrono::milliseconds(20)));
  if (const auto known = unpacked_.find(fields); known != unpacked_.end()) return known->second;

  const auto all = std::make_shared<Unpacked>();
  TableReading reading(info_, fields, lone_reader_budget, 1);
  for (const DataFile& file : files_) {
    read_through(*reader(file, reading), stop, [&](Element<Record>& element) {
      const Record* record = element.value();
      if (record == nullptr) all->bad_rows.emplace(all->rows.rows(), element.error());
      all->rows.add(record != nullptr ? record->bytes.span() : std::span<std::byte>());
      if (all->rows.stored_bytes() <= limits_.max_decompressed_size) return true;
      throw ConfigError(fmt::format(
          "to draw rows from anywhere, {} is unpacked into the temporary folder, and that takes "
          "more than --max_decompressed_size={}. Raise that, or use the usual shuffle.",
          name(), format_bytes(limits_.max_decompressed_size)));
    });
    all->firsts.push_back(all->rows.rows());
  }
  all->rows.flush();
  return unpacked_[fields] = all;
}

void TableCatalog::describe(std::string format, Schema columns, const OpenOptions& options) {
  suggest_roles(columns);
  info_.format = std::move(format);
  info_.encoding = Encoding::row;
  info_.fields = std::move(columns);
  info_.is_table = true;
  assign_roles(info_, options.image_field, options.label_field);
}

void TableCatalog::take_samples(const std::stop_token& stop) {
  constexpr std::size_t wanted = 4;
  if (info_.label_field.empty()) return;
  TableReading reading(info_, std::vector{info_.label_field}, lone_reader_budget, 1);
  read_through(*reader(files_.front(), reading), stop, [&](Element<Record>& element) {
    if (Record* record = element.value()) info_.samples.push_back(std::move(*record));
    return element.identity.record + 1 < wanted;
  });
}

}  // namespace stoker::detail
