#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "stoker/pipeline/core/catalog.h"

namespace stoker::detail {

/// How a catalog was opened, so that other readings of the same paths can be tried.
struct Origin {
  OpenOptions options;
  std::function<std::shared_ptr<const Catalog>(const OpenOptions&)> open;
  /// Whether `is_training` is off only because the split is held out.
  bool turned_training_off = false;
};

class DecodingNotes;

/// A format makes a catalog of files, and the layout then adds what it knows. Nothing may be
/// changed once another thread or the user can see the catalog.
struct CatalogAccess {
  static DataLayout& layout(const Catalog& data) { return fresh(data).layout_; }
  /// Its `open` is empty unless the catalog was found by patterns.
  static const Origin& origin(const Catalog& data) { return *data.origin_; }
  static DataInfo& info(const Catalog& data) { return fresh(data).info_; }
  static bool may_have_labels(const Catalog& data) { return data.may_have_labels_; }
  static std::uint64_t& labels_stamp(const Catalog& data) { return fresh(data).labels_stamp_; }

  /// For a pipeline that starts to decode the data, on any thread. Notes are of use only where
  /// records come again, so the first pipeline gets none unless it `repeats` them itself.
  static std::shared_ptr<DecodingNotes> notes(const Catalog& data, bool repeats);

  /// A catalog that it wraps has the same one, and sees the change.
  static void set_origin(const Catalog& data, Origin origin) {
    origin.options.stop = {};
    *data.origin_ = std::move(origin);
  }

  static void name_classes(const Catalog& data, std::vector<std::string> names) {
    fresh(data).info_.classes = std::ssize(names);
    fresh(data).info_.class_names = std::move(names);
  }

  /// For a catalog that is made of another.
  static void inherit(const Catalog& data, const Catalog& from) {
    layout(data) = from.layout_;
    fresh(data).origin_ = from.origin_;
    fresh(data).notes_ = from.notes_;
  }

 private:
  static Catalog& fresh(const Catalog& data) { return const_cast<Catalog&>(data); }
};

}  // namespace stoker::detail
