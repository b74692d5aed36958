// The verbs, which choose the way from a data set to its rows.

#include "stoker/pipeline/text/packing.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/dataset/dataset_access.h"
#include "stoker/pipeline/dataset/mixture.h"
#include "stoker/pipeline/text/documents.h"
#include "stoker/pipeline/text/indexed_rows.h"
#include "stoker/pipeline/text/pack_stage.h"
#include "stoker/pipeline/text/packed_row.h"

namespace stoker::text {
namespace detail {
namespace {

using stoker::detail::DatasetAccess;
using stoker::detail::leaves_of;
using CatalogPointer = std::shared_ptr<const Catalog>;

std::vector<Segment> segments_of(const Pieces& pieces) {
  std::vector<Segment> segments;
  segments.reserve(pieces.size());
  for (const Piece& piece : pieces) {
    segments.push_back({.length = static_cast<std::uint32_t>(piece.length),
                        .source = piece.identity.source - pieces[0].identity.source,
                        .begins_document = piece.begin == 0,
                        .is_cut = piece.begin + piece.length < piece.whole});
  }
  return segments;
}

// For what `tokenize` has made.
DocumentForm documents_in_memory(const Options& options) {
  return {.length = [](const Record& document,
                       const Identity& /*identity*/) { return tokens_in(document.bytes).size(); },
          .make_row =
              [options, pool = token_pool()](const Pieces& pieces) {
                const PackedRow row(segments_of(pieces), options, pool.get());
                auto out = row.tokens().begin();
                for (std::size_t i = 0; i < pieces.size(); ++i) {
                  const std::span<const Token> all = tokens_in(pieces[i].record.bytes);
                  out = std::ranges::copy(all.subspan(pieces[i].begin, row.segments()[i].tokens()),
                                          out)
                            .out;
                }
                return Record{row.bytes(), pieces[0].record.offset};
              }};
}

// Documents whose lengths an index tells. They are packed unread, so that a worker then fetches the
// tokens of its own rows alone.
class DocumentsInFiles {
 public:
  DocumentsInFiles(const CatalogPointer& data, const Options& options)
      : options_(options), eos_(eos_of(options)) {
    for (const CatalogPointer& source : leaves_of(data)) {
      const auto& tokens = dynamic_cast<const TokenCatalog&>(*source);
      sources_.push_back({tokens.dtype(), eos_ && tokens.lacks_end_token(*eos_)});
    }
  }

  std::uint64_t length(const Record& document, const Identity& identity) const {
    const Source& source = sources_[identity.source];
    return document.unfetched / size_of(source.dtype) + (source.lacks_end ? 1 : 0);
  }

  Record make_row(const Pieces& pieces) const {
    std::vector<Segment> segments = segments_of(pieces);
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      const Piece& piece = pieces[i];
      const std::size_t width = size_of(sources_[piece.identity.source].dtype);
      segments[i].stored = static_cast<std::uint32_t>(std::min<std::uint64_t>(
          segments[i].tokens(), piece.record.unfetched / width - piece.begin));
      segments[i].file = piece.identity.file;
      segments[i].offset = piece.record.offset + piece.begin * width;
    }
    return {.bytes = PackedRow(segments, options_, nullptr).bytes(),
            .offset = pieces[0].record.offset,
            .unfetched = 1};
  }

  void fetch(const stoker::detail::Fetch& from_file, Record& record, const Identity& identity,
             const std::stop_token& stop) const {
    const PackedRow row(PackedRow(record.bytes).segments(), options_, pool_.get());
    std::span<Token> rest = row.tokens();
    for (const Segment& segment : row.segments()) {
      const Identity place{.source = identity.source + segment.source, .file = segment.file};
      const DType dtype = sources_[place.source].dtype;
      Record stored{.offset = segment.offset, .unfetched = segment.stored * size_of(dtype)};
      if (segment.stored > 0) from_file(stored, place, stop);
      widen(dtype, stored.bytes.span(), rest.first(segment.stored));
      if (segment.stored < segment.tokens()) rest[segment.stored] = eos_.value_or(0);
      rest = rest.subspan(segment.tokens());
    }
    record = {row.bytes(), record.offset};
  }

 private:
  struct Source {
    DType dtype = DType::uint16;
    bool lacks_end = false;
  };

  Options options_;
  std::optional<Token> eos_;
  std::vector<Source> sources_;
  std::shared_ptr<BufferPool> pool_ = token_pool();
};

bool is_token_catalog(const CatalogPointer& data) {
  return dynamic_cast<const TokenCatalog*>(data.get()) != nullptr;
}

void check_usable(const Dataset& records) {
  if (!records.catalog())
    throw ConfigError("this data set has been used up: go on with what a verb returned");
}

// Gives each source of tokens records that are its documents.
Dataset with_stored_documents(Dataset records, const Options& options) {
  const bool is_fixed = DatasetAccess::needs_bytes(records);
  return DatasetAccess::read_otherwise(
      std::move(records), [&](const CatalogPointer& source) -> CatalogPointer {
        const std::shared_ptr<const TokenCatalog> tokens = as_token_catalog(source);
        if (!tokens || (tokens->has_documents() && is_fixed)) return source;
        if (tokens->has_documents()) return tokens;
        const std::optional<Token> eos = eos_of(options);
        if (!eos) {
          throw ConfigError(
              fmt::format("{} has no index of its documents. Give the token that separates them as "
                          "eos_token, or "
                          "pack it by concat, by itself.",
                          source->name()));
        }
        if (is_fixed) {
          throw ConfigError(fmt::format(
              "{} has no index, so its records are no documents, and no filter can come before its "
              "tokens are read. Put the filter after tokenize.",
              source->name()));
        }
        return separated_documents(*tokens, *eos);
      });
}

Dataset pack_in_turn(Dataset documents, const Options& options, bool is_unread) {
  const auto describe = [&](const CatalogPointer& stored) {
    return derived_catalog(*stored, rows_info(options));
  };
  const auto stages =
      [&, data = documents.catalog()](stoker::detail::Records stored) -> stoker::detail::Records {
    if (!is_unread)
      return {pack_documents(std::move(stored.flow), options, documents_in_memory(options))};
    const auto files = std::make_shared<DocumentsInFiles>(data, options);
    return {pack_documents(std::move(stored.flow), options,
                           {std::bind_front(&DocumentsInFiles::length, files),
                            std::bind_front(&DocumentsInFiles::make_row, files)}),
            std::bind_front(&DocumentsInFiles::fetch, files, std::move(stored.fetch))};
  };
  return DatasetAccess::recode(std::move(documents),
                               {.catalog = describe, .needs_bytes = !is_unread, .stages = stages});
}

}  // namespace
}  // namespace detail

Dataset tokenize(Dataset records, const Options& options) {
  detail::check_usable(records);
  return detail::make_documents(detail::with_stored_documents(std::move(records), options),
                                options);
}

Dataset pack(Dataset documents, const Options& options) {
  using namespace detail;
  constexpr std::uint64_t longest_row = std::uint64_t{1} << 26U;
  check_usable(documents);
  if (options.sequence_length == 0 || options.sequence_length > longest_row) {
    throw ConfigError(fmt::format("sequence_length is {}, but must be from 1 to {}",
                                  options.sequence_length, longest_row));
  }
  const CatalogPointer data = documents.catalog();
  const auto are_documents = [](const CatalogPointer& source) {
    return source->info().format == documents_format;
  };
  if (std::ranges::all_of(leaves_of(data), are_documents)) {
    if (options.tokenizer || options.eos_token || !options.text_field.empty() ||
        !options.prompt_field.empty())
      throw ConfigError("these are tokens already. Give the options of documents to tokenize.");
    return pack_in_turn(std::move(documents), options, /*is_unread=*/false);
  }

  // What is held out must be whole documents, if there are any.
  const bool is_free = !DatasetAccess::needs_bytes(documents);
  const auto tokens = is_free && !data->has_parts() ? as_token_catalog(data) : nullptr;
  if (tokens && options.packing == Packing::concat &&
      !(tokens->has_documents() && DatasetAccess::drops_records(documents))) {
    return DatasetAccess::read_otherwise(std::move(documents), [&](const CatalogPointer& /*own*/) {
      return indexed_rows(tokens, options);
    });
  }
  documents = with_stored_documents(std::move(documents), options);
  const bool is_unread =
      is_free && std::ranges::all_of(leaves_of(documents.catalog()), is_token_catalog);
  return pack_in_turn(
      is_unread ? std::move(documents) : make_documents(std::move(documents), options), options,
      is_unread);
}

}  // namespace stoker::text
