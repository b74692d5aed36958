#include "stoker/python/binding/passes.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "stoker/pipeline/input/options/input_flags.h"
#include "stoker/pipeline/input/order.h"
#include "stoker/pipeline/input/pass.h"
#include "stoker/pipeline/input/presets.h"
#include "stoker/pipeline/input/sampling.h"
#include "stoker/pipeline/input/tokens.h"
#include "stoker/pipeline/io/patterns.h"
#include "stoker/python/binding/chain.h"
#include "stoker/python/binding/input.h"
#include "stoker/python/binding/interruptible.h"
#include "stoker/python/binding/tokens.h"
#include "stoker/runtime/stages/merge_order.h"

namespace stoker::python {
namespace {

// What one of PyTorch's samplers has drawn for one loop.
class Listed final : public Sampler {
 public:
  Listed(std::vector<std::uint64_t> indices, std::string fingerprint)
      : indices_(std::move(indices)), fingerprint_(std::move(fingerprint)) {
    if (indices_.empty()) throw ConfigError("the sampler has drawn no index");
  }

  std::uint64_t index(const Place& place) const override { return indices_[place.position]; }
  std::uint64_t length(std::uint64_t /*size*/) const override { return indices_.size(); }
  std::string fingerprint() const override { return fingerprint_; }

 private:
  std::vector<std::uint64_t> indices_;
  std::string fingerprint_;
};

void anchor_paths(InputOptions& options, const std::string& folder) {
  for (std::string& pattern : options.data)
    pattern = detail::anchored_pattern(pattern, folder, options.remote);
  const auto anchor = [&](std::string& path, std::string_view no_path) {
    if (!path.empty() && path != no_path && !path.starts_with('/')) path = folder + "/" + path;
  };
  anchor(options.dataset_dir, "");
  anchor(options.labels_file, "none");
  anchor(options.cache, "memory");
  anchor(options.remote.shard_cache, "");
}

// Those who turn the shuffle off, and ask for no augmentation, want to see their data as it is.
bool augments(const InputOptions& options) {
  const bool asks = options.flip.value_or(false) || options.color_jitter > 0 ||
                    (!options.auto_augment.empty() && options.auto_augment != "none") ||
                    options.random_erasing > 0 || options.mixup_alpha > 0 ||
                    options.cutmix_alpha > 0 || options.mosaic > 0 ||
                    options.preprocessing_name == "simclr" || options.preprocessing_name == "dino";
  return options.shuffle.value_or(true) || options.is_training.is_set() || asks;
}

// The command line's pipeline, for one pass after another.
class Passes {
 public:
  // Relative paths start from `folder`.
  Passes(const nb::list& arguments, nb::handle folder)
      : parsed_(detail::parse_input(from_texts(arguments))),
        pass_{.augments = augments(parsed_.options), .avoid_empty = true} {
    anchor_paths(parsed_.options, from_text(folder));
  }

  // The last text of each flag that was set.
  nb::dict given() const {
    const nb::dict texts;
    for (const detail::ConfigEntry& entry : parsed_.given) {
      texts[entry.name.c_str()] = to_text(entry.values.back());
    }
    return texts;
  }

  void use_recipes(std::vector<image::Recipe> recipes) { pass_.recipes = std::move(recipes); }

  // Finds the data if that is yet to be done, tries the settings on it, and returns what came of
  // them.
  nb::dict open(std::size_t task, std::size_t workers, bool one_epoch,
                const ServedTokenizer* served) {
    InputOptions options = parsed_.options;
    options.task = task;
    options.worker_replicas = workers;
    if (one_epoch && !options.num_epochs) options.num_epochs = 1;
    if (options.cache == "memory" && options.memory_budget == automatic) {
      options.memory_budget = detail::default_memory_budget();  // See KeptCache.
    }
    const Input input = interruptible([&](const std::stop_token& stop) {
      InputOptions cancellable = options;
      cancellable.stop = stop;
      const std::shared_ptr<const Catalog> data = data_ ? data_ : find_data(cancellable);
      if (served != nullptr) cancellable.tokens.tokenizer = served->tokenizer;
      return detail::make_pass(cancellable, data, pass_);
    });
    if (input.options.shard == Shard::files && input.options.is_training &&
        input.options.num_epochs != endless) {
      throw ConfigError(
          "with shard='files' the workers' epochs differ in length, so the others would wait for "
          "ever for the first to finish. Pass num_epochs='endless', and count the steps.");
    }
    parsed_.options = std::move(options);
    data_ = input.data;
    pass_.cache = input.cache;
    return describe(input);
  }

  Chain chain(std::uint64_t seed, std::size_t task, std::uint64_t mixed_before,
              std::optional<std::vector<std::uint64_t>> indices, const std::string& drawn,
              const ServedTokenizer* served) const {
    InputOptions options = parsed_.options;
    if (served != nullptr) options.tokens.tokenizer = served->tokenizer;
    options.seed = seed;
    options.task = task;
    detail::Pass pass = pass_;
    pass.mixed_before = mixed_before;
    if (indices) pass.sampler = std::make_shared<Listed>(std::move(*indices), drawn);
    const Unlocked unlocked;
    Input input = detail::make_pass(options, data_, std::move(pass));
    return {std::move(input.batches), std::move(input.run)};
  }

  // The position of a pass that has given `rows`. It reads them, and decodes none.
  std::string position_after(std::uint64_t seed, std::uint64_t rows) const {
    InputOptions options = parsed_.options;
    options.seed = seed;
    return interruptible([&](const std::stop_token& stop) {
      const Input input = detail::make_pass(options, data_, pass_);
      Stream<Record> records = detail::ordered_records(input.data, input.options, options, pass_)
                                   .records()
                                   .start(input.run);
      const std::stop_callback cancel(stop, [&] { records.cancel(); });
      for (std::uint64_t left = rows; left > 0 && records.next();) --left;
      return records.save();
    });
  }

  std::uint64_t count_records() const {
    const InputOptions& options = parsed_.options;
    const RunOptions run{.memory_budget = options.memory_budget,
                         .on_error = options.on_error,
                         .max_errors = UINT64_MAX};
    const Unlocked unlocked;
    return detail::count_records(options, *data_, run, [] {
      const Relocked locked;
      check_signals();
    });
  }

  nb::object cache_statistics() const {
    if (!pass_.cache) return nb::none();
    const CacheStatistics cache = pass_.cache->statistics();
    nb::dict counts;
    counts["hits"] = cache.hits;
    counts["misses"] = cache.misses;
    counts["bytes"] = cache.bytes;
    counts["problem"] = cache.problem.empty() ? nb::object(nb::none()) : to_text(cache.problem);
    return counts;
  }

 private:
  nb::dict describe(const Input& input) const {
    const InputOptions& options = input.options;
    const nb::dict facts;
    facts["data"] = Data{input.data};
    facts["batch_size"] = options.batch_size;
    facts["num_clones"] = options.num_clones;
    facts["split"] = to_text(input.data->layout().splits_read());
    facts["is_training"] = options.is_training && pass_.augments;
    facts["labels_offset"] = options.labels_offset;
    facts["validation_split"] = options.validation_split;
    facts["split_by"] = to_text(options.split_by.empty() ? "content" : options.split_by);
    facts["splits_by_name"] = input.data->info().holds_out_files;
    facts["seed"] = options.seed;
    facts["num_epochs"] = *options.num_epochs;
    facts["drop_remainder"] = options.drop_remainder;
    facts["skips"] = options.on_error == OnError::skip;
    facts["own_files"] = options.shard == Shard::files;
    const detail::FormatPreset* preset = detail::preset_for(input.data->info());
    facts["epochs_differ"] = (preset != nullptr && preset->epochs_differ(options)) ||
                             (detail::uses_sampler(options) && options.validation_split > 0 &&
                              !input.data->info().holds_out_files);
    facts["mixes_endlessly"] = options.is_training && !options.data_weights.empty();
    facts["regroups"] = !options.bucket_boundaries.empty() || detail::makes_tokens(options);
    facts["packs"] = detail::packs_tokens(options);
    facts["rows"] = detail::known_rows(options, input.data);
    facts["image_size"] = options.image_size;
    facts["has_targets"] = find_field(input.fields, "image_id") != nullptr;
    facts["category_ids"] = input.data->info().annotations.category_ids;
    facts["channels"] = options.channels;
    facts["channels_last"] = options.channels_last;
    facts["prefetch_capacity"] = options.prefetch_capacity;
    facts["normalize"] = nb::none();
    if (const auto& left = input.normalize) {
      facts["normalize"] = nb::make_tuple(left->mean, left->deviation);
    }
    return facts;
  }

  detail::ParsedInput parsed_;
  detail::Pass pass_;
  std::shared_ptr<const Catalog> data_;
};

}  // namespace

void bind_passes(nb::module_& module) {
  nb::class_<Passes>(module, "Passes")
      .def(nb::init<const nb::list&, nb::handle>())
      .def("given", &Passes::given)
      .def("use_recipes", &Passes::use_recipes)
      .def("open", &Passes::open, nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("chain", &Passes::chain, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
           nb::arg().none())
      .def("position_after", &Passes::position_after)
      .def("count_records", &Passes::count_records)
      .def("cache_statistics", &Passes::cache_statistics);
  module.def("delivered_by_mix",
             [](const std::string& state) { return detail::delivered_by_mix(state); });
}

}  // namespace stoker::python
