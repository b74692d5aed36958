#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "stoker/pipeline/layout/label_tables/loaded_table.h"

// From a table's cells to labels.

namespace stoker::detail {

/// Which columns of one table say what of its images.
class LabelColumns {
 public:
  /// The table must outlive it. `label_field` may name a column, or several with commas.
  LabelColumns(const LoadedTable& table, std::size_t names, const std::string& label_field);

  /// Whether it has any labels, and whether they are in one column that is named as such.
  bool has_labels() const noexcept { return !labels_.empty(); }
  bool is_plain() const noexcept { return is_plain_; }
  /// Where each class has a column of 0 and 1, their names.
  std::vector<std::string> marked_classes() const;
  /// Whether the labels are several numbers, with a column for each.
  bool has_vectors() const noexcept { return labels_.size() > 1 && !are_marks_; }
  /// The name of the one column of labels, or else empty.
  std::string name() const;

  /// A row's labels as they are written. One may still stand for several.
  std::vector<std::string> labels(std::size_t row) const;
  /// Where a column says so.
  SplitRole split(std::size_t row) const;

 private:
  bool has_only(std::size_t column, bool (*suits)(const std::string&)) const;
  void choose(std::vector<std::size_t> others);

  const LoadedTable* table_;
  std::vector<std::size_t> labels_;
  std::optional<std::size_t> split_;
  bool are_marks_ = false;
  bool is_plain_ = false;
};

/// What separates several labels within one cell, if anything does.
std::optional<std::string> label_separator(std::span<const std::string> cells,
                                           const std::string& column, const std::string& chosen);
std::vector<std::string> split_labels(std::string_view cell, const std::string& separator);

/// The form of a data set's labels, which all its splits decide together.
class LabelSpace {
 public:
  enum class Kind : std::uint8_t { one_class, several_classes, number, numbers };

  /// `training` and `others` have each image's labels. The `known` classes come first. Without
  /// them, whole numbers are the labels themselves.
  LabelSpace(std::span<const std::vector<std::string>> training,
             std::span<const std::vector<std::string>> others, std::vector<std::string> known,
             bool are_vectors);

  /// By label. Empty where the labels are numbers.
  const std::vector<std::string>& names() const noexcept { return names_; }
  Kind kind() const noexcept { return kind_; }
  /// The field `label`.
  Field field() const;

  /// For one class. It is `no_label` for an image that has none.
  std::int64_t label(std::span<const std::string> own) const;
  /// For the other kinds: 1 for each class that it has, or else its numbers. Empty for a null.
  std::vector<float> values(std::span<const std::string> own) const;

 private:
  void add_classes(const std::set<std::string>& names);
  std::int64_t label_of(const std::string& name) const;

  Kind kind_ = Kind::one_class;
  std::vector<std::string> names_;
  std::unordered_map<std::string, std::int64_t> labels_;
  std::int64_t length_ = 0;
};

}  // namespace stoker::detail
