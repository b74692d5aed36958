#include "stoker/pipeline/text/tokens.h"

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/core/catalog_access.h"
#include "stoker/pipeline/formats/read_plan.h"
#include "stoker/pipeline/text/wide_registers.h"

namespace stoker::text::detail {

// Clang leaves out fmt's code where only a function with clones needs it. So these two stand apart,
// with external linkage.
// NOLINTBEGIN(misc-use-internal-linkage)
[[noreturn, gnu::noinline]] void refuse_token(long double token) {
  throw DataError(fmt::format("it has the token {:.0f}, and a token is from 0 to 2^31 - 1", token));
}

[[noreturn, gnu::noinline]] void refuse_type(DType dtype) {
  throw DataError(fmt::format("tokens are whole numbers, and these are {}", to_string(dtype)));
}
// NOLINTEND(misc-use-internal-linkage)

namespace {

template <class Stored>
[[gnu::always_inline]] inline void widen_as(std::span<const std::byte> stored,
                                            std::span<Token> out) {
  const auto load = [&](std::size_t index) {
    Stored value = 0;
    std::memcpy(&value, stored.data() + index * sizeof(Stored), sizeof(Stored));
    return value;
  };
  const auto is_token = [](Stored value) { return value >= 0 && std::cmp_less(value, masked); };
  // A sign or a high bit in any of them shows in this, so the loop needs no branch.
  Stored all_bits = 0;
  for (std::size_t i = 0; i < out.size(); ++i) {
    all_bits |= load(i);
    out[i] = static_cast<Token>(static_cast<std::make_unsigned_t<decltype(load(i))>>(load(i)));
  }
  for (std::size_t i = 0; !is_token(all_bits); ++i) {
    if (!is_token(load(i))) refuse_token(load(i));
  }
}

STOKER_WIDE_REGISTERS void widen_any(DType dtype, std::span<const std::byte> stored,
                                     std::span<Token> out) {
  switch (dtype) {
    case DType::boolean:
    case DType::uint8:
      widen_as<std::uint8_t>(stored, out);
      break;
    case DType::int8:
      widen_as<std::int8_t>(stored, out);
      break;
    case DType::uint16:
      widen_as<std::uint16_t>(stored, out);
      break;
    case DType::int16:
      widen_as<std::int16_t>(stored, out);
      break;
    case DType::uint32:
      widen_as<std::uint32_t>(stored, out);
      break;
    case DType::int32:
      widen_as<std::int32_t>(stored, out);
      break;
    case DType::uint64:
      widen_as<std::uint64_t>(stored, out);
      break;
    case DType::int64:
      widen_as<std::int64_t>(stored, out);
      break;
    default:
      refuse_type(dtype);
  }
}

class TokenReader final : public FieldReader {
 public:
  explicit TokenReader(const DataInfo& data)
      : dtype_(data.fields[0].dtype), may_be_masked_(data.format == documents_format) {}

  void read(const Record& record, std::span<Value> values) override {
    Value value{.found = true, .dtype = dtype_, .bytes = record.bytes.span()};
    if (may_be_masked_) {
      plain_.resize(tokens_in(record.bytes).size());
      std::ranges::transform(tokens_in(record.bytes), plain_.begin(),
                             [](Token token) { return token & ~masked; });
      value = Value::of<Token>(plain_);
    }
    std::ranges::fill(values, value);
  }

 private:
  DType dtype_;
  bool may_be_masked_;
  std::vector<Token> plain_;
};

class TokenDocument final : public RecordParser {
 public:
  std::unique_ptr<FieldReader> reader(const DataInfo& data, const Schema& wanted) const override {
    for (const Field& field : wanted) index_of(data.fields, field.name);
    return std::make_unique<TokenReader>(data);
  }

  Schema default_fields(const DataInfo& data) const override {
    Schema fields = data.fields;
    fields[0].dtype = DType::int64;
    return fields;
  }

  std::string why_no_labelled_images(const DataInfo& /*data*/) const override {
    return "the data is tokens, and no labelled images";
  }
};

constinit const TokenDocument token_document{};

class DerivedCatalog final : public Catalog {
 public:
  DerivedCatalog(const Catalog& stored, DataInfo info) : stored_(stored.shared_from_this()) {
    info_ = std::move(info);
    files_.assign(stored.files().begin(), stored.files().end());
  }

  Location locate(const Identity& identity, std::uint64_t offset) const override {
    return stored_->locate(identity, offset);
  }
  stoker::detail::Records read(const stoker::detail::ReadPlan& /*plan*/) const override {
    throw ConfigError("tokens that were made of records can be read only through their own flow");
  }

 private:
  std::shared_ptr<const Catalog> stored_;
};

}  // namespace

const RecordParser* const token_encoding = &token_document;

void widen(DType dtype, std::span<const std::byte> stored, std::span<Token> out) {
  widen_any(dtype, stored, out);
}

std::optional<Token> eos_of(const Options& options) {
  if (!options.eos_token)
    return options.tokenizer ? options.tokenizer->traits().eos_token : std::nullopt;
  if (*options.eos_token == no_token) return std::nullopt;
  if (*options.eos_token < 0 || std::cmp_greater_equal(*options.eos_token, masked))
    throw ConfigError(fmt::format("eos_token is {}, which can be no token", *options.eos_token));
  return static_cast<Token>(*options.eos_token);
}

std::string eos_words(const Options& options) {
  const std::optional<Token> eos = eos_of(options);
  return eos ? std::to_string(*eos) : "none";
}

std::shared_ptr<const Catalog> derived_catalog(const Catalog& stored, DataInfo info) {
  auto derived = std::make_shared<DerivedCatalog>(stored, std::move(info));
  stoker::detail::CatalogAccess::inherit(*derived, stored);
  return derived;
}

}  // namespace stoker::text::detail
