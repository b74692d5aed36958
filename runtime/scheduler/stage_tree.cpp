#include "stoker/runtime/scheduler/stage_tree.h"

#include <algorithm>
#include <map>
#include <utility>

namespace stoker::detail {
namespace {

// A part that is seldom drawn from gains nothing from reading far ahead, and a thousand of them
// would fill a large budget. So a part's queues are sized as if no more than this were spare.
double most_spare_bytes(double fraction) {
  constexpr double megabyte = 1 << 20;
  return std::max(64 * megabyte, fraction * 65'536 * megabyte);
}

// Takes a branch out of the list of this kind that it is in, if any.
template <BranchListKind Kind>
void unlink(Branch& branch) noexcept {
  static_cast<BranchHook<Kind>&>(branch).unlink();
}

// A part that its junction waits for goes to the front, and any other to the back.
template <BranchListKind Kind>
void enqueue(BranchList<Kind>& list, Branch& part) {
  unlink<Kind>(part);
  list.insert(part.is_awaited() ? list.begin() : list.end(), part);
}

// One stage's concurrency is always reached. Stages that are declared to block add theirs up.
std::size_t first_side_limit(const std::vector<std::unique_ptr<Branch>>& branches,
                             std::size_t threads) {
  std::size_t largest = 0;
  std::size_t sum = std::max(threads, default_blocking_jobs);
  for (const auto& branch : branches) {
    if (!branch->is_part()) continue;
    for (const auto& node : branch->nodes()) {
      const Stage::Traits& traits = node->stage().traits;
      if (traits.execution != Execution::compute) largest = std::max(largest, traits.concurrency);
      if (traits.execution == Execution::blocking)
        sum += std::min(traits.concurrency - 1, most_adaptive_jobs);
    }
  }
  return std::max(largest, std::min(sum, most_adaptive_jobs));
}

}  // namespace

StageTree::StageTree(BranchPlan plan) : budget_(plan.settings.memory_budget) {
  add(plan, {});
  most_side_jobs_ = first_side_limit(branches_, plan.settings.threads);
}

// A stage may refer to those before it, so the last goes first.
StageTree::~StageTree() {
  while (!branches_.empty()) branches_.pop_back();
}

Branch& StageTree::add(BranchPlan& plan, Branch::Place place) {
  auto branch = std::make_unique<Branch>(plan, std::move(place), changed_);
  std::vector<Branch*> inputs;
  for (BranchPlan& input : plan.inputs) {
    input.settings.threads = plan.settings.threads;
    input.settings.memory_budget = plan.settings.memory_budget;
    input.settings.allocator = plan.settings.allocator;
    const std::string name =
        branch->name() + (branch->is_part() ? "." : "") + std::to_string(inputs.size());
    inputs.push_back(&add(input, {branch.get(), inputs.size(), name}));
  }
  for (const auto& node : branch->nodes()) {
    weights_ += static_cast<double>(node->stage().traits.weight) * plan.fraction;
    node->stage().journal = &journal_;
  }
  branch->connect(std::move(inputs));
  return *branches_.emplace_back(std::move(branch));
}

void StageTree::start(const MakeWake& make_wake) {
  for (const auto& branch : branches_) branch->start(make_wake(*branch));
}

void StageTree::cancel() {
  for (const auto& branch : branches_) {
    for (const auto& node : branch->nodes()) node->stage().cancel();
  }
}

// Windows come off the budget first, and the queues divide the rest. An eighth is left for what no
// queue counts: idle buffers, and blocks that records keep alive.
void StageTree::share_memory(Branch& branch) {
  const Branch::Memory before = branch.memory();
  branch.count_memory();
  memory_.held += branch.memory().held - before.held;
  memory_.queued += branch.memory().queued - before.queued;
  peak_memory_ = std::max(peak_memory_, memory_.held + memory_.queued);

  const std::size_t usable = budget_ / 8 * 7;
  const std::size_t spare = usable - std::min(memory_.held, usable);
  std::size_t held_elsewhere = memory_.held - trunk().memory().held;
  auto for_queues = static_cast<double>(spare);
  if (branch.is_part()) {
    held_elsewhere -= branch.memory().held;
    for_queues = std::min(for_queues, most_spare_bytes(branch.fraction())) * branch.fraction();
  }
  const auto share = static_cast<std::size_t>(for_queues / std::max(weights_, 1.0));
  for (const auto& node : branch.nodes()) {
    Stage& stage = node->stage();
    stage.held_by_other_parts = held_elsewhere;
    stage.note_spare({spare, spare - std::min(memory_.queued, spare)});
    stage.grant(share * stage.traits.weight);
  }
}

Branch& StageTree::update_a_part(Clock::time_point now) {
  Branch& part = changed_.front();
  changed_.pop_front();
  share_memory(part);
  while (part.update()) {
  }
  part.pass_time(now);
  part.observe();
  part.report_output();
  offer_jobs(part);
  return part;
}

void StageTree::offer_jobs(Branch& part) {
  if (const Node* node = part.next_in_arena()) {
    enqueue<BranchListKind::computing>(node->stage().traits.urgent ? urgent_ : computing_, part);
  } else {
    unlink<BranchListKind::computing>(part);
  }
  if (part.next_on_side_thread() != nullptr) {
    enqueue<BranchListKind::blocking>(blocking_, part);
  } else {
    unlink<BranchListKind::blocking>(part);
  }
}

// The order is that of one long chain: the quick serial stages first, and then the others, each
// kind from the consumer backwards.
Node* StageTree::next_in_arena() {
  Node* in_trunk = trunk().next_in_arena();
  if (in_trunk != nullptr && in_trunk->stage().traits.urgent) return in_trunk;
  if (!urgent_.empty()) return urgent_.front().next_in_arena();
  return in_trunk != nullptr || computing_.empty() ? in_trunk : computing_.front().next_in_arena();
}

// A part that is waited for always gets one thread, even while the others' reads hang.
Node* StageTree::next_part_on_side_thread() {
  if (blocking_.empty()) return nullptr;
  const Branch& part = blocking_.front();
  Node* node = part.next_on_side_thread();
  const bool is_exempt = node != nullptr && part.is_awaited() && node->stage().running == 0;
  return side_jobs_ < most_side_jobs_ || is_exempt ? node : nullptr;
}

void StageTree::end_side_job(bool slept_while_cores_idled) noexcept {
  const bool holds_back = slept_while_cores_idled && side_jobs_ >= most_side_jobs_;
  if (holds_back && most_side_jobs_ < most_adaptive_jobs) ++most_side_jobs_;
  --side_jobs_;
}

bool StageTree::can_go_on() {
  if (next_in_arena() != nullptr || trunk().next_on_side_thread() != nullptr || !blocking_.empty())
    return true;
  return std::ranges::any_of(branches_, [](const auto& branch) {
    return std::ranges::any_of(branch->nodes(),
                               [](const auto& node) { return node->stage().awaits_host(); });
  });
}

std::string StageTree::describe_queues() const {
  std::string text;
  for (const auto& branch : branches_) {
    if (branch->is_part() && !branch->is_awaited()) continue;
    for (const auto& node : branch->nodes()) {
      const QueueState& queue = node->stage().queue();
      text += " " + node->label() + " " + std::to_string(queue.size) + "/" +
              std::to_string(queue.capacity()) + (queue.closed ? " (closed);" : ";");
    }
  }
  return text;
}

std::vector<StageStatistics> StageTree::statistics(Clock::time_point now, double seconds) {
  std::vector<StageStatistics> stages;
  std::map<const Branch*, std::size_t> last_stages;
  for (const auto& branch : branches_) {
    branch->pass_time(now);
    std::vector<std::size_t> inputs;
    for (const Branch* input : branch->inputs()) inputs.push_back(last_stages.at(input));
    for (const auto& node : branch->nodes()) {
      StageStatistics& stage = stages.emplace_back(node->statistics(seconds));
      stage.part = branch->name();
      stage.inputs = std::exchange(inputs, {stages.size() - 1});
    }
    last_stages[branch.get()] = stages.size() - 1;
  }
  return stages;
}

}  // namespace stoker::detail
