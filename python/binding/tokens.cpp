#include "stoker/python/binding/tokens.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/vector.h>

#include "stoker/pipeline/input.h"
#include "stoker/pipeline/text/megatron_writer.h"
#include "stoker/pipeline/text/packing.h"
#include "stoker/pipeline/text/tokens.h"
#include "stoker/python/binding/chain.h"

namespace stoker::python {
namespace {

using text::Token;

class PythonTokenizer final : public text::Tokenizer {
 public:
  PythonTokenizer(const std::shared_ptr<Channel>& channel, Traits traits)
      : channel_(closed_with_last_copy(channel)), traits_(std::move(traits)) {}

  Traits traits() const override { return traits_; }

  std::vector<std::vector<Token>> encode(std::span<const std::string_view> texts,
                                         const std::stop_token& stop) const override {
    const auto request = std::make_shared<Request>();
    request->values.resize(1);
    request->texts.assign(texts.begin(), texts.end());
    if (!channel_->post_and_wait(request, stop)) throw Cancelled("the pipeline was cancelled");
    outcome_of(request->values[0]);
    return std::move(request->tokens);
  }

 private:
  std::shared_ptr<Channel> channel_;
  Traits traits_;
};

void make_tokenizer(ServedTokenizer* self, std::vector<Token> before, std::vector<Token> after,
                    std::optional<Token> eos_token, std::size_t concurrency,
                    std::uint64_t fingerprint) {
  const auto channel = std::make_shared<Channel>();
  new (self) ServedTokenizer{
      std::make_shared<PythonTokenizer>(
          channel, text::Tokenizer::Traits{std::move(before), std::move(after), eos_token,
                                           concurrency, Execution::blocking, fingerprint}),
      channel};
}

template <Dataset (*verb)(Dataset, const text::Options&)>
void add_verb(Chain& chain, const nb::list& flags, const ServedTokenizer* served) {
  text::Options options = parse_input_options(from_texts(flags)).tokens;
  if (served != nullptr) options.tokenizer = served->tokenizer;
  const Unlocked unlocked;
  chain.end = verb(std::move(std::get<Dataset>(chain.end)), options);
}

void add_document(text::MegatronWriter& writer, nb::handle document) {
  if (!nb::isinstance<PlacedRecord>(document)) {
    writer.add(tokens_from_python(document));
    return;
  }
  const auto& placed = nb::cast<const PlacedRecord&>(document);
  if (!placed.catalog || placed.catalog->info().format != text::detail::documents_format)
    throw ConfigError(
        "these records are no documents of tokens. Call tokenize first, and not pack.");
  writer.add(placed.record);
}

}  // namespace

std::vector<Token> tokens_from_python(nb::handle ids) {
  std::vector<Token> tokens(nb::len(ids));
  nb::ndarray<const std::int64_t, nb::ndim<1>, nb::c_contig, nb::device::cpu> array;
  std::vector<std::int64_t> listed;
  if (!nb::isinstance<nb::list>(ids) && nb::try_cast(ids, array, /*convert=*/false)) {
    text::detail::widen(DType::int64, std::as_bytes(std::span(array.data(), tokens.size())),
                        tokens);
  } else if (nb::try_cast(ids, listed)) {
    text::detail::widen(DType::int64, std::as_bytes(std::span(listed)), tokens);
  } else {
    throw ConfigError("a document's tokens must be a list of whole numbers");
  }
  return tokens;
}

void bind_tokens(nb::module_& module) {
  nb::class_<ServedTokenizer>(module, "Tokenizer")
      .def("__init__", make_tokenizer, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg())
      .def("channel", [](const ServedTokenizer& served) { return served.channel; });
  module.def("tokenize", add_verb<text::tokenize>, nb::arg(), nb::arg(), nb::arg().none());
  module.def("pack", add_verb<text::pack>, nb::arg(), nb::arg(), nb::arg().none());
  module.def("token_rows", [](Chain& chain) {
    chain.end = std::move(std::get<Dataset>(chain.end)).map(text::rows());
  });
  nb::class_<text::MegatronWriter>(module, "MegatronWriter")
      .def("__init__",
           [](text::MegatronWriter* self, nb::handle prefix) {
             new (self) text::MegatronWriter(from_text(prefix));
           })
      .def("add", add_document)
      .def("commit", [](text::MegatronWriter& writer) {
        const Unlocked unlocked;
        writer.commit();
        return writer.tokens();
      });
}

}  // namespace stoker::python
