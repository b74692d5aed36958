#include "stoker/pipeline/dataset/per_part.h"

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "stoker/pipeline/dataset/mixture.h"

namespace stoker::detail {
namespace {

bool are_stored_alike(const DataInfo& a, const DataInfo& b) {
  const auto form = [](const DataInfo& info) {
    return std::tie(info.encoding, info.shape, info.fields, info.image_field, info.label_field,
                    info.prefix, info.minor_fields, info.annotations);
  };
  return form(a) == form(b) && std::ranges::equal(a.zipped, b.zipped, are_stored_alike);
}

// Parts that are stored alike are one kind and share their writers, so that a thousand parts take
// no more scratch memory than one.
class PerPart final : public Transform {
 public:
  PerPart(std::shared_ptr<const Transform> transform, const Mixture& data)
      : transform_(std::move(transform)) {
    for (const std::shared_ptr<const Catalog>& part : data.parts()) {
      const auto kind = std::ranges::find_if(
          kinds_, [&](const DataInfo& known) { return are_stored_alike(known, part->info()); });
      kind_of_part_.push_back(kind - kinds_.begin());
      if (kind != kinds_.end()) continue;
      DataInfo& info = kinds_.emplace_back(part->info());
      info.class_names = data.info().class_names;
      info.classes = data.info().classes;
      check_agrees(*data.parts()[0], *part);
    }
  }

  bool has_one_kind() const noexcept { return kinds_.size() == 1; }

  Schema fields(const DataInfo& /*data*/) const override { return transform_->fields(kinds_[0]); }

  RowWriter writer(const DataInfo& /*data*/) const override {
    return [this, writers = std::vector<RowWriter>(kinds_.size())](const Record& record, Row& row,
                                                                   Context& context) mutable {
      const std::size_t kind = kind_of_part_.at(context.identity().source);
      if (!writers[kind]) writers[kind] = transform_->writer(kinds_[kind]);
      writers[kind](record, row, context);
    };
  }

  FieldMeasure measure(const DataInfo& /*data*/, std::size_t field) const override {
    std::vector<FieldMeasure> measures;
    for (const DataInfo& kind : kinds_) {
      if (!measures.emplace_back(transform_->measure(kind, field))) return nullptr;
    }
    return [this, measures](const Record& record, const Identity& identity) {
      return measures[kind_of_part_.at(identity.source)](record, identity);
    };
  }

 private:
  void check_agrees(const Catalog& first, const Catalog& last) const {
    const Schema wanted = transform_->fields(kinds_.front());
    Schema found;
    try {
      found = transform_->fields(kinds_.back());
    } catch (const ConfigError& error) {
      if (has_one_kind()) throw;
      throw ConfigError(
          fmt::format("{} cannot be mixed with {}: {}", last.name(), first.name(), error.what()));
    }
    if (found == wanted) return;
    throw ConfigError(fmt::format(
        "{} and {} cannot be mixed, since the first gives {}, and the second {}. Choose the fields "
        "that they have in common with --features, or one number of channels with --channels.",
        first.name(), last.name(), to_string(wanted), to_string(found)));
  }

  std::shared_ptr<const Transform> transform_;
  std::vector<DataInfo> kinds_;
  std::vector<std::size_t> kind_of_part_;
};

}  // namespace

std::shared_ptr<const Transform> for_each_part(std::shared_ptr<const Transform> transform,
                                               const Catalog& data) {
  const auto* mixture = dynamic_cast<const Mixture*>(&data);
  if (mixture == nullptr) return transform;
  auto per_part = std::make_shared<PerPart>(transform, *mixture);
  if (per_part->has_one_kind()) return transform;
  return per_part;
}

const DataInfo& info_of_part(const Catalog& data, const Identity& record) {
  const auto* mixture = dynamic_cast<const Mixture*>(&data);
  return mixture == nullptr ? data.info() : mixture->parts()[record.source]->info();
}

}  // namespace stoker::detail
