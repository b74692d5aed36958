#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "stoker/pipeline/formats/read_plan.h"

namespace stoker::detail {

/// Several data sets of one encoding. Its files are theirs, one after another.
class Mixture final : public Catalog {
 public:
  /// Their classes are joined by name, so `parts` may give other catalogs than these. Throws
  /// ConfigError unless one transform can serve them all.
  explicit Mixture(std::vector<std::shared_ptr<const Catalog>> parts);

  std::span<const std::shared_ptr<const Catalog>> parts() const noexcept { return parts_; }

  bool has_parts() const override { return true; }
  Location locate(const Identity& identity, std::uint64_t offset) const override;
  /// With equal weights.
  Records read(const ReadPlan& plan) const override;

  /// Draws from each part's `records` by its weight. See `blend`.
  Records mix(std::vector<Records> records, std::span<const double> weights, std::uint64_t length,
              bool never_ends) const;

  /// What `count` returned when this was first called.
  std::uint64_t remembered_count(const std::function<std::uint64_t()>& count) const;

 private:
  void add_layout_of(const Catalog& part);

  std::vector<std::shared_ptr<const Catalog>> parts_;
  std::vector<std::uint32_t> first_files_;
  mutable std::mutex counting_;
  mutable std::optional<std::uint64_t> count_;
};

}  // namespace stoker::detail
