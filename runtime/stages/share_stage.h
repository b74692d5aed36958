#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "stoker/runtime/scheduler/stage.h"
#include "stoker/runtime/stages/held_limit.h"

namespace stoker::detail {

/// Where part `index` of `count` begins when `rows` are spread evenly, the first parts longer.
constexpr std::size_t spread_begin(std::size_t rows, std::size_t index, std::size_t count) {
  return index * (rows / count) + std::min(index, rows % count);
}

/// Cuts the sequence into global batches, and keeps one worker's elements of each. A short last
/// share is padded, so every step is the same number of elements for the batch stage that follows.
///
/// It saves nothing, which is why a state suits any number of workers.
template <class T>
class ShareStage final : public Producer<T> {
 public:
  struct Work {
    Slices<T> step;
    Chunk<T> share;
  };

  ShareStage(StageQueue<T>& input, const ShareOptions& options)
      : Producer<T>({.name = "share", .urgent = true}),
        input_(&input),
        options_(options),
        rows_(options.batch_size * options.num_clones),
        global_rows_(rows_ * options.worker_replicas),
        lookahead_(lends(options) ? options.num_clones * options.worker_replicas : 0) {
    input.wanted = global_rows_;
  }

  void start(const Settings& settings) override { held_limit_ = HeldLimit(settings); }

  // Only the whole global batch shows whether it is the short one, so it is collected first. The
  // elements after it show whether it must lend some to the last.
  bool update() override {
    if (held_limit_.is_passed_by(step_.bytes) && !this->output_.closed) {
      this->output_.close(held_limit_.error({"a global batch", step_.size, step_.bytes,
                                             global_rows_ + lookahead_, "use a smaller batch"}));
    }
    if (this->output_.closed) return false;
    const std::size_t before = step_.size;
    Slices<T> more = input_->take(global_rows_ + lookahead_ - step_.size);
    for (Slice<T>& slice : more.parts) step_.add(std::move(slice));
    if (input_->exhausted() && !has_step() && this->running == 0)
      this->output_.close(input_->error);
    return step_.size > before;
  }

  bool ready() const override { return has_step() && this->output_.has_room(); }
  std::size_t held_bytes() const override { return step_.bytes; }

  std::unique_ptr<Job> claim() override {
    std::size_t size = std::min(step_.size, global_rows_);
    if (step_.size > global_rows_ && !input_->error) size = step_.size - lookahead_;
    this->log_later([this, size, has_lent = size < global_rows_ && size < step_.size] {
      if (has_lent) {
        lending_step_ = steps_;
        lent_ = global_rows_ - size;
      }
      ++steps_;
      taken_ += size;
    });
    Slices<T> rest = step_.split_off(size);
    return make_job(*this, Work{std::exchange(step_, std::move(rest))});
  }

  void run(Work& work, const std::stop_token& /*stop*/) {
    const std::size_t clones = options_.num_clones * options_.worker_replicas;
    const std::size_t first_clone = options_.num_clones * options_.task;
    const std::size_t begin = spread_begin(work.step.size, first_clone, clones);
    const std::size_t end = spread_begin(work.step.size, first_clone + options_.num_clones, clones);
    work.share.elements.reserve(rows_);
    std::size_t row = 0;
    Identity last;
    work.step.consume([&](Element<T>& element) {
      last = element.identity;
      Element<T> taken = std::move(element);  // Other workers' elements are freed here.
      if (row >= begin && row < end) work.share.add(std::move(taken));
      ++row;
      return true;
    });
    while (work.share.size() < rows_) work.share.add_failure(last, nullptr);
  }

  void commit(Work& work, double /*seconds*/) { this->output_.push(std::move(work.share)); }

  Progress save(const Progress& output, StateWriter& /*state*/) const override {
    Progress input{.next = first_input(output.next)};
    for (const std::uint64_t ordinal : output.pending) {
      if (ordinal % rows_ != 0) continue;
      for (auto i = first_input(ordinal); i < first_input(ordinal + rows_); ++i) {
        input.pending.push_back(i);
      }
    }
    return input;
  }

  std::uint64_t trim(std::uint64_t ordinal) override { return first_input(ordinal); }

 private:
  static bool lends(const ShareOptions& options) noexcept {
    return options.avoid_empty && !options.drop_remainder && options.batch_size > 1 &&
           options.worker_replicas > 1;
  }

  bool has_step() const noexcept {
    if (!input_->exhausted()) return step_.size == global_rows_ + lookahead_;
    const bool gives_last = !input_->error && !options_.drop_remainder;
    return step_.size >= global_rows_ || (gives_last && step_.size > 0);
  }

  std::uint64_t first_input(std::uint64_t output) const noexcept {
    const std::uint64_t step = output / rows_;
    return std::min(step * global_rows_ - (step > lending_step_ ? lent_ : 0), taken_);
  }

  StageQueue<T>* input_;
  ShareOptions options_;
  std::size_t rows_;
  std::size_t global_rows_;
  std::size_t lookahead_;
  Slices<T> step_;
  HeldLimit held_limit_;

  // These are the log of positions.
  std::uint64_t taken_ = 0;
  std::uint64_t steps_ = 0;
  std::uint64_t lending_step_ = 0;
  std::size_t lent_ = 0;
};

}  // namespace stoker::detail
