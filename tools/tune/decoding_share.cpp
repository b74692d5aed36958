#include "stoker/tools/tune/decoding_share.h"

#include <algorithm>
#include <ctime>
#include <vector>

#include "stoker/pipeline/dataset.h"
#include "stoker/pipeline/image/labelled.h"
#include "stoker/pipeline/input/recipe.h"

namespace stoker::detail {
namespace {

double thread_seconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

class TimedRecipe {
 public:
  TimedRecipe(const image::Recipe& recipe, int channels)
      : preprocessor_(recipe, channels), output_(recipe.output(channels)) {}

  template <class Image>
  image::Pixels apply(const Image& source, std::uint64_t key) {
    Random random{key};
    const image::Size size = preprocessor_.plan(source, random);
    result_.resize(std::size_t{1} * size.height * size.width * output_.channels *
                   size_of(output_.dtype));
    preprocessor_.write(result_);
    return {result_, size.height, size.width, output_.channels};
  }

  // The first time allocates.
  template <class Image>
  double seconds_for(const Image& source, std::uint64_t key) {
    apply(source, key);
    const double began = thread_seconds();
    apply(source, key);
    return thread_seconds() - began;
  }

 private:
  image::Preprocessor preprocessor_;
  image::Output output_;
  std::vector<std::byte> result_;
};

}  // namespace

double decoding_share(const Input& input) {
  InputOptions options = input.options;
  const DataInfo& info = input.data->info();
  if (!info.shape.empty()) return 0;
  TimedRecipe recipe(resolve_recipe(options, info).recipe, input.options.channels);
  TimedRecipe decoder(image::none(), input.options.channels);
  double whole = 0;
  double rest = 0;
  try {
    const double began = thread_seconds();
    Stream<Record> records = Dataset(input.data, {.interleave = 1})
                                 .records()
                                 .prefetch(1)
                                 .start({.memory_budget = input.run.memory_budget});
    for (std::uint64_t count = 0; count < 16 && thread_seconds() - began < 0.3; ++count) {
      const std::optional<Record> record = records.next();
      if (!record) break;
      const image::Pixels stored = image::labelled_image(*record, info).pixels;
      if (stored.channels != 0) break;
      rest += recipe.seconds_for(decoder.apply(stored.bytes, count), count);
      whole += recipe.seconds_for(stored.bytes, count);
    }
  } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): the images before it will do.
  }
  return whole > 0 ? std::max(0.0, 1 - rest / whole) : 0;
}

}  // namespace stoker::detail
