// The members of Blueprint that make one graph of several.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <utility>

#include "stoker/runtime/random.h"
#include "stoker/runtime/stages/blueprint.h"

namespace stoker::detail {

Blueprint Blueprint::of_parts(std::vector<Blueprint> parts, const std::string& verb) {
  if (parts.empty()) throw ConfigError("there is nothing to " + verb);
  if (std::ranges::any_of(parts, [](const Blueprint& part) { return part.shared_rows_ != 0; })) {
    throw ConfigError("a part of a " + verb + " cannot hold a worker's share, or the workers " +
                      "could fall out of step. Put the share after the " + verb + ".");
  }
  Blueprint whole;
  whole.sources_ = 0;
  std::uint32_t files = 0;
  for (const Blueprint& part : parts) {
    whole.settings_.replayable &= part.settings_.replayable;
    whole.has_mixed_epochs_ |= part.has_mixed_epochs_;
    whole.settings_.repeats |= part.settings_.repeats;
    whole.settings_.endless |= part.settings_.endless;
    if (whole.why_unordered_.empty()) whole.why_unordered_ = part.why_unordered_;
    whole.layouts_.push_back({.first_source = whole.sources_,
                              .sources = part.sources_,
                              .first_file = files,
                              .fraction = 1 / static_cast<double>(parts.size())});
    whole.sources_ += part.sources_;
    files += part.files_;
  }
  whole.parts_ = std::move(parts);
  return whole;
}

// Half of the read-ahead goes by weight. The other half is spread evenly, since a light part is
// drawn from all the time once the heavy ones have ended.
Blueprint Blueprint::for_mix(std::vector<Blueprint> parts, std::span<const double> weights,
                             std::uint64_t length) {
  check_weights(weights);
  Blueprint mix = of_parts(std::move(parts), "mix");
  mix.settings_.endless &= length == endless;
  mix.has_mixed_epochs_ = true;
  mix.lose_order("is a mix. Zip its parts first, and mix the zips");
  const double sum = std::reduce(weights.begin(), weights.end());
  for (std::size_t i = 0; i < weights.size(); ++i)
    mix.layouts_[i].fraction = (mix.layouts_[i].fraction + weights[i] / sum) / 2;
  return mix;
}

Blueprint Blueprint::for_concat(std::vector<Blueprint> parts) {
  for (std::size_t i = 0; i + 1 < parts.size(); ++i) {
    if (!parts[i].settings_.endless) continue;
    throw ConfigError("part " + std::to_string(i) +
                      " of the concat never ends, so the next would never be read. Give it a "
                      "number of epochs, or use mix_by_weight.");
  }
  Blueprint concat = of_parts(std::move(parts), "concat");
  concat.shuffles_parts_ = PartShuffle::each_its_own_way;
  for (PartLayout& layout : concat.layouts_)
    layout.fraction = std::max(layout.fraction, 0.5);  // At most two parts run at once.
  return concat;
}

Blueprint Blueprint::for_zip(std::vector<Blueprint> parts) {
  std::optional<std::size_t> sized;  // The first part whose size is known.
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Blueprint& part = parts[i];
    if (!part.why_unordered_.empty()) {
      throw ConfigError(
          "zip joins elements by their positions, so each part must have one order, "
          "but part " +
          std::to_string(i) + " " + part.why_unordered_ + ".");
    }
    if (!part.size_) continue;
    if (!sized) sized = i;
    if (const std::uint64_t size = parts[*sized].size_.value_or(0); *part.size_ != size) {
      throw ConfigError("the parts of a zip differ in length: part " + std::to_string(*sized) +
                        " has " + std::to_string(size) + " elements, and part " +
                        std::to_string(i) + " has " + std::to_string(*part.size_));
    }
  }
  Blueprint zip = of_parts(std::move(parts), "zip");
  zip.sources_ = zip.parts_.front().sources_;
  zip.permutable_ = std::ranges::all_of(
      zip.parts_, [](const Blueprint& part) { return part.permutable_ && part.size_; });
  if (zip.permutable_) {
    zip.shuffles_parts_ = PartShuffle::all_alike;
    zip.size_ = zip.parts_.front().size_;
  }
  return zip;
}

BranchPlan Blueprint::plan(double fraction) && {
  BranchPlan branch{std::move(stages_), settings_, fraction};
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    Blueprint& part = parts_[i];
    Settings& own = part.settings_;
    own.seed = Random{settings_.seed, static_cast<std::uint64_t>(Purpose::mix), 0, i}.next();
    own.source_seed = shuffles_parts_ == PartShuffle::all_alike ? settings_.source_seed
                                                                : part.seed_.value_or(own.seed);
    own.shuffle_source |=
        shuffles_parts_ != PartShuffle::none && settings_.shuffle_source && part.source_order_free_;
    own.skips = settings_.skips;
    own.workers = settings_.workers;
    own.budget_shares = settings_.budget_shares * parts_.size();
    branch.inputs.push_back(std::move(part).plan(fraction * layouts_[i].fraction));
  }
  return branch;
}

void check_weights(std::span<const double> weights) {
  const auto is_sound = [](double weight) { return std::isfinite(weight) && weight > 0; };
  if (!std::ranges::all_of(weights, is_sound)) throw ConfigError("each weight must be above 0");
}

}  // namespace stoker::detail
