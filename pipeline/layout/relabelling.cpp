#include "stoker/pipeline/layout/relabelling.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/core/catalog_access.h"
#include "stoker/pipeline/core/located.h"
#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/formats/rows.h"
#include "stoker/pipeline/layout/class_names.h"
#include "stoker/runtime/random.h"

namespace stoker::detail {
namespace {

std::int64_t new_label(std::int64_t stored, std::span<const std::int64_t> map) {
  if (stored >= 0 && stored < std::ssize(map)) return map[stored];
  throw DataError(
      fmt::format("the label {} is out of range: its labels.txt names the labels 0 to {}.", stored,
                  map.size() - 1));
}

class RelabelledShards final : public Catalog {
 public:
  RelabelledShards(std::shared_ptr<const Catalog> shards, Relabelling labels)
      : shards_(std::move(shards)), labels_(std::move(labels)) {
    info_ = shards_->info();
    files_.assign(shards_->files().begin(), shards_->files().end());
  }

  bool has_shards() const override { return true; }
  bool can_permute() const override { return shards_->can_permute(); }

  Records read(const ReadPlan& plan) const override {
    const auto self = std::static_pointer_cast<const RelabelledShards>(shared_from_this());
    Records records = shards_->read(plan);
    if (records.fetch) {
      records.fetch = [self, fetch = std::move(records.fetch)](
                          Record& record, const Identity& identity, const std::stop_token& stop) {
        fetch(record, identity, stop);
        self->rewrite(record, identity);
      };
    }
    if (plan.indexed) return records;  // All of an index's records are fetched late.
    const auto rewrite_if_read = [self](Record record, Context& context) {
      if (record.unfetched > 0) return record;
      at_record(*self, context.identity(), record.offset,
                [&] { self->rewrite(record, context.identity()); });
      return record;
    };
    records.flow = std::move(records.flow).map(rewrite_if_read, {.name = "relabel"});
    return records;
  }

 private:
  void rewrite(Record& record, const Identity& identity) const {
    const auto change = [&](std::int64_t label) {
      return new_label(label, labels_.maps[labels_.map_of_file[identity.file]]);
    };
    if (info_.encoding->has_label_beside()) {
      record.label = change(record.label);
    } else {
      info_.encoding->relabel(record, info_, change);
    }
  }

  std::shared_ptr<const Catalog> shards_;
  Relabelling labels_;
};

std::shared_ptr<const Catalog> relabelled_rows(const RowCatalog& rows, const Relabelling& labels) {
  std::vector<RowFile> parts = rows.parts();
  for (std::size_t i = 0; i < parts.size(); ++i) {
    in_file(parts[i].file, [&] {
      for (std::int64_t& label : parts[i].labels)
        label = new_label(label, labels.maps[labels.map_of_file[i]]);
    });
  }
  const std::span<const DataFile> partners = rows.files().subspan(parts.size());
  return std::make_shared<RowCatalog>(std::move(parts), partners, rows.info());
}

}  // namespace

bool is_identity(std::span<const std::int64_t> map) {
  std::int64_t next = 0;
  return std::ranges::all_of(map, [&](std::int64_t label) { return label == next++; });
}

std::uint64_t stamp_of(const Relabelling& labels) {
  std::uint64_t stamp = 0;
  for (const std::vector<std::int64_t>& map : labels.maps) {
    for (const std::int64_t label : map)
      stamp = Random{stamp, static_cast<std::uint64_t>(label)}.next();
  }
  return stamp;
}

std::shared_ptr<const Catalog> relabelled(const std::shared_ptr<const Catalog>& data,
                                          Relabelling labels) {
  std::vector<std::string> names = std::move(labels.names);
  const std::uint64_t stamp =
      stamp_of(labels) ^ (data->info().class_names.empty() ? 0 : data->labels_stamp());
  std::shared_ptr<const Catalog> result;
  if (data->files().empty()) {
    throw ConfigError("records from a source of your own must name the same classes as the rest.");
  }
  if (data->info().annotations.has_objects() && !data->info().has(FieldRole::label)) {
    throw ConfigError(
        fmt::format("the objects of {} keep their classes' numbers, so all that they are mixed "
                    "with must name the same classes in the same order.",
                    data->name()));
  }
  if (is_image_folder(*data)) {
    result = with_other_labels(*data, labels.maps[0]);
  } else if (const auto* rows = dynamic_cast<const RowCatalog*>(data.get())) {
    result = relabelled_rows(*rows, labels);
  } else {
    result = std::make_shared<RelabelledShards>(data, std::move(labels));
  }
  CatalogAccess::inherit(*result, *data);
  CatalogAccess::name_classes(*result, std::move(names));
  CatalogAccess::labels_stamp(*result) = stamp;
  return result;
}

void join_classes(std::span<std::shared_ptr<const Catalog>> parts) {
  JoinedNames joined;
  std::vector<std::vector<std::int64_t>> maps;
  for (const std::shared_ptr<const Catalog>& part : parts)
    maps.push_back(joined.add(part->info().class_names));
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (maps[i].empty() || parts[i]->info().class_names == joined.names()) continue;
    parts[i] = relabelled(parts[i], {joined.names(),
                                     {std::move(maps[i])},
                                     std::vector<std::uint32_t>(parts[i]->files().size())});
  }
}

}  // namespace stoker::detail
