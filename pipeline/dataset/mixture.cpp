#include "stoker/pipeline/dataset/mixture.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "stoker/pipeline/core/catalog_access.h"
#include "stoker/pipeline/layout/relabelling.h"
#include "stoker/runtime/combine.h"
#include "stoker/runtime/random.h"

namespace stoker::detail {
namespace {

// Sends a record to the `fetch` of its part, under the identity that it has there.
class PartFetcher {
 public:
  void add(decltype(Records::fetch) fetch, std::size_t first_source, std::uint32_t first_file) {
    if (fetch)
      parts_.push_back({std::move(fetch), static_cast<std::uint32_t>(first_source), first_file});
  }
  bool empty() const noexcept { return parts_.empty(); }

  void operator()(Record& record, Identity identity, const std::stop_token& stop) const {
    const Part& part =
        *std::prev(std::ranges::upper_bound(parts_, identity.source, {}, &Part::first_source));
    identity.source -= part.first_source;
    identity.file -= part.first_file;
    part.fetch(record, identity, stop);
  }

 private:
  struct Part {
    decltype(Records::fetch) fetch;
    std::uint32_t first_source = 0;
    std::uint32_t first_file = 0;
  };

  std::vector<Part> parts_;
};

}  // namespace

std::span<const std::shared_ptr<const Catalog>> leaves_of(
    const std::shared_ptr<const Catalog>& data) {
  const auto* mixture = dynamic_cast<const Mixture*>(data.get());
  return mixture != nullptr ? mixture->parts() : std::span(&data, 1);
}

Mixture::Mixture(const std::vector<std::shared_ptr<const Catalog>>& parts) {
  for (const std::shared_ptr<const Catalog>& part : parts)
    std::ranges::copy(leaves_of(part), std::back_inserter(parts_));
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
  std::vector<Part> parts;
  parts.reserve(parts_.size());
  for (const std::shared_ptr<const Catalog>& part : parts_) parts.push_back({part->read(plan)});
  return merge(std::move(parts), std::vector(parts_.size(), 1.0), endless);
}

Records Mixture::merge(std::vector<Part> parts, std::vector<double> weights,
                       std::uint64_t length) const {
  std::vector<Flow<Record>> flows;
  PartFetcher fetcher;
  std::size_t leaf = 0;
  for (Part& part : parts) {
    const std::size_t end = leaf + part.leaves;
    const std::size_t end_file = end < parts_.size() ? first_files_[end] : files_.size();
    Chain<Record> chain = chain_of(std::move(part.records.flow));
    chain.blueprint().set_extent(static_cast<std::uint32_t>(part.leaves),
                                 static_cast<std::uint32_t>(end_file - first_files_[leaf]));
    flows.push_back(flow_of(std::move(chain)));
    fetcher.add(std::move(part.records.fetch), leaf, first_files_[leaf]);
    leaf = end;
  }
  Records records{detail::merge(std::move(flows), {std::move(weights), length})};
  if (!fetcher.empty()) records.fetch = std::move(fetcher);
  return records;
}

std::uint64_t Mixture::remembered_count(std::uint64_t key,
                                        const std::function<std::uint64_t()>& count) const {
  const std::scoped_lock lock(counting_);
  if (!counts_.contains(key)) counts_[key] = count();
  return counts_[key];
}

}  // namespace stoker::detail
