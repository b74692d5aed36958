// The stage that replaces each record by its tokens.

#include "stoker/pipeline/text/documents.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/core/located.h"
#include "stoker/pipeline/dataset/dataset_access.h"
#include "stoker/pipeline/dataset/idle_list.h"
#include "stoker/pipeline/dataset/mixture.h"
#include "stoker/pipeline/text/document_reader.h"

namespace stoker::text::detail {
namespace {

using stoker::detail::Element;

// As a record's label, it says that the record is a document already. A job can end early, and the
// next is then given what is left of its inputs.
constexpr std::int64_t is_done = INT64_MIN;

// The body of a map stage. All its work is in `prepare`, which sees a job's records at once.
class Tokenizing {
 public:
  Tokenizing(std::shared_ptr<const Catalog> data, Options options)
      : data_(std::move(data)), options_(std::move(options)) {
    for (const std::shared_ptr<const Catalog>& source : stoker::detail::leaves_of(data_))
      sources_.push_back({&source->info(), DocumentFields(source->info(), options_)});
  }

  bool has_text() const {
    return std::ranges::any_of(sources_, [](const Source& one) { return one.fields.is_text; });
  }

  stoker::detail::Prepared prepare(stoker::detail::Slices<Record>& inputs, std::uint64_t /*key*/,
                                   std::size_t /*most_bytes*/, const std::stop_token& stop) const {
    const auto began = std::chrono::steady_clock::now();
    stoker::detail::IdleList<Readers>::Loan readers(*idle_, [] { return Readers(); });
    std::vector<Waiting> waiting;
    std::vector<std::string> texts;
    for (const stoker::detail::Slice<Record>& slice : inputs.parts) {
      for (Element<Record>& element : slice.elements) {
        if (element.value() == nullptr || element.value()->label == is_done) continue;
        attempt(element, [&](Record& record) {
          DocumentReader& reader = reader_for(element.identity, *readers);
          if (!reader.fields().is_text) {
            record = {reader.read_ids(record), record.offset, is_done};
            return;
          }
          reader.read_texts(record, texts);
          waiting.push_back({&element, &reader, texts.size() - reader.fields().parts});
        });
      }
    }
    if (waiting.empty()) return {};
    encode(waiting, std::vector<std::string_view>(texts.begin(), texts.end()), stop);
    // A call can have a cost of its own, such as a wait for Python's lock, so these jobs are
    // longer.
    constexpr double times_longer = 16;
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - began;
    return {.seconds = spent.count() / times_longer};
  }

  void operator()(Record&& record, stoker::detail::Chunk<Record>& out, Context& context) const {
    record.label = 0;
    out.add(context.identity(), std::move(record));
  }

  void save(stoker::detail::StateWriter& state) const {
    state.section("tokenize");
    write_or_check(state);
  }
  void restore(stoker::detail::StateReader& state) const {
    state.section("tokenize");
    write_or_check(state);
  }

 private:
  template <class State>
  void write_or_check(State& state) const {
    state.setting("tokenizer", options_.tokenizer ? options_.tokenizer->traits().fingerprint : 0);
    state.setting("eos_token", eos_words(options_));
  }

  struct Source {
    const DataInfo* info = nullptr;
    DocumentFields fields;
  };
  using Readers = std::map<std::uint32_t, DocumentReader>;
  struct Waiting {
    Element<Record>* element = nullptr;
    const DocumentReader* reader = nullptr;
    std::size_t first_text = 0;
  };

  DocumentReader& reader_for(const Identity& identity, Readers& readers) const {
    const std::uint32_t index = data_->has_parts() ? identity.source : 0;
    const Source& source = sources_.at(index);
    return readers.try_emplace(index, *source.info, source.fields, options_).first->second;
  }

  // An error takes the record's place.
  template <class Action>
  void attempt(Element<Record>& element, const Action& action) const {
    try {
      stoker::detail::at_record(*data_, element.identity, element.value()->offset,
                                [&] { action(*element.value()); });
    } catch (...) {
      element = {element.identity, stoker::detail::Failure{std::current_exception()}};
    }
  }

  std::vector<std::vector<Token>> checked_encode(std::span<const std::string_view> texts,
                                                 const std::stop_token& stop) const {
    std::vector<std::vector<Token>> tokens = options_.tokenizer->encode(texts, stop);
    if (tokens.size() == texts.size()) return tokens;
    throw ConfigError(fmt::format(
        "the tokenizer gave {} lists for {} texts. It is given a list of texts, and must give a "
        "list of ids for each.",
        tokens.size(), texts.size()));
  }

  void encode(std::span<const Waiting> waiting, std::span<const std::string_view> texts,
              const std::stop_token& stop) const {
    std::vector<std::vector<Token>> all;
    try {
      all = checked_encode(texts, stop);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): each is tried alone below.
    }
    for (const Waiting& one : waiting) {
      const std::size_t parts = one.reader->fields().parts;
      attempt(*one.element, [&](Record& record) {
        if (stop.stop_requested()) throw Cancelled("the pipeline was cancelled");
        record = {all.empty()
                      ? one.reader->join(checked_encode(texts.subspan(one.first_text, parts), stop))
                      : one.reader->join(std::span(all).subspan(one.first_text, parts)),
                  record.offset, is_done};
      });
    }
  }

  std::shared_ptr<const Catalog> data_;
  Options options_;
  std::vector<Source> sources_;
  std::unique_ptr<stoker::detail::IdleList<Readers>> idle_ =
      std::make_unique<stoker::detail::IdleList<Readers>>();
};

}  // namespace

Dataset make_documents(Dataset records, const Options& options) {
  using namespace stoker::detail;
  const auto describe = [](const std::shared_ptr<const Catalog>& stored) {
    return derived_catalog(
        *stored, {.format = std::string(documents_format),
                  .encoding = token_encoding,
                  .fields = {{"input_ids", DType::uint32, {Field::varies}, FieldRole::tokens}}});
  };
  const auto fields = [&](const DataInfo& data) {
    std::vector<std::string> names;
    for (const Field& field : DocumentFields(data, options).wanted) names.push_back(field.name);
    return names;
  };
  const auto stages = [&, data = records.catalog()](Records stored) {
    Tokenizing body(data, options);
    MapOptions work{.name = "tokenize"};
    if (body.has_text()) {
      const Tokenizer::Traits traits = options.tokenizer->traits();
      work.concurrency = traits.concurrency;
      work.execution = traits.execution;
    }
    return Records{flow_of(chain_of(std::move(stored.flow))
                               .then<MapStage<Record, Record, Tokenizing>>(
                                   Blueprint::Role::one_to_one, std::move(body), work,
                                   Outputs::exactly_one, /*salt=*/0))};
  };
  return DatasetAccess::recode(std::move(records),
                               {.catalog = describe, .fields = fields, .stages = stages});
}

}  // namespace stoker::text::detail
