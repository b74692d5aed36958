#include "stoker/pipeline/layout/label_tables/table_labels.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/formats/field_names.h"
#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/formats/labels.h"
#include "stoker/pipeline/formats/tables/cell_value.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/pipeline/layout/class_names.h"
#include "stoker/pipeline/layout/split_names.h"

namespace stoker::detail {
namespace {

std::optional<double> number_of(const std::string& text) {
  if (const std::optional<bool> truth = bool_in_text(text)) return *truth ? 1 : 0;
  return is_null_text(text) ? std::nullopt : float_in_text(text, /*has_decimal_comma=*/true);
}

bool is_whole(const std::string& text) {
  const std::optional<double> number = number_of(text);
  return number && *number == std::trunc(*number) && std::abs(*number) < 0x1p53 &&
         text.find(',') == std::string::npos;
}

bool is_mark(const std::string& text) {
  return number_of(text) == 0 || number_of(text) == 1;
}

bool is_split_name(const std::string& text) {
  return split_of_folder(text).is_plain();
}

bool has_any_of(const std::string& name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return has_word(name, word); });
}

// Names such as "golden retriever" and "labrador retriever" share a word too. So the parts must
// also come together in more ways than there are parts, or stand alone, or the column must be named
// in the plural.
bool separates_labels(const std::set<std::string_view>& cells, const std::string& separator,
                      bool is_plural) {
  std::map<std::string, std::size_t> uses;
  std::vector<std::vector<std::string>> lists;
  for (const std::string_view cell : cells) {
    std::vector<std::string> parts = split_labels(cell, separator);
    for (const std::string& part : parts) ++uses[part];
    if (parts.size() > 1) lists.push_back(std::move(parts));
  }
  const auto is_number = [](const auto& use) { return is_whole(use.first); };
  if (lists.empty() || separator == "|" || std::ranges::all_of(uses, is_number))
    return !lists.empty();
  const auto stands_alone = [&](const std::vector<std::string>& parts) {
    return std::ranges::all_of(parts,
                               [&](const std::string& part) { return cells.contains(part); });
  };
  const auto shared = std::ranges::count_if(uses, [](const auto& use) { return use.second > 1; });
  if (is_plural) return shared > 0;
  return 2 * shared >= std::ssize(uses) &&
         (cells.size() > uses.size() || std::ranges::any_of(lists, stands_alone));
}

// Taken for an ordinary column, it would let the rows that are held out be trained on.
void check_names_no_splits(const LoadedTable& table, std::size_t column) {
  bool has_training = false;
  std::string unknown;
  for (std::size_t row = 0; row < table.size(); ++row) {
    const std::string cell = table.text(row, column);
    has_training |= is_split_name(cell) && split_of_folder(cell).role == SplitRole::train;
    if (!is_split_name(cell)) unknown = cell;
  }
  if (!has_training) return;
  throw ConfigError(fmt::format(
      "the column '{}' of the table of labels names the training split, but also '{:.60}', which "
      "is "
      "no split that Stoker knows. Write train, validation or test in each row, or rename the "
      "column if all are for training.",
      table.columns()[column].name, unknown));
}

}  // namespace

LabelColumns::LabelColumns(const LoadedTable& table, std::size_t names,
                           const std::string& label_field)
    : table_(&table) {
  const Schema& columns = table.columns();
  std::vector<std::size_t> others;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const bool may_split =
        has_any_of(columns[i].name, {"split", "set", "dataset", "subset", "partition", "usage"});
    if (may_split && has_only(i, is_split_name)) {
      split_ = i;
    } else if (i != names) {
      if (may_split && columns[i].name != label_field) check_names_no_splits(table, i);
      others.push_back(i);
    }
  }
  if (label_field.empty()) {
    choose(std::move(others));
    return;
  }
  const bool is_one = find_field(columns, label_field) != nullptr;
  // A test split's table may have no labels.
  for (const std::string& name :
       is_one ? std::vector{label_field} : split_labels(label_field, ",")) {
    if (find_field(columns, name) != nullptr) labels_.push_back(index_of(columns, name));
  }
  if (!is_one && !labels_.empty()) {
    for (const std::string& name : split_labels(label_field, ",")) index_of(columns, name);
  }
  are_marks_ = labels_.size() > 1 &&
               std::ranges::all_of(labels_, [&](std::size_t i) { return has_only(i, is_mark); });
}

bool LabelColumns::has_only(std::size_t column, bool (*suits)(const std::string&)) const {
  for (std::size_t row = 0; row < table_->size(); ++row) {
    if (!suits(table_->text(row, column))) return false;
  }
  return true;
}

void LabelColumns::choose(std::vector<std::size_t> others) {
  const auto name_of = [&](std::size_t column) { return table_->columns()[column].name; };
  std::vector<std::size_t> named;
  std::ranges::copy_if(others, std::back_inserter(named), [&](std::size_t i) {
    return has_label_name(name_of(i)) || has_any_of(name_of(i), {"classes", "tags", "categories"});
  });
  const auto plain = std::ranges::find_if(named, [&](std::size_t i) {
    return lower_case(name_of(i)) == "label" || lower_case(name_of(i)) == "labels";
  });
  if (plain != named.end()) named = {*plain};
  // pandas writes its own index, with no name, as the first column.
  std::erase_if(others, [&](std::size_t i) {
    const bool is_index = name_of(i) == "column_0" || name_of(i).starts_with("Unnamed: ");
    return is_index || (has_metadata_name(name_of(i)) && !has_label_name(name_of(i)));
  });
  const bool is_roboflows = table_->file().path.ends_with("_classes.csv");
  are_marks_ = others.size() > (is_roboflows ? 0 : 1) && plain == named.end() &&
               std::ranges::all_of(others, [&](std::size_t i) { return has_only(i, is_mark); });
  is_plain_ = !are_marks_ && named.size() == 1;
  const bool is_lone =
      others.size() == 1 && !has_any_of(name_of(others[0]), {"text", "caption", "captions",
                                                             "prompt", "description", "comment"});
  if (are_marks_ || (named.empty() && is_lone)) labels_ = std::move(others);
  if (is_plain_) labels_ = std::move(named);
}

std::vector<std::string> LabelColumns::marked_classes() const {
  std::vector<std::string> names;
  for (const std::size_t column : are_marks_ ? labels_ : std::vector<std::size_t>())
    names.push_back(table_->columns()[column].name);
  return names;
}

std::string LabelColumns::name() const {
  return labels_.size() == 1 ? table_->columns()[labels_[0]].name : "";
}

std::vector<std::string> LabelColumns::labels(std::size_t row) const {
  if (labels_.size() == 1) {
    std::vector<std::string> all = table_->texts(row, labels_[0]);
    if (table_->columns()[labels_[0]].dtype != DType::string) std::erase_if(all, is_null_text);
    return all;
  }
  std::vector<std::string> all;
  for (const std::size_t column : labels_) {
    const std::string text = table_->text(row, column);
    if (!are_marks_ || number_of(text) == 1)
      all.push_back(are_marks_ ? table_->columns()[column].name : text);
  }
  return all;
}

SplitRole LabelColumns::split(std::size_t row) const {
  return split_ ? split_of_folder(table_->text(row, *split_)).role : SplitRole::none;
}

std::vector<std::string> split_labels(std::string_view cell, const std::string& separator) {
  // A list as Python prints it.
  const bool is_printed = cell.starts_with('[') && cell.ends_with(']');
  if (is_printed) cell = cell.substr(1, cell.size() - 2);
  std::vector<std::string> labels;
  while (!cell.empty()) {
    const std::size_t end = std::min(cell.find(separator), cell.size());
    std::string_view label = trim(cell.substr(0, end));
    if (is_printed && label.size() > 1 && (label[0] == '\'' || label[0] == '"'))
      label = label.substr(1, label.size() - 2);
    if (!label.empty()) labels.emplace_back(label);
    cell.remove_prefix(std::min(end + separator.size(), cell.size()));
  }
  return labels;
}

std::optional<std::string> label_separator(std::span<const std::string> cells,
                                           const std::string& column, const std::string& chosen) {
  if (!chosen.empty())
    return chosen == "none" ? std::nullopt : std::optional(chosen == "space" ? " " : chosen);
  const std::set<std::string_view> different(cells.begin(), cells.end());
  const auto is_printed = [](std::string_view cell) {
    return cell.starts_with('[') && cell.ends_with(']');
  };
  if (!different.empty() && std::ranges::all_of(different, is_printed)) return ",";
  const bool is_plural = lower_case(column).ends_with('s') &&
                         !lower_case(column).ends_with("class") && lower_case(column) != "species";
  for (const char* separator : {"|", ";", ","}) {
    if (separates_labels(different, separator, is_plural)) return separator;
  }
  if (!separates_labels(different, " ", is_plural)) return std::nullopt;
  const auto has_letters = [](std::string_view cell) {
    return cell.find_first_not_of("0123456789 ") != std::string_view::npos;
  };
  if (is_plural || std::ranges::none_of(different, has_letters)) return " ";
  throw ConfigError(fmt::format(
      "in the column '{}', a cell with spaces could be one class or several labels. Pass "
      "--label_separator=none for the first, or --label_separator=space for the second.",
      column));
}

void LabelSpace::add_classes(const std::set<std::string>& names) {
  for (const std::string& name : names) {
    if (labels_.try_emplace(name_key(name), std::ssize(names_)).second) names_.push_back(name);
  }
}

LabelSpace::LabelSpace(std::span<const std::vector<std::string>> training,
                       std::span<const std::vector<std::string>> others,
                       std::vector<std::string> known, bool are_vectors)
    : names_(std::move(known)) {
  std::array<std::set<std::string>, 2> found;
  bool has_several = false;
  for (std::size_t side = 0; side < found.size(); ++side) {
    for (const std::vector<std::string>& own : side == 0 ? training : others) {
      found[side].insert(own.begin(), own.end());
      has_several |= own.size() > 1;
      length_ = std::max(length_, std::ssize(own));
    }
  }
  const auto are_all = [&](const auto& suits) {
    return std::ranges::all_of(found[0], suits) && std::ranges::all_of(found[1], suits);
  };
  const bool are_numbers =
      are_all([](const std::string& text) { return number_of(text).has_value(); });
  if (are_vectors || (are_numbers && !are_all(is_whole))) {
    kind_ = has_several ? Kind::numbers : Kind::number;
    names_.clear();
    return;
  }
  kind_ = has_several ? Kind::several_classes : Kind::one_class;
  for (const std::string& name : names_) labels_.try_emplace(name_key(name), std::ssize(labels_));
  const bool are_known =
      are_all([&](const std::string& name) { return labels_.contains(name_key(name)); });
  if (are_numbers && (!are_known || names_.empty())) {
    labels_.clear();
    length_ = std::ssize(names_);
    for (const std::set<std::string>& side : found) {
      for (const std::string& text : side) length_ = std::max(length_, label_of(text) + 1);
    }
    if (has_several && length_ > most_unnamed_classes)
      throw ConfigError(
          fmt::format("an image has several labels, and they go up to {}", length_ - 1));
    return;
  }
  add_classes(found[0]);
  add_classes(found[1]);
  length_ = std::ssize(names_);
}

Field LabelSpace::field() const {
  if (kind_ == Kind::one_class) return {"label", DType::int64, {}, FieldRole::label};
  return {"label", DType::float32, kind_ == Kind::number ? Shape() : Shape{length_}};
}

std::int64_t LabelSpace::label_of(const std::string& name) const {
  return labels_.empty() ? static_cast<std::int64_t>(number_of(name).value_or(no_label))
                         : labels_.at(name_key(name));
}

std::int64_t LabelSpace::label(std::span<const std::string> own) const {
  return own.empty() ? no_label : label_of(own[0]);
}

std::vector<float> LabelSpace::values(std::span<const std::string> own) const {
  std::vector<float> all(kind_ == Kind::several_classes ? length_ : 0);
  for (const std::string& text : own) {
    const std::optional<double> number =
        kind_ == Kind::several_classes ? label_of(text) : number_of(text);
    if (!number || (kind_ == Kind::several_classes && *number < 0)) return {};
    if (kind_ == Kind::several_classes) {
      all[static_cast<std::size_t>(*number)] = 1;
    } else {
      all.push_back(static_cast<float>(*number));
    }
  }
  return all;
}

}  // namespace stoker::detail
