#include "stoker/python/binding/input.h"

#include <string>
#include <vector>

#include "stoker/pipeline/input/options/input_flags.h"
#include "stoker/pipeline/io/patterns.h"
#include "stoker/pipeline/layout/class_names.h"
#include "stoker/python/binding/interruptible.h"

namespace stoker::python {
namespace {

// Relative paths start from `folder`.
Data open(const nb::list& patterns, nb::handle split, const nb::list& flags, nb::handle folder) {
  OpenOptions options = detail::open_options_of(parse_input_options(from_texts(flags)));
  std::vector<std::string> paths = from_texts(patterns);
  for (std::string& pattern : paths)
    pattern = detail::anchored_pattern(pattern, from_text(folder), options.remote);
  options.split = from_text(split);
  if (std::string& kept = options.remote.shard_cache; !kept.empty() && !kept.starts_with('/'))
    kept.insert(0, from_text(folder) + "/");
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

}  // namespace

void bind_input(nb::module_& module) {
  nb::class_<Data>(module, "Data")
      .def("files", files_of)
      .def("class_names", class_names_of)
      .def("passed_over_notice", passed_over_notice_of);
  module.def("open_data", open);
}

}  // namespace stoker::python
