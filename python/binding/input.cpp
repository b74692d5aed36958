#include "stoker/python/binding/input.h"

#include <chrono>
#include <future>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "stoker/pipeline/input/options/input_flags.h"
#include "stoker/pipeline/input/presets.h"
#include "stoker/pipeline/input/sampling.h"
#include "stoker/pipeline/layout/class_names.h"
#include "stoker/python/binding/chain.h"

namespace stoker::python {
namespace {

std::vector<std::string> from_texts(const nb::list& texts) {
  std::vector<std::string> strings;
  for (const nb::handle text : texts) strings.push_back(from_text(text));
  return strings;
}

// Runs `work` on a thread of its own, so that this one can raise what a signal's handler does. That
// stops the work, and waits for it to end.
template <class Work>
auto interruptible(const Work& work) {
  const Unlocked unlocked;
  std::packaged_task<std::invoke_result_t<Work, std::stop_token>(std::stop_token)> task(work);
  auto result = task.get_future();
  std::stop_source source;
  const std::jthread thread([&] { task(source.get_token()); });
  try {
    while (result.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
      const Relocked locked;
      check_signals();
    }
  } catch (...) {
    source.request_stop();
    throw;
  }
  return result.get();
}

Data open(const nb::list& patterns, nb::handle split, const nb::list& flags) {
  const std::vector<std::string> paths = from_texts(patterns);
  OpenOptions options = detail::open_options_of(parse_input_options(from_texts(flags)));
  options.split = from_text(split);
  return {interruptible([&](const std::stop_token& stop) {
    options.stop = stop;
    return open_data(paths, options);
  })};
}

nb::list files_of(const Data& data) {
  nb::list paths;
  for (const DataFile& file : data.catalog->files()) paths.append(to_text(file.path));
  return paths;
}

nb::list class_names_of(const Data& data, std::int64_t labels_offset) {
  nb::list names;
  for (const std::string& name :
       detail::names_after_offset(data.catalog->info().class_names, labels_offset))
    names.append(to_text(name));
  return names;
}

nb::str passed_over_notice_of(const Data& data) {
  return to_text(data.catalog->layout().passed_over_notice());
}

// The command line's pipeline, for one pass after another.
class Passes {
 public:
  explicit Passes(const nb::list& arguments)
      : parsed_(detail::parse_input(from_texts(arguments))) {}

  // The last text of each flag that was set.
  nb::dict given() const {
    const nb::dict texts;
    for (const detail::ConfigEntry& entry : parsed_.given) {
      texts[entry.name.c_str()] = to_text(entry.values.back());
    }
    return texts;
  }

  // Finds the data, tries the settings on it, and returns what came of them.
  nb::dict open(std::size_t task, std::size_t workers, bool one_epoch) {
    InputOptions& options = parsed_.options;
    options.task = task;
    options.worker_replicas = workers;
    if (one_epoch && !options.num_epochs) options.num_epochs = 1;
    if (options.cache == "memory" && options.memory_budget == automatic) {
      options.memory_budget = detail::default_memory_budget();  // See KeptCache.
    }
    const Input input = interruptible([&](const std::stop_token& stop) {
      InputOptions cancellable = options;
      cancellable.stop = stop;
      return detail::make_pass(cancellable, find_data(cancellable), std::nullopt);
    });
    if (input.options.shard == Shard::files && input.options.is_training &&
        input.options.num_epochs != endless) {
      throw ConfigError(
          "with shard='files' the workers' epochs differ in length, so the others would wait for "
          "ever for the first to finish. Pass num_epochs='endless', and count the steps.");
    }
    data_ = input.data;
    cache_ = input.cache;
    return describe(input);
  }

  Chain chain(std::uint64_t seed) const {
    InputOptions options = parsed_.options;
    options.seed = seed;
    const Unlocked unlocked;
    Input input = detail::make_pass(options, data_, cache_);
    return {std::move(input.batches), std::move(input.run)};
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
    if (!cache_) return nb::none();
    const CacheStatistics cache = cache_->statistics();
    nb::dict counts;
    counts["hits"] = cache.hits;
    counts["misses"] = cache.misses;
    counts["bytes"] = cache.bytes;
    counts["problem"] = cache.problem.empty() ? nb::object(nb::none()) : to_text(cache.problem);
    return counts;
  }

 private:
  static nb::dict describe(const Input& input) {
    const InputOptions& options = input.options;
    const nb::dict facts;
    facts["data"] = Data{input.data};
    facts["batch_size"] = options.batch_size;
    facts["num_clones"] = options.num_clones;
    facts["split"] = to_text(input.data->layout().splits_read());
    facts["is_training"] = static_cast<bool>(options.is_training);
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
    facts["channels_last"] = options.channels_last;
    facts["prefetch_capacity"] = options.prefetch_capacity;
    facts["normalize"] = nb::none();
    if (const auto& left = input.normalize) {
      facts["normalize"] = nb::make_tuple(left->mean, left->deviation);
    }
    return facts;
  }

  detail::ParsedInput parsed_;
  std::shared_ptr<const Catalog> data_;
  std::optional<Cache> cache_;
};

}  // namespace

void bind_input(nb::module_& module) {
  nb::class_<Data>(module, "Data")
      .def("files", files_of)
      .def("class_names", class_names_of)
      .def("passed_over_notice", passed_over_notice_of);
  module.def("open_data", open);
  nb::class_<Passes>(module, "Passes")
      .def(nb::init<const nb::list&>())
      .def("given", &Passes::given)
      .def("open", &Passes::open)
      .def("chain", &Passes::chain)
      .def("count_records", &Passes::count_records)
      .def("cache_statistics", &Passes::cache_statistics);
}

}  // namespace stoker::python
