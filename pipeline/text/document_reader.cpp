#include "stoker/pipeline/text/document_reader.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "stoker/pipeline/core/numbers.h"
#include "stoker/pipeline/formats/field_names.h"
#include "stoker/pipeline/io/text.h"

namespace stoker::text::detail {
namespace {

using Names = std::initializer_list<std::string_view>;

// Each list is in the order of preference.
const Names id_names = {"input_ids", "tokens", "token_ids", "ids", "completion_ids"};
const Names text_names = {"text", "txt", "content", "document", "completion"};
const Names loss_mask_names = {"completion_mask", "assistant_masks", "loss_mask"};

bool holds_text(const Field& field) {
  return field.dtype == DType::string && field.shape.size() == 1 && field.role != FieldRole::image;
}

bool holds_ids(const Field& field) {
  const DTypeKind kind = kind_of(field.dtype);
  return field.shape.size() == 1 &&
         (kind == DTypeKind::signed_integer || kind == DTypeKind::unsigned_integer);
}

const Field* first_named(const Schema& fields, Names names, bool (*suits)(const Field&)) {
  for (const std::string_view name : names) {
    const auto found = std::ranges::find_if(fields, [&](const Field& field) {
      return suits(field) && stoker::detail::lower_case(field.name) == name;
    });
    if (found != fields.end()) return &*found;
  }
  return nullptr;
}

// Where each record names its own fields, one may be there that the first records lack.
Field field_named(const DataInfo& data, const std::string& name, bool as_text) {
  if (data.encoding->is_self_describing() && find_field(data.fields, name) == nullptr &&
      !data.is_table)
    return {name, as_text ? DType::string : DType::int64, {Field::varies}};
  const Field& field = data.fields[index_of(data.fields, name)];
  if (holds_text(field) || holds_ids(field) || (field.shape.empty() && !data.is_table))
    return field;
  throw ConfigError(
      fmt::format("the field {} is neither one text nor a list of ids", to_string(field)));
}

Field main_field(const DataInfo& data, const Options& options) {
  const bool as_text = options.tokenizer != nullptr;
  if (!options.text_field.empty()) return field_named(data, options.text_field, as_text);
  const Field* text = first_named(data.fields, text_names, holds_text);
  if (const Field* completion = first_named(data.fields, {"completion"}, holds_text);
      completion != nullptr && first_named(data.fields, {"prompt"}, holds_text) != nullptr) {
    text = completion;
  }
  const Field* ids = first_named(data.fields, id_names, holds_ids);
  if (text != nullptr && (as_text || ids == nullptr)) return *text;
  if (ids != nullptr) return *ids;
  std::vector<std::string> names;
  for (const Field& field : data.fields) {
    if (field.name.starts_with("messages.") || field.name.starts_with("conversations.")) {
      throw ConfigError(
          "the records are chats. Apply the tokenizer's chat template first, and store its text, "
          "or "
          "its input_ids and assistant_masks. --text_field takes another field.");
    }
    if (as_text && stoker::detail::has_metadata_name(field.name)) continue;
    if (as_text ? holds_text(field) && field.name != options.prompt_field : holds_ids(field))
      names.push_back(field.name);
  }
  if (names.size() == 1) return field_named(data, names[0], as_text);
  if (names.size() > 1) {
    throw ConfigError(fmt::format(
        "several fields could be the document. Choose one: --text_field={}. --prompt_field puts "
        "another before it.",
        fmt::join(names, ", or --text_field=")));
  }
  throw ConfigError(fmt::format(
      "the data has no field of text for a tokenizer, and no list of ids. It has {}. --text_field "
      "names one.",
      data.fields.empty() ? "no fields" : to_string(data.fields)));
}

Field as_wanted(const Field& field) {
  if (field.dtype == DType::string) return {field.name, DType::string, {}, FieldRole::text};
  return {field.name, DType::int64, {Field::varies}};
}

}  // namespace

DocumentFields::DocumentFields(const DataInfo& data, const Options& options) {
  const Field main = main_field(data, options);
  is_text = main.dtype == DType::string;
  if (is_text && !options.tokenizer) {
    throw ConfigError(fmt::format(
        "the field '{}' is text, which needs a tokenizer. Python's loaders take one as tokenizer=, "
        "and stoker.write_tokens stores the result for the commands.",
        main.name));
  }
  std::string prompt = options.prompt_field;
  if (prompt.empty() && stoker::detail::lower_case(main.name).starts_with("completion")) {
    const Field* found =
        first_named(data.fields, {"prompt", "prompt_ids"}, is_text ? holds_text : holds_ids);
    if (found != nullptr) prompt = found->name;
  }
  if (!prompt.empty()) wanted.push_back(as_wanted(field_named(data, prompt, is_text)));
  if (!prompt.empty() && (wanted[0].dtype == DType::string) != is_text)
    throw ConfigError(
        fmt::format("'{}' and '{}' must both be text, or both ids", prompt, main.name));
  wanted.push_back(as_wanted(main));
  parts = wanted.size();
  if (is_text) return;

  const auto add = [&](std::string_view name) {
    const Field* field = find_field(data.fields, name);
    const bool is_there = field != nullptr && field->shape.size() == 1 &&
                          field->name != main.name && field->dtype != DType::string;
    if (is_there) wanted.push_back(as_wanted(*field));
    return is_there;
  };
  has_attention_mask = add("attention_mask");
  if (!options.mask_prompts) return;
  has_labels = add("labels");
  std::ranges::for_each(loss_mask_names, add);
}

DocumentReader::DocumentReader(const DataInfo& data, const DocumentFields& fields,
                               const Options& options)
    : fields_(&fields),
      reader_(data.encoding->reader(data, fields.wanted)),
      values_(fields.wanted.size()),
      eos_(eos_of(options)),
      prompt_mark_(options.mask_prompts ? masked : 0),
      traits_(options.tokenizer ? options.tokenizer->traits() : Tokenizer::Traits()) {}

void DocumentReader::read(const Record& record) {
  reader_->read(record, values_);
  for (std::size_t i = 0; i < values_.size(); ++i) {
    const std::string& name = fields_->wanted[i].name;
    if (!values_[i].found) throw DataError(fmt::format("'{}' is null or missing", name));
    if (fields_->is_text && values_[i].strings.size() != 1)
      throw DataError(fmt::format("'{}' should be one text", name));
  }
}

// The buffer has room for one more than its `tokens`. The end has a loss if the last token does.
Buffer DocumentReader::ended(const Buffer& document, std::size_t tokens) const {
  const std::span<Token> all = tokens_in(document);
  const Token last = tokens > 0 ? all[tokens - 1] : 0;
  if (eos_ && (tokens == 0 || (last & ~masked) != *eos_)) all[tokens++] = *eos_ | (last & masked);
  return document.slice(0, tokens * sizeof(Token));
}

std::span<const Token> DocumentReader::flags_beside(std::size_t field, std::size_t tokens) {
  const Value& value = values_[field];
  if (value.size() != tokens) {
    throw DataError(fmt::format("'{}' has {} values for {} tokens", fields_->wanted[field].name,
                                value.size(), tokens));
  }
  flags_.resize(tokens);
  stoker::detail::convert_numbers(value.dtype, value.bytes, DType::uint32,
                                  std::as_writable_bytes(std::span(flags_)),
                                  fields_->wanted[field].name);
  return flags_;
}

void DocumentReader::apply_labels(const Value& labels, std::span<Token> tokens) {
  labels_.resize(labels.size());
  stoker::detail::convert_numbers(labels.dtype, labels.bytes, DType::int64,
                                  std::as_writable_bytes(std::span(labels_)), "labels");
  const auto agree = [](std::int64_t label, Token token) {
    return label == ignored_label || std::cmp_equal(label, token);
  };
  if (!std::ranges::equal(labels_, tokens, agree)) {
    throw DataError(
        "'labels' is not the ids with -100 in some places, so it cannot be packed with them. "
        "--nomask_prompts leaves it unread.");
  }
  for (std::size_t i = 0; i < tokens.size(); ++i) tokens[i] |= labels_[i] < 0 ? masked : 0;
}

Buffer DocumentReader::read_ids(const Record& record) {
  read(record);
  const Value& ids = values_[fields_->parts - 1];
  const std::size_t before = fields_->parts > 1 ? values_[0].size() : 0;
  const Buffer document((before + ids.size() + 1) * sizeof(Token));
  const std::span<Token> prompt = tokens_in(document).first(before);
  const std::span<Token> own = tokens_in(document).subspan(before, ids.size());
  if (before > 0) widen(values_[0].dtype, values_[0].bytes, prompt);
  for (Token& token : prompt) token |= prompt_mark_;
  widen(ids.dtype, ids.bytes, own);

  std::size_t field = fields_->parts + (fields_->has_attention_mask ? 1 : 0);
  if (fields_->has_labels) apply_labels(values_[field++], own);
  for (; field < values_.size(); ++field) {
    const std::span<const Token> has_loss = flags_beside(field, own.size());
    for (std::size_t i = 0; i < own.size(); ++i) own[i] |= has_loss[i] == 0 ? masked : 0;
  }
  std::size_t kept = own.size();
  if (fields_->has_attention_mask) {
    const std::span<const Token> is_real = flags_beside(fields_->parts, own.size());
    kept = 0;
    for (std::size_t i = 0; i < own.size(); ++i) {
      if (is_real[i] != 0) own[kept++] = own[i];
    }
  }
  return ended(document, before + kept);
}

void DocumentReader::read_texts(const Record& record, std::vector<std::string>& texts) {
  read(record);
  for (std::size_t i = 0; i < values_.size(); ++i) {
    if (!stoker::detail::is_utf8(values_[i].strings[0]))
      throw DataError(fmt::format("'{}' is not UTF-8", fields_->wanted[i].name));
  }
  for (const Value& value : values_) texts.emplace_back(value.strings[0]);
}

Buffer DocumentReader::join(std::span<const std::vector<Token>> parts) const {
  std::size_t count = traits_.before.size() + traits_.after.size();
  for (const std::vector<Token>& part : parts) count += part.size();
  const Buffer document((count + 1) * sizeof(Token));
  std::span<Token> rest = tokens_in(document);
  const auto append = [&](std::span<const Token> tokens, Token mark) {
    widen(DType::uint32, std::as_bytes(tokens), rest.first(tokens.size()));
    if (mark != 0) {
      for (Token& token : rest.first(tokens.size())) token |= mark;
    }
    rest = rest.subspan(tokens.size());
  };
  append(traits_.before, parts.size() > 1 ? prompt_mark_ : 0);
  if (parts.size() > 1) append(parts.front(), prompt_mark_);
  append(parts.back(), 0);
  append(traits_.after, 0);
  return ended(document, count);
}

}  // namespace stoker::text::detail
