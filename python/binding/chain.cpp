#include "stoker/python/binding/chain.h"

#include <algorithm>
#include <chrono>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "stoker/pipeline/features.h"
#include "stoker/pipeline/image/labelled.h"
#include "stoker/pipeline/io/parse_value.h"
#include "stoker/python/binding/calls.h"
#include "stoker/python/binding/errors.h"
#include "stoker/python/binding/input.h"
#include "stoker/python/binding/operator.h"
#include "stoker/python/binding/running.h"
#include "stoker/runtime/combine.h"
#include "stoker/runtime/live_queue.h"
#include "stoker/runtime/sampler.h"
#include "stoker/runtime/sources.h"

namespace stoker::python {
namespace {

// Sources

class Indices final : public IndexedSource<Value> {
 public:
  explicit Indices(std::uint64_t size) : size_(size) {}
  std::string name() const override { return "the sequence"; }
  std::string fingerprint() const override { return "values"; }
  std::uint64_t size() const override { return size_; }
  Value get(std::uint64_t index, const std::stop_token& /*stop*/) const override { return {index}; }

 private:
  std::uint64_t size_;
};

using Inlet = LiveQueue<Value>;

bool push(Inlet& inlet, nb::handle object) {
  release_dropped();
  Value value = from_python(object);
  // Giving up the GIL can cost milliseconds, so that is only done to wait.
  // NOLINTBEGIN(bugprone-use-after-move): a push that fails leaves its value.
  if (inlet.push_for(std::move(value), std::chrono::seconds(0)) == Pushed::yes) return true;
  const Unlocked unlocked;
  return inlet.push(std::move(value));
  // NOLINTEND(bugprone-use-after-move)
}

// Conversions, which take no salt, so that a chain draws the numbers that it would in C++.

template <class T, class Function>
auto convert(Flow<T> flow, Function function, const char* name) {
  return detail::flow_of(
      detail::chain_of(std::move(flow)).map(std::move(function), {.name = name}));
}

Flow<Value> values_of(Flow<Record> records, const std::shared_ptr<const Catalog>& catalog) {
  const auto wrap = [catalog](Record record, Context& context) {
    const std::size_t bytes = record.bytes.size();
    return Value{PlacedRecord{std::move(record), catalog, context.identity()}, bytes};
  };
  return convert(std::move(records), wrap, "to_python");
}

Flow<Record> records_of(Flow<Value> values) {
  const auto unwrap = [](Value value) {
    return std::move(std::get<PlacedRecord>(value.content).record);
  };
  return convert(std::move(values), unwrap, "from_python");
}

template <class Kind>
Kind take(Chain& chain) {
  return std::move(std::get<Kind>(chain.end));
}

Flow<Value> take_values(Chain& chain) {
  if (auto* values = std::get_if<Flow<Value>>(&chain.end)) return std::move(*values);
  if (auto* records = std::get_if<Dataset>(&chain.end)) {
    const std::shared_ptr<const Catalog> catalog = records->catalog();
    return values_of(std::move(*records).records(), catalog);
  }
  const auto wrap = [](Batch batch) {
    const std::size_t bytes = batch.size_bytes();
    return Value{std::move(batch), bytes};
  };
  return convert(take<Flow<Batch>>(chain), wrap, "to_python");
}

Dataset as_records(Flow<Value> values, const std::string& encoding, Shape shape,
                   std::vector<std::string> class_names) {
  DataInfo info{.shape = std::move(shape), .class_names = std::move(class_names)};
  if (encoding == "image") info.encoding = Encoding::image;
  if (encoding == "pixels") info.encoding = Encoding::pixels;
  if (!info.class_names.empty()) info.classes = std::ssize(info.class_names);
  return from_records(records_of(std::move(values)), std::move(info));
}

// Junctions

bool are_datasets(const std::vector<Chain*>& chains) {
  return std::ranges::all_of(
      chains, [](const Chain* chain) { return std::holds_alternative<Dataset>(chain->end); });
}

template <class Part>
std::vector<Part> take_all(const std::vector<Chain*>& chains, Part (*take_one)(Chain&)) {
  std::vector<Part> parts;
  parts.reserve(chains.size());
  std::ranges::transform(chains, std::back_inserter(parts),
                         [&](Chain* chain) { return take_one(*chain); });
  return parts;
}

// A part with a cache has fixed the memory budget, which is now that of the whole.
template <class End>
Chain joined(End end, const std::vector<Chain*>& chains) {
  Chain whole{std::move(end)};
  for (const Chain* chain : chains)
    whole.run.memory_budget = std::max(whole.run.memory_budget, chain->run.memory_budget);
  return whole;
}

template <class Weighted, class Part>
auto mix_parts(std::vector<Part> parts, const std::vector<double>& weights, std::uint64_t length) {
  std::vector<Weighted> weighted;
  weighted.reserve(parts.size());
  for (Part& part : parts) weighted.push_back({std::move(part), weights.at(weighted.size())});
  return mix_by_weight(std::move(weighted), length);
}

Chain mix_chains(const std::vector<Chain*>& chains, const std::vector<double>& weights,
                 std::uint64_t length) {
  if (are_datasets(chains))
    return joined(mix_parts<WeightedDataset>(take_all(chains, take<Dataset>), weights, length),
                  chains);
  return joined(mix_parts<WeightedFlow<Value>>(take_all(chains, take_values), weights, length),
                chains);
}

Chain concat_chains(const std::vector<Chain*>& chains) {
  return are_datasets(chains) ? joined(concat(take_all(chains, take<Dataset>)), chains)
                              : joined(concat(take_all(chains, take_values)), chains);
}

Chain zip_chains(const std::vector<Chain*>& chains) {
  const auto as_tuple = [](std::vector<Value> row) {
    const std::size_t bytes = byte_size(row);
    return Value{Value::List{std::move(row), /*is_tuple=*/true}, bytes};
  };
  return joined(convert(zip(take_all(chains, take_values)), as_tuple, "to_python"), chains);
}

Chain zip_datasets(const std::vector<Chain*>& chains, const std::vector<std::string>& names) {
  std::vector<NamedDataset> parts;
  parts.reserve(chains.size());
  for (Chain* chain : chains) parts.push_back({names.at(parts.size()), take<Dataset>(*chain)});
  return joined(zip(std::move(parts)), chains);
}

// Stages

Flow<Value> with_calls(Flow<Value> flow, const std::shared_ptr<Channel>& channel,
                       const std::string& verb, const MapOptions& options) {
  using Role = detail::Blueprint::Role;
  detail::Chain<Value> chain = detail::chain_of(std::move(flow));
  const std::uint64_t salt = chain.blueprint().next_salt();
  const bool maps = verb == "map";
  return Flow<Value>(std::move(chain).then<detail::MapStage<Value, Value, Calls>>(
      maps ? Role::one_to_one : Role::one_to_many, Calls(channel, verb == "flat_map"), options,
      maps ? detail::Outputs::exactly_one : detail::Outputs::any_number, salt));
}

std::shared_ptr<Channel> call(Chain& chain, const std::string& verb, std::size_t concurrency,
                              const std::string& name) {
  auto channel = std::make_shared<Channel>();
  const MapOptions options{concurrency, Execution::blocking, name};
  if (auto* records = std::get_if<Dataset>(&chain.end); records != nullptr && verb == "filter") {
    const auto stages = [=, catalog = records->catalog()](Flow<Record> flow) {
      return records_of(with_calls(values_of(std::move(flow), catalog), channel, verb, options));
    };
    chain.end = detail::apply_filter(std::move(*records), stages);
  } else {
    chain.end = with_calls(take_values(chain), channel, verb, options);
  }
  return channel;
}

std::shared_ptr<Channel> through(Chain& chain, bool can_save, const std::string& name) {
  auto channel = std::make_shared<Channel>();
  detail::Chain<Value> values = detail::chain_of(take_values(chain));
  const bool spans_epochs = values.blueprint().has_mixed_epochs();
  chain.end = Flow<Value>(std::move(values))
                  .through(std::make_shared<PythonOperator>(channel, can_save, spans_epochs),
                           {.execution = Execution::blocking, .name = name});
  return channel;
}

struct ListAssembler : detail::VectorAssembler<Value> {
  using Output = Value;

  static Value finish(BatchBuilder builder, std::size_t rows) {
    std::vector<Value> items = VectorAssembler::finish(std::move(builder), rows);
    const std::size_t bytes = byte_size(items);
    return {Value::List{std::move(items)}, bytes};
  }
};

void share(Chain& chain, const ShareOptions& options) {
  detail::check(options);
  if (options.worker_replicas > 1) chain.end = take_values(chain).share(options);
}

// Values have had their `share` already.
void batch(Chain& chain, const ShareOptions& options) {
  if (auto* samples = std::get_if<Samples>(&chain.end)) {
    const Unlocked unlocked;  // A global shuffle makes its index here.
    chain.end = std::move(*samples).batch_share(options);
    return;
  }
  const BatchOptions rest{options.drop_remainder && options.worker_replicas == 1};
  chain.end = detail::flow_of(detail::chain_of(take_values(chain))
                                  .batch(ListAssembler(), options.batch_size * options.num_clones,
                                         rest, {.name = "batch"}));
}

template <auto verb>
void with_share(Chain& chain, std::size_t size, std::size_t clones, std::size_t workers,
                std::size_t task, bool drop_remainder) {
  verb(chain, {size, clones, workers, task, drop_remainder, /*avoid_empty=*/true});
}

Batch with_origins(Batch rows) {
  const Shape shape{static_cast<std::int64_t>(rows.size())};
  const Array file(DType::int64, shape, Buffer(rows.size() * sizeof(std::int64_t)));
  const Array record(DType::int64, shape, Buffer(file.size_bytes()));
  for (std::size_t row = 0; row < rows.size(); ++row) {
    file.as<std::int64_t>()[row] = rows.identity(row).file;
    record.as<std::int64_t>()[row] = static_cast<std::int64_t>(rows.identity(row).record);
  }
  rows.add("file", file);
  rows.add("record", record);
  return rows;
}

// Adds a field with three numbers for each row: 64 random bits that follow from the seed and from
// which record it is, its file, and its number there.
void add_identities(Chain& chain, std::uint64_t seed, const std::string& name) {
  const auto with_identities = [seed, name](Batch rows) {
    const Array field(DType::uint64, {static_cast<std::int64_t>(rows.size()), 3},
                      Buffer(rows.size() * 3 * sizeof(std::uint64_t)));
    const std::stop_token never;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      const Identity identity = rows.identity(row);
      const std::span<std::uint64_t> own = field.as<std::uint64_t>().subspan(3 * row);
      own[0] = Context(identity, seed, never).random().next();
      own[1] = identity.file;
      own[2] = identity.record;
    }
    rows.add(name, field);
    return rows;
  };
  chain.end = convert(take<Flow<Batch>>(chain), with_identities, "identities");
}

void shuffle(Chain& chain, std::size_t capacity, std::size_t minimum,
             std::optional<std::uint64_t> seed) {
  const ShuffleOptions options{capacity, minimum, seed};
  if (auto* records = std::get_if<Dataset>(&chain.end)) {
    chain.end = std::move(*records).shuffle(options);
  } else {
    chain.end = take_values(chain).shuffle(options);
  }
}

void sample(Chain& chain, std::optional<std::vector<double>> weights, std::uint64_t repeats,
            std::optional<std::uint64_t> seed) {
  const Unlocked unlocked;
  std::shared_ptr<const Sampler> sampler = weights ? weighted(std::move(*weights)) : nullptr;
  if (repeats > 1 || !sampler) sampler = repeated(repeats, std::move(sampler));
  chain.end = take<Dataset>(chain).sample(std::move(sampler), seed);
}

// With no specification, the records as they are stored.
void add_features(Chain& chain, const std::string& specification, const image::Recipe* recipe,
                  std::size_t concurrency) {
  chain.end = take<Dataset>(chain).map(
      specification.empty() ? as_stored()
                            : features(specification, recipe != nullptr ? *recipe : image::none()),
      {concurrency});
}

void prefetch(Chain& chain, std::size_t capacity) {
  if (auto* records = std::get_if<Dataset>(&chain.end)) {
    chain.end = std::move(*records).prefetch(capacity);
  } else if (auto* batches = std::get_if<Flow<Batch>>(&chain.end)) {
    chain.end = std::move(*batches).prefetch(capacity);
  } else {
    chain.end = take_values(chain).prefetch(capacity);
  }
}

// Starting

void configure(Chain& chain, std::optional<std::uint64_t> seed, std::size_t threads,
               const std::optional<std::string>& memory_budget, bool skips,
               std::uint64_t max_errors) {
  chain.run.seed = seed;
  chain.run.threads = threads;
  try {
    if (memory_budget) chain.run.memory_budget = detail::parse_bytes(*memory_budget);
  } catch (const ConfigError& error) {
    throw ConfigError("memory_budget=" + *memory_budget + ": " + error.what());
  }
  chain.run.on_error = skips ? OnError::skip : OnError::fail;
  chain.run.max_errors = max_errors;
}

Running start(Chain& chain, const std::string& state, const nb::callable& on_skip) {
  const auto skips = std::make_shared<detail::SkipLog>();
  RunOptions run = chain.run;
  run.state = state;
  // It is called from within `next`, so on a thread of Python's.
  run.on_skip = [skips, tell = std::make_shared<Object>(on_skip)](const DataError& error) {
    skips->add(error);
    const Relocked locked;
    tell->get()(to_python(error));
  };
  const Unlocked unlocked;
  if (auto* batches = std::get_if<Flow<Batch>>(&chain.end)) {
    return {std::move(*batches).start(run), skips};
  }
  return {take_values(chain).start(run), skips};
}

void bind_sources(nb::module_& module) {
  nb::class_<Inlet>(module, "Inlet")
      .def("__init__", [](Inlet* self, std::size_t capacity) { new (self) Inlet({capacity}); })
      .def("chain", [](Inlet& inlet) { return Chain{inlet.flow()}; })
      .def("push", push, nb::arg().none())
      .def("close", &Inlet::close)
      .def("fail", [](Inlet& inlet, nb::handle raised) { inlet.fail(carry(raised)); });
  module.def("read", [](const Data& data, std::uint64_t epochs, std::size_t interleave,
                        std::size_t readers) {
    return Chain{Dataset(data.catalog, {epochs, interleave, readers})};
  });
  module.def("mix_by_weight", mix_chains);
  module.def("concat", concat_chains);
  module.def("zip", zip_chains);
  module.def("zip_datasets", zip_datasets);
  module.def("indices", [](std::uint64_t size, std::uint64_t epochs) {
    return Chain{from_index(std::make_shared<Indices>(size),
                            {.num_epochs = epochs, .execution = Execution::compute})};
  });
}

}  // namespace

void bind_chain(nb::module_& module) {
  nb::class_<KeptCache>(module, "Cache")
      .def("__init__", [](KeptCache* self, nb::handle folder, int image_size) {
        new (self) KeptCache{Cache({from_text(folder), image_size, /*outlives_pipeline=*/true})};
      });
  nb::class_<Chain>(module, "Chain")
      .def("shuffle", shuffle, nb::arg(), nb::arg(), nb::arg().none())
      .def(
          "shuffle_globally",
          [](Chain& chain, std::optional<std::uint64_t> seed) {
            const Unlocked unlocked;
            chain.end = take<Dataset>(chain).shuffle_globally(seed);
          },
          nb::arg().none())
      .def("sample", sample, nb::arg().none(), nb::arg(), nb::arg().none())
      .def("features", add_features, nb::arg(), nb::arg().none(), nb::arg())
      .def("bucket",
           [](Chain& chain, std::vector<std::int64_t> boundaries, std::string field) {
             chain.end = take<Samples>(chain).bucket({std::move(boundaries), std::move(field)});
           })
      .def("prefetch", prefetch)
      .def("call", call)
      .def("through", through)
      .def("shard_files",
           [](Chain& chain, std::size_t workers, std::size_t task) {
             chain.end = take<Dataset>(chain).shard_files(workers, task);
           })
      .def("cache",
           [](Chain& chain, const KeptCache& kept) {
             chain.end = take<Dataset>(chain).cache(kept.cache);
             chain.run.memory_budget = kept.memory_budget;
           })
      .def("decode",
           [](Chain& chain, const image::Recipe& recipe, int channels, std::int64_t labels_offset,
              std::int64_t num_classes, std::size_t concurrency) {
             auto records = take<Dataset>(chain);
             chain.end = channels == 0 && labels_offset == 0 && num_classes == 0
                             ? std::move(records).map(recipe, {concurrency})
                             : std::move(records).map(
                                   image::labelled(recipe, {channels, labels_offset, num_classes}),
                                   {concurrency});
           })
      .def("mix",
           [](Chain& chain, double mixup_alpha, double cutmix_alpha) {
             chain.end = take<Samples>(chain).mix({mixup_alpha, cutmix_alpha});
           })
      .def("share", with_share<share>)
      .def("batch", with_share<batch>)
      .def("add_origins",
           [](Chain& chain) {
             chain.end = convert(take<Flow<Batch>>(chain), with_origins, "origins");
           })
      .def("add_identities", add_identities)
      .def("to_records",
           [](Chain& chain, const std::string& encoding, Shape shape,
              std::vector<std::string> names) {
             chain.end =
                 as_records(take_values(chain), encoding, std::move(shape), std::move(names));
           })
      .def("configure", configure, nb::arg().none(), nb::arg(), nb::arg().none(), nb::arg(),
           nb::arg())
      .def("start", start);
  bind_sources(module);
}

}  // namespace stoker::python
