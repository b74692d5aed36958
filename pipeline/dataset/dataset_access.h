#pragma once

#include <functional>
#include <memory>

#include "stoker/pipeline/dataset.h"
#include "stoker/pipeline/formats/read_plan.h"

namespace stoker::detail {

/// Gives the catalog that takes the place of one source's.
using CatalogChange =
    std::function<std::shared_ptr<const Catalog>(const std::shared_ptr<const Catalog>&)>;

/// Stages that turn a data set's records into records of another encoding.
struct Recoding {
  /// Describes the new records. The files must stay the same.
  CatalogChange catalog;
  FieldChoice fields;
  /// If not, the stages may get records that are unfetched, and must give a way to fetch theirs.
  bool needs_bytes = true;
  std::function<Records(Records)> stages;
};

/// What the verbs for one kind of data, such as `text::pack`, need of a data set.
struct DatasetAccess {
  /// Whether it has a source or a stage of the user's, which knows the records as they are.
  static bool needs_bytes(const Dataset& records);
  /// Whether some records are left out for their identities.
  static bool drops_records(const Dataset& records);

  /// Keeps the settings and the stages, and takes the records from other catalogs.
  static Dataset read_otherwise(Dataset records, const CatalogChange& change);
  static Dataset recode(Dataset records, const Recoding& how);
};

}  // namespace stoker::detail
