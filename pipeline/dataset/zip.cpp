// A zip of data sets. Its record holds one record of each part, and its parser asks theirs.

#include <algorithm>
#include <cstring>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/dataset.h"
#include "stoker/pipeline/formats/read_plan.h"
#include "stoker/runtime/combine.h"

namespace stoker {
namespace {

// Stands before each part's bytes in the joined record.
struct PartHeader {
  std::uint64_t size = 0;
  std::uint64_t offset = 0;
  std::int64_t label = 0;
};

Record join_records(std::span<const Record> parts) {
  std::size_t size = 0;
  for (const Record& part : parts) size += sizeof(PartHeader) + part.bytes.size();
  Record joined{.bytes = Buffer(size), .offset = parts[0].offset};
  std::byte* next = joined.bytes.data();
  for (const Record& part : parts) {
    const PartHeader header{part.bytes.size(), part.offset, part.label};
    std::memcpy(next, &header, sizeof(header));
    next = std::ranges::copy(part.bytes.span(), next + sizeof(header)).out;
  }
  return joined;
}

void split_record(const Record& joined, std::span<Record> parts) {
  std::size_t at = 0;
  for (Record& part : parts) {
    PartHeader header;
    const std::size_t left = joined.bytes.size() - at;
    if (left >= sizeof(header)) std::memcpy(&header, joined.bytes.data() + at, sizeof(header));
    if (left < sizeof(header) || header.size > left - sizeof(header))
      throw DataError("the record is not one that zip has made");
    part = {joined.bytes.slice(at + sizeof(header), header.size), header.offset, header.label};
    at += sizeof(header) + header.size;
  }
}

Schema with_prefix(Schema fields, const std::string& prefix) {
  for (Field& field : fields) field.name.insert(0, prefix);
  return fields;
}

// The part that has a field, and the field under the name that it has there.
std::pair<std::size_t, Field> owner_of(Field field, const DataInfo& data) {
  const auto has_it = [&](const DataInfo& part) {
    if (field.name.empty()) return part.has(field.role);
    return field.name.starts_with(part.prefix) &&
           find_field(part.fields, field.name.substr(part.prefix.size())) != nullptr;
  };
  const auto may_have_it = [&](const DataInfo& part) {
    return field.name.starts_with(part.prefix) && part.encoding->is_self_describing();
  };
  auto part = std::ranges::find_if(data.zipped, has_it);
  if (part == data.zipped.end()) part = std::ranges::find_if(data.zipped, may_have_it);
  if (part == data.zipped.end()) {
    throw ConfigError(fmt::format("no part of the zip has the field '{}'. It has {}.", field.name,
                                  to_string(data.fields)));
  }
  field.name =
      field.name.empty() ? part->wanted(field.role).name : field.name.substr(part->prefix.size());
  return {part - data.zipped.begin(), std::move(field)};
}

class ZipReader final : public FieldReader {
 public:
  ZipReader(const DataInfo& data, const Schema& wanted)
      : data_(&data), parts_(data.zipped.size()), records_(data.zipped.size()) {
    for (std::size_t place = 0; place < wanted.size(); ++place) {
      auto [owner, field] = owner_of(wanted[place], data);
      parts_[owner].wanted.push_back(std::move(field));
      parts_[owner].places.push_back(place);
    }
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      Part& part = parts_[i];
      if (part.wanted.empty()) continue;
      part.reader = data.zipped[i].encoding->reader(data.zipped[i], part.wanted);
      part.values.resize(part.wanted.size());
    }
  }

  void read(const Record& record, std::span<Value> values) override {
    split_record(record, records_);
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      Part& part = parts_[i];
      if (!part.reader) continue;
      try {
        part.reader->read(records_[i], part.values);
      } catch (const DataError& error) {
        throw DataError(in_part(i, error.what()));
      }
      for (std::size_t k = 0; k < part.places.size(); ++k) values[part.places[k]] = part.values[k];
    }
  }

  std::string why_missing(const Record& /*record*/, const Field& field) const override {
    const auto [owner, own] = owner_of(field, *data_);
    return in_part(owner, parts_[owner].reader->why_missing(records_[owner], own));
  }

 private:
  struct Part {
    Schema wanted;
    std::vector<std::size_t> places;  // Where each wanted field goes among the zip's values.
    std::unique_ptr<FieldReader> reader;
    std::vector<Value> values;
  };

  // An error's location is that of the first part's record.
  static std::string in_part(std::size_t part, std::string_view problem) {
    return fmt::format("in part {} of the zip, {}", part + 1, problem);
  }

  const DataInfo* data_;
  std::vector<Part> parts_;
  std::vector<Record> records_;
};

class ZipParser final : public RecordParser {
 public:
  std::unique_ptr<FieldReader> reader(const DataInfo& data, const Schema& wanted) const override {
    return std::make_unique<ZipReader>(data, wanted);
  }

  bool knows(FieldRole role, const DataInfo& data) const override {
    return std::ranges::any_of(data.zipped, [&](const DataInfo& part) { return part.has(role); });
  }

  Schema default_fields(const DataInfo& data) const override {
    Schema all;
    for (const DataInfo& part : data.zipped) {
      const Schema own = part.encoding->default_fields(part);
      std::ranges::copy(with_prefix(own.empty() ? part.fields : own, part.prefix),
                        std::back_inserter(all));
    }
    return all;
  }
};

constinit const ZipParser zip_parser{};

// Its files are those of its parts, and a record is located in the first part.
class ZipCatalog final : public Catalog {
 public:
  explicit ZipCatalog(std::span<const NamedDataset> parts) : first_(parts[0].records.catalog()) {
    info_ = {.format = "zip", .encoding = &zip_parser, .records = first_->info().records};
    for (const NamedDataset& part : parts) add(*part.records.catalog(), part.name);
    const auto labelled = std::ranges::find_if(
        info_.zipped, [](const DataInfo& part) { return part.has(FieldRole::label); });
    if (labelled != info_.zipped.end()) {
      info_.class_names = labelled->class_names;
      info_.classes = labelled->classes;
    }
    join_samples();
  }

  Location locate(const Identity& identity, std::uint64_t offset) const override {
    return first_->locate(identity, offset);
  }

  detail::Records read(const detail::ReadPlan& /*plan*/) const override {
    throw ConfigError("a zip can be read only through the data set that zip returned");
  }

 private:
  void add(const Catalog& part, const std::string& name) {
    if (part.has_parts())
      throw ConfigError("a mix or a concat cannot be zipped. Zip its parts, and join the zips.");
    DataInfo& info = info_.zipped.emplace_back(part.info());
    info.prefix = name.empty() ? "" : name + "/";
    for (const Field& field : with_prefix(info.fields, info.prefix)) {
      if (find_field(info_.fields, field.name) != nullptr) {
        throw ConfigError(fmt::format(
            "two parts of the zip have the field '{}'. Give them different names.", field.name));
      }
      info_.fields.push_back(field);
    }
    files_.insert(files_.end(), part.files().begin(), part.files().end());
  }

  // Samples only show shapes, so it does no harm if a bad record has shifted those of one part.
  void join_samples() {
    for (std::size_t i = 0;; ++i) {
      std::vector<Record> row;
      for (const DataInfo& part : info_.zipped) {
        if (i == part.samples.size()) return;
        row.push_back(part.samples[i]);
      }
      info_.samples.push_back(join_records(row));
    }
  }

  std::shared_ptr<const Catalog> first_;
};

}  // namespace

Dataset zip(std::vector<NamedDataset> parts) {
  if (parts.empty()) throw ConfigError("there is nothing to zip");
  for (const NamedDataset& part : parts) part.records.check_usable();
  Dataset whole(std::make_shared<ZipCatalog>(parts));
  std::vector<Flow<Record>> flows;
  flows.reserve(parts.size());
  for (NamedDataset& part : parts) flows.push_back(std::move(part.records).records());
  const auto join = [](const std::vector<Record>& row) { return join_records(row); };
  whole.own_source_ =
      detail::flow_of(detail::chain_of(zip(std::move(flows))).map(join, {.name = "join"}));
  return whole;
}

}  // namespace stoker
