#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "stoker/pipeline/formats/read_plan.h"

namespace stoker::detail {

/// The catalog of a mix or a concat. Its files are those of its parts, one after another.
class Mixture final : public Catalog {
 public:
  /// The records of some neighbouring leaves: of one, or of a mix or a concat within this one.
  struct Part {
    Records records;
    std::size_t leaves = 1;
  };

  /// A part that is a Mixture counts as its leaves. Their classes are joined by name, so `parts`
  /// may give other catalogs than these.
  explicit Mixture(const std::vector<std::shared_ptr<const Catalog>>& parts);

  /// The leaves, in the order of `Identity::source`.
  std::span<const std::shared_ptr<const Catalog>> parts() const noexcept { return parts_; }

  bool has_parts() const override { return true; }
  Location locate(const Identity& identity, std::uint64_t offset) const override;
  /// With equal weights.
  Records read(const ReadPlan& plan) const override;

  /// Draws from the parts by their weights, or with no weights gives one part after another.
  Records merge(std::vector<Part> parts, std::vector<double> weights, std::uint64_t length) const;

  /// What `count` returned when this was first called with that key.
  std::uint64_t remembered_count(std::uint64_t key,
                                 const std::function<std::uint64_t()>& count) const;

 private:
  void add_layout_of(const Catalog& part);

  std::vector<std::shared_ptr<const Catalog>> parts_;
  std::vector<std::uint32_t> first_files_;
  mutable std::mutex counting_;
  mutable std::map<std::uint64_t, std::uint64_t> counts_;
};

/// A Mixture's `parts`, or else the catalog itself. The result lives as long as the argument.
std::span<const std::shared_ptr<const Catalog>> leaves_of(
    const std::shared_ptr<const Catalog>& data);

}  // namespace stoker::detail
