#include "stoker/runtime/scheduler/branch.h"

#include <algorithm>
#include <utility>

#include "stoker/runtime/state/consumer_state.h"

namespace stoker::detail {

Branch::Branch(BranchPlan& plan, Place place, BranchList<BranchListKind::changed>& changed)
    : place_(std::move(place)),
      settings_(plan.settings),
      fraction_(plan.fraction),
      changed_(&changed) {
  for (std::unique_ptr<Stage>& stage : plan.stages) {
    std::string label = stage_in_part(stage->traits.name, place_.name);
    nodes_.push_back(
        std::make_unique<Node>(std::move(stage), settings_.threads, *this, std::move(label)));
    by_priority_.insert(by_priority_.begin(), nodes_.back().get());
  }
  // Later stages go first: they free memory, and their work is nearest to the consumer. So the
  // source runs just in time, while its records are still in the cache. But many threads would
  // stand idle during each such read, and for them it reads ahead.
  constexpr std::size_t many_threads = 32;
  if (settings_.threads >= many_threads) std::ranges::rotate(by_priority_, by_priority_.end() - 1);
  std::ranges::stable_partition(by_priority_,
                                [](const Node* node) { return node->stage().traits.urgent; });
}

// A stage may refer to those before it, so the last goes first.
Branch::~Branch() {
  while (!nodes_.empty()) nodes_.pop_back();
}

void Branch::connect(std::vector<Branch*> inputs) {
  inputs_ = std::move(inputs);
  if (!inputs_.empty()) nodes_.front()->stage().connect({inputs_.begin(), inputs_.end()});
}

void Branch::start(std::function<void()> wake) {
  settings_.wake = std::move(wake);
  for (const auto& node : nodes_) node->stage().start(settings_);
}

void Branch::mark_changed() {
  if (woken_ && !BranchHook<BranchListKind::changed>::is_linked()) changed_->push_back(*this);
}

void Branch::wake() {
  woken_ = true;
  mark_changed();
}

void Branch::hurry() {
  awaited_ = true;
  wake();
}

bool Branch::update() {
  bool changed = false;
  for (const auto& node : nodes_) changed |= node->stage().update();
  return changed;
}

void Branch::report_output() {
  const QueueState& output = nodes_.back()->stage().queue();
  if (output.pushed == reported_elements_ && output.closed == reported_end_) return;
  reported_elements_ = output.pushed;
  reported_end_ = output.closed;
  awaited_ = false;
  place_.parent->nodes_.front()->stage().input_changed(place_.input);
  place_.parent->mark_changed();
}

Node* Branch::next_in_arena() const {
  const auto found = std::ranges::find_if(
      by_priority_, [](const Node* node) { return !node->blocks() && node->can_start(); });
  return found == by_priority_.end() ? nullptr : *found;
}

Node* Branch::next_on_side_thread() const {
  const auto found = std::ranges::find_if(
      by_priority_, [](const Node* node) { return node->blocks() && node->can_start(); });
  return found == by_priority_.end() ? nullptr : *found;
}

void Branch::count_memory() {
  memory_ = {};
  for (const auto& node : nodes_) {
    Stage& stage = node->stage();
    memory_.held += stage.held_bytes();
    memory_.queued += stage.queue().bytes + stage.reserved_bytes();
  }
}

void Branch::pass_time(Clock::time_point now) {
  if (now <= observed_) return;
  const double seconds = std::chrono::duration<double>(now - std::exchange(observed_, now)).count();
  for (const auto& node : nodes_) node->pass_time(seconds);
}

void Branch::observe() {
  for (const auto& node : nodes_) node->observe();
}

std::string Branch::save(Progress output, StateWriter state) const {
  for (std::size_t i = nodes_.size(); i-- > 0;) {
    output.normalize();
    output = nodes_[i]->stage().save(output, state);
  }
  state.section("pipeline");
  state.setting("seed", settings_.seed);
  return state.finish();
}

std::string Branch::save(Progress output) const {
  StateWriter state;
  ConsumerState().save(state);
  return save(std::move(output), std::move(state));
}

StateReader Branch::open(const std::string& saved) const {
  StateReader state(saved);
  state.section("pipeline");
  state.setting("seed", settings_.seed);
  return state;
}

std::optional<StateReader> Branch::load(const std::string& saved, bool may_restart) {
  StateReader state = open(saved);
  if (const auto epoch = may_restart ? epoch_of_other(state) : std::nullopt) {
    restart(*epoch, &state);
    return std::nullopt;
  }
  for (const auto& node : nodes_) node->stage().restore(state);
  return state;
}

// Reading the last section shows that the state has no stage that this part lacks.
void Branch::restore(const std::string& saved) {
  if (saved.empty()) return;
  if (std::optional<StateReader> rest = load(saved, /*may_restart=*/false))
    ConsumerState().restore(*rest);
}

std::optional<std::uint64_t> Branch::epoch_of_other(const StateReader& state) {
  for (const auto& node : nodes_) {
    if (const auto epoch = node->stage().epoch_of_other(state)) return epoch;
  }
  return std::nullopt;
}

std::optional<std::uint64_t> Branch::epoch_of_other(const std::string& saved) {
  return saved.empty() ? std::nullopt : epoch_of_other(open(saved));
}

void Branch::restart(std::uint64_t epoch, const StateReader* state) {
  for (const auto& node : nodes_) node->stage().restart(epoch, state);
}

void Branch::restart(std::uint64_t epoch, const std::string& saved) {
  const std::optional<StateReader> state =
      saved.empty() ? std::nullopt : std::optional(open(saved));
  restart(epoch, state ? &*state : nullptr);
}

void Branch::trim(std::uint64_t ordinal) {
  for (std::size_t i = nodes_.size(); i-- > 0;) ordinal = nodes_[i]->stage().trim(ordinal);
}

}  // namespace stoker::detail
