#include "stoker/pipeline/text/token_catalog.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/core/catalog_access.h"
#include "stoker/pipeline/core/located.h"
#include "stoker/pipeline/formats/shards.h"
#include "stoker/pipeline/io/content_sample.h"
#include "stoker/pipeline/io/remote/names.h"
#include "stoker/pipeline/text/document_index.h"
#include "stoker/pipeline/text/tokens.h"
#include "stoker/runtime/sources.h"

namespace stoker::text::detail {
namespace {

using stoker::detail::ReadPlan;
using stoker::detail::Records;

class StoredDocuments final : public stoker::detail::CatalogSource<IndexedSource<Record>> {
 public:
  explicit StoredDocuments(const TokenCatalog& data)
      : CatalogSource(data.shared_from_this()), data_(&data), firsts_{0} {
    for (const TokenFile& file : data.token_files())
      firsts_.push_back(firsts_.back() + file.records);
  }

  std::vector<std::uint64_t> content_hashes() const override {
    return stoker::detail::sample_content(data_->files());
  }
  std::size_t prepare(std::size_t budget) override {
    return index_.emplace(data_->token_files(), budget).size_bytes();
  }

  std::uint64_t size() const override { return firsts_.back(); }
  Identity identify(std::uint64_t index) const override {
    const auto first = std::ranges::upper_bound(firsts_, index) - 1;
    return {.file = static_cast<std::uint32_t>(first - firsts_.begin()), .record = index - *first};
  }

  Record get(std::uint64_t index, const std::stop_token& stop) const override {
    const Identity identity = identify(index);
    const TokenFile& file = data_->token_files()[identity.file];
    return stoker::detail::in_file(file.file, [&] {
      const DocumentIndex::Block block = index_->block_of(identity.file, identity.record, stop);
      const auto bounds = block.starts.subspan(identity.record - block.first);
      return Record{.offset = file.byte_of(bounds[0]),
                    .unfetched = (bounds[1] - bounds[0]) * size_of(file.dtype)};
    });
  }

  void fetch(Record& record, const Identity& identity, const std::stop_token& stop) const {
    if (record.unfetched > data_->limits().max_record_size) {
      throw DataError(fmt::format("the document has {} bytes, above --max_record_size={}",
                                  record.unfetched, data_->limits().max_record_size));
    }
    record.bytes = Buffer(std::exchange(record.unfetched, 0));
    index_->read(identity.file, record.offset, record.bytes.span(), stop);
  }

 private:
  const TokenCatalog* data_;
  std::vector<std::uint64_t> firsts_;
  std::optional<DocumentIndex> index_;
};

class SeparatedReader final : public Reader<Record> {
 public:
  SeparatedReader(const TokenFile& file, Token eos) : file_(&file), eos_(eos) {}

  bool seek(std::uint64_t offset) override {
    next_ = std::min(offset, file_->tokens);
    return true;
  }

  bool read(RecordSink<Record>& out) override {
    constexpr std::uint64_t longest_document = std::uint64_t{1} << 24U;
    const std::size_t width = size_of(file_->dtype);
    const std::uint64_t before = next_;
    for (std::uint64_t reach = out.wanted_bytes() / width; next_ == before && next_ < file_->tokens;
         reach *= 2) {
      const Buffer stored(std::min({reach, longest_document, file_->tokens - next_}) * width);
      std::vector<Token> tokens(stored.size() / width);
      stoker::detail::in_file(file_->file, [&] {
        stoker::detail::File(file_->file, out.stop_token())
            .read(file_->byte_of(next_), stored.span());
        widen(file_->dtype, stored.span(), tokens);
      });
      const auto give = [&](std::uint64_t end) {
        const std::uint64_t begin = std::exchange(next_, before + end) - before;
        out.add({Buffer::copy_of(stored.span().subspan(begin * width, (end - begin) * width)),
                 file_->byte_of(before + begin)},
                next_);
      };
      for (auto at = tokens.begin(); (at = std::find(at, tokens.end(), eos_)) != tokens.end();)
        give(++at - tokens.begin());
      const bool is_last = before + tokens.size() == file_->tokens;
      if (is_last ? next_ < file_->tokens : next_ == before && reach >= longest_document)
        give(tokens.size());
    }
    return next_ < file_->tokens;
  }

 private:
  const TokenFile* file_;
  Token eos_;
  std::uint64_t next_ = 0;
};

class SeparatedCatalog final : public stoker::detail::ShardCatalog {
 public:
  SeparatedCatalog(const TokenCatalog& tokens, Token eos)
      : ShardCatalog({tokens.files().begin(), tokens.files().end()}, tokens.info(),
                     tokens.limits()),
        token_files_(tokens.token_files().begin(), tokens.token_files().end()),
        eos_(eos) {
    info_.format = fmt::format("tokens-ending-in-{}", eos);
    info_.records.reset();
  }

  std::unique_ptr<Reader<Record>> reader(const DataFile& file,
                                         const stoker::detail::ReaderTuning& /*tuning*/,
                                         BufferPool& /*pool*/) const override {
    return std::make_unique<SeparatedReader>(token_files_[&file - files_.data()], eos_);
  }

  void fetch(const DataFile& file, Record& record, BufferPool& /*pool*/,
             const std::stop_token& stop) const override {
    record.bytes = Buffer(std::exchange(record.unfetched, 0));
    stoker::detail::File(file, stop).read(record.offset, record.bytes.span());
  }

 private:
  std::vector<TokenFile> token_files_;
  Token eos_;
};

// By its first `documents`.
bool mostly_lack_end(const TokenFile& file, Token eos, std::uint64_t documents) {
  const DocumentIndex index({&file, 1}, SIZE_MAX);
  const Buffer stored(size_of(file.dtype));
  int surplus = 0;
  stoker::detail::in_file(file.file, [&] {
    for (std::uint64_t record = 0; record < std::min(file.records, documents); ++record) {
      const DocumentIndex::Block block = index.block_of(0, record, {});
      const auto bounds = block.starts.subspan(record - block.first);
      if (bounds[0] == bounds[1]) continue;
      Token last = 0;
      index.read(0, file.byte_of(bounds[1] - 1), stored.span(), {});
      widen(file.dtype, stored.span(), {&last, 1});
      surplus += last != eos ? 1 : -1;
    }
  });
  return surplus >= 0;
}

std::shared_ptr<const Catalog> open_tokens(std::vector<DataFile> files,
                                           const OpenOptions& options) {
  return std::make_shared<TokenCatalog>(files, options);
}

bool tells_its_tokens(const DataFile& file, std::string_view head) {
  return is_llm_c(head) || is_megatron(file, head);
}

bool may_be_tokens(const DataFile& file, std::string_view head) {
  const std::string ending =
      stoker::detail::lower_case_extension(stoker::detail::private_name(file));
  return ending == ".bin" || ending == ".npy" || tells_its_tokens(file, head);
}

}  // namespace

const Format& token_format(bool has_dtype) {
  static constexpr Format told{"tokens", "files of tokens", nullptr, open_tokens, tells_its_tokens};
  static constexpr Format bare{"tokens", "files of tokens", nullptr, open_tokens, may_be_tokens};
  return has_dtype ? bare : told;
}

TokenCatalog::TokenCatalog(std::span<const DataFile> files, const OpenOptions& options)
    : token_files_(open_token_files(files, options)), limits_(options.limits) {
  may_have_labels_ = false;
  info_ = {.format = "tokens",
           .encoding = token_encoding,
           .records = 0,
           .fields = {{"input_ids", dtype(), {Field::varies}, FieldRole::tokens}}};
  for (const TokenFile& file : token_files_) {
    files_.push_back(file.file);
    *info_.records += file.records;
  }
  for (const TokenFile& file : token_files_) {
    if (file.index) files_.push_back(*file.index);
  }
}

bool TokenCatalog::lacks_end_token(Token eos) const {
  std::array<const TokenFile*, 2> examples{};  // With it, and without.
  for (const TokenFile& file : token_files_) {
    if (!file.has_documents || file.tokens == 0) continue;
    const std::uint64_t documents = examples[0] == examples[1] ? 16 : 3;
    examples[mostly_lack_end(file, eos, documents) ? 1 : 0] = &file;
  }
  if (examples[0] == nullptr || examples[1] == nullptr) return examples[1] != nullptr;
  throw ConfigError(fmt::format(
      "the documents of {} end with the eos_token, and those of {} do not. To mix them, give each "
      "its own --data, and --data_weights.",
      examples[0]->file.path, examples[1]->file.path));
}

Records TokenCatalog::read(const ReadPlan& plan) const {
  const auto source = std::make_shared<StoredDocuments>(*this);
  return {from_index(source, stoker::detail::suited_to(*this, plan.source)),
          std::bind_front(&StoredDocuments::fetch, source)};
}

std::shared_ptr<const TokenCatalog> as_token_catalog(const std::shared_ptr<const Catalog>& data) {
  const DataInfo& info = data->info();
  if ((info.format != "npy" && info.format != "arrays") || info.fields.size() != 1)
    return std::dynamic_pointer_cast<const TokenCatalog>(data);
  auto tokens = std::make_shared<TokenCatalog>(
      data->files(), stoker::detail::CatalogAccess::origin(*data).options);
  stoker::detail::CatalogAccess::inherit(*tokens, *data);
  return tokens;
}

std::shared_ptr<const Catalog> separated_documents(const TokenCatalog& tokens, Token eos) {
  auto documents = std::make_shared<SeparatedCatalog>(tokens, eos);
  stoker::detail::CatalogAccess::layout(*documents) = tokens.layout();
  return documents;
}

}  // namespace stoker::text::detail
