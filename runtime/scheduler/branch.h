#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include <boost/intrusive/list.hpp>

#include "stoker/runtime/scheduler/branch_plan.h"
#include "stoker/runtime/scheduler/node.h"
#include "stoker/runtime/scheduler/upstream.h"

namespace stoker::detail {

class Branch;

/// A branch can be in one list of each kind, and leaves them when it is destroyed.
enum class BranchListKind : std::uint8_t { changed, computing, blocking };
template <BranchListKind Kind>
using BranchHook = boost::intrusive::list_base_hook<
    boost::intrusive::tag<std::integral_constant<BranchListKind, Kind>>,
    boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;
template <BranchListKind Kind>
using BranchList = boost::intrusive::list<Branch, boost::intrusive::base_hook<BranchHook<Kind>>,
                                          boost::intrusive::constant_time_size<false>>;

/// A running chain of stages, from a source or a junction to the next junction or the consumer. The
/// branch that ends at the consumer is the trunk, and the others are parts. The graph's lock guards
/// it.
// NOLINTNEXTLINE(misc-multiple-inheritance): the hooks are how Boost.Intrusive links it.
class Branch final : public Upstream,
                     public BranchHook<BranchListKind::changed>,
                     public BranchHook<BranchListKind::computing>,
                     public BranchHook<BranchListKind::blocking> {
 public:
  using Clock = std::chrono::steady_clock;

  /// Where a branch stands in its graph.
  struct Place {
    /// Null for the trunk.
    Branch* parent = nullptr;
    /// Which input of the parent's junction it is.
    std::size_t input = 0;
    /// As in `StageStatistics::part`.
    std::string name;
  };

  struct Memory {
    std::size_t held = 0;
    std::size_t queued = 0;
  };

  /// Takes the plan's stages. A part adds itself to `changed` whenever it needs an update.
  Branch(BranchPlan& plan, Place place, BranchList<BranchListKind::changed>& changed);

  Branch(const Branch&) = delete;
  Branch& operator=(const Branch&) = delete;
  ~Branch() override;

  /// Names the branches that feed the first stage.
  void connect(std::vector<Branch*> inputs);
  /// Starts the stages, with this as their `Settings::wake`.
  void start(std::function<void()> wake);

  bool is_part() const noexcept { return place_.parent != nullptr; }
  const std::string& name() const noexcept { return place_.name; }
  double fraction() const noexcept { return fraction_; }
  const std::vector<Branch*>& inputs() const noexcept { return inputs_; }
  /// From the source to the consumer.
  const std::vector<std::unique_ptr<Node>>& nodes() const noexcept { return nodes_; }
  const std::vector<Node*>& by_priority() const noexcept { return by_priority_; }

  /// Notes that something has changed in it, if it has been woken.
  void mark_changed();
  /// Whether its junction waits for it.
  bool is_awaited() const noexcept { return awaited_; }
  /// Updates each stage once, and returns whether another pass may change more.
  bool update();
  /// Tells the junction if the last queue has grown or closed.
  void report_output();

  /// The most pressing stage that can start a job of that kind, or null.
  Node* next_in_arena() const;
  Node* next_on_side_thread() const;

  /// What the stages held when they were last counted.
  const Memory& memory() const noexcept { return memory_; }
  void count_memory();

  /// Books the time until `now` to what each stage was doing when it was last observed.
  void pass_time(Clock::time_point now);
  void observe();

  /// Completes the state that the stage after these began.
  std::string save(Progress output, StateWriter state) const;
  /// Restores the stages, and returns the reader at the section after theirs. With `may_restart`, a
  /// state for other data restarts them instead, and nothing is returned.
  std::optional<StateReader> load(const std::string& saved, bool may_restart);

  void wake() override;
  void hurry() override;
  std::string save(Progress output) const override;
  void restore(const std::string& saved) override;
  std::optional<std::uint64_t> epoch_of_other(const std::string& saved) override;
  void restart(std::uint64_t epoch, const std::string& saved) override;
  void trim(std::uint64_t ordinal) override;

 private:
  StateReader open(const std::string& saved) const;
  std::optional<std::uint64_t> epoch_of_other(const StateReader& state);
  void restart(std::uint64_t epoch, const StateReader* state);

  Place place_;
  Settings settings_;
  double fraction_;
  BranchList<BranchListKind::changed>* changed_;
  std::vector<Branch*> inputs_;
  std::vector<std::unique_ptr<Node>> nodes_;
  std::vector<Node*> by_priority_;

  bool woken_ = false;
  bool awaited_ = false;
  std::uint64_t reported_elements_ = 0;
  bool reported_end_ = false;
  Memory memory_;
  Clock::time_point observed_ = Clock::now();
};

}  // namespace stoker::detail
