#include "stoker/pipeline/dataset/mixture.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/core/catalog_access.h"
#include "stoker/pipeline/layout/relabelling.h"
#include "stoker/runtime/random.h"
#include "stoker/runtime/stages/mix_stage.h"

namespace stoker::detail {

Mixture::Mixture(std::vector<std::shared_ptr<const Catalog>> parts) : parts_(std::move(parts)) {
  join_classes(parts_);
  for (const std::shared_ptr<const Catalog>& part : parts_) {
    const DataInfo& info = part->info();
    if (first_files_.empty()) {
      info_ = info;
    } else {
      info_.records = info_.records && info.records ? std::optional(*info_.records + *info.records)
                                                    : std::nullopt;
      info_.classes =
          info_.classes && info.classes ? std::max(info_.classes, info.classes) : std::nullopt;
    }
    if (info_.class_names.empty()) info_.class_names = info.class_names;
    add_layout_of(*part);
    first_files_.push_back(static_cast<std::uint32_t>(files_.size()));
    files_.insert(files_.end(), part->files().begin(), part->files().end());
  }
}

void Mixture::add_layout_of(const Catalog& part) {
  DataLayout& all = CatalogAccess::layout(*this);
  const DataLayout& own = part.layout();
  const auto append = [](auto& to, const auto& from) {
    to.insert(to.end(), from.begin(), from.end());
  };
  all.is_held_out = own.is_held_out && (first_files_.empty() || all.is_held_out);
  append(all.splits, own.splits);
  append(all.labels_files, own.labels_files);
  append(all.passed_over_folders, own.passed_over_folders);
  if (all.first_notable.empty()) all.first_notable = own.first_notable;
  all.passed_over_files += own.passed_over_files;
  all.notable += own.notable;
  std::uint64_t& stamp = CatalogAccess::labels_stamp(*this);
  if (part.labels_stamp() != 0) stamp = Random{stamp, part.labels_stamp()}.next();
}

Location Mixture::locate(const Identity& identity, std::uint64_t offset) const {
  Identity own = identity;
  own.file -= first_files_.at(identity.source);
  return parts_[identity.source]->locate(own, offset);
}

Records Mixture::read(const ReadPlan& plan) const {
  std::vector<Records> records;
  records.reserve(parts_.size());
  for (const std::shared_ptr<const Catalog>& part : parts_) records.push_back(part->read(plan));
  return mix(std::move(records), std::vector(parts_.size(), 1.0), endless,
             plan.source.num_epochs == endless);
}

Records Mixture::mix(std::vector<Records> records, std::span<const double> weights,
                     std::uint64_t length, bool never_ends) const {
  std::vector<MixPart<Record>> parts;
  std::vector<decltype(Records::fetch)> fetches;
  for (std::size_t i = 0; i < records.size(); ++i) {
    parts.push_back({std::move(records[i].flow), weights[i], first_files_[i]});
    fetches.push_back(std::move(records[i].fetch));
  }
  return {blend(std::move(parts), length, never_ends),
          [fetches, firsts = first_files_](Record& record, Identity identity,
                                           const std::stop_token& stop) {
            identity.file -= firsts[identity.source];
            fetches[identity.source](record, identity, stop);
          }};
}

std::uint64_t Mixture::remembered_count(const std::function<std::uint64_t()>& count) const {
  const std::scoped_lock lock(counting_);
  if (!count_) count_ = count();
  return *count_;
}

}  // namespace stoker::detail
