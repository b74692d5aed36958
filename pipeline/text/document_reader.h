#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "stoker/pipeline/text/tokens.h"

namespace stoker::text::detail {

/// Which of a data set's fields make a document.
struct DocumentFields {
  /// Throws ConfigError if none does, or if several could.
  DocumentFields(const DataInfo& data, const Options& options);

  bool is_text = false;
  /// The prompt if there is one, and then the text or the ids. The others follow.
  Schema wanted;
  std::size_t parts = 1;
  /// Whether each of the others is there, in this order: a mask that is 0 for padding, the labels,
  /// and masks that are 0 where there is no loss.
  bool has_attention_mask = false;
  bool has_labels = false;
};

/// Makes one record after another a document.
class DocumentReader {
 public:
  /// The data and the fields must outlive it.
  DocumentReader(const DataInfo& data, const DocumentFields& fields, const Options& options);

  const DocumentFields& fields() const noexcept { return *fields_; }

  /// For ids. Throws DataError, as the next one does.
  Buffer read_ids(const Record& record);

  /// For text: it adds the text of each part, which `join` then takes as tokens.
  void read_texts(const Record& record, std::vector<std::string>& texts);
  Buffer join(std::span<const std::vector<Token>> parts) const;

 private:
  void read(const Record& record);
  std::span<const Token> flags_beside(std::size_t field, std::size_t tokens);
  void apply_labels(const Value& labels, std::span<Token> tokens);
  Buffer ended(const Buffer& document, std::size_t tokens) const;

  const DocumentFields* fields_;
  std::unique_ptr<FieldReader> reader_;
  std::vector<Value> values_;
  std::optional<Token> eos_;
  Token prompt_mark_;
  Tokenizer::Traits traits_;
  std::vector<Token> flags_;
  std::vector<std::int64_t> labels_;
};

}  // namespace stoker::text::detail
