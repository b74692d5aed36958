#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "stoker/runtime/scheduler/stage.h"
#include "stoker/runtime/stages/held_elements.h"
#include "stoker/runtime/stages/zip_inputs.h"

namespace stoker::detail {

/// The inputs of a zip of any number of flows of one type.
template <class T>
struct VectorColumns {
  using Output = std::vector<T>;

  template <class Visit>
  void for_each(Visit visit) {
    for (HeldElements<T>& column : columns) visit(column);
  }

  /// Takes each column's next element, which must have a value.
  Output pop_row() {
    Output row;
    row.reserve(columns.size());
    for (HeldElements<T>& column : columns) row.push_back(std::move(*column.pop().value()));
    return row;
  }

  std::vector<HeldElements<T>> columns;
};

/// The inputs of a zip of flows of different types.
template <class... Types>
struct TupleColumns {
  using Output = std::tuple<Types...>;

  template <class Visit>
  void for_each(Visit visit) {
    std::apply([&](auto&... column) { (visit(column), ...); }, columns);
  }

  Output pop_row() {
    return std::apply([](auto&... column) { return Output(std::move(*column.pop().value())...); },
                      columns);
  }

  std::tuple<HeldElements<Types>...> columns;
};

/// Makes each output of one element of every input. It has the identity of the first of them. If
/// any is a failure, the first such takes the place of the whole row.
template <class Columns>
class ZipStage final : public Producer<typename Columns::Output> {
  using Out = Columns::Output;

 public:
  struct Work {
    std::size_t rows = 0;
    Chunk<Out> outputs;
    std::exception_ptr error;
  };

  explicit ZipStage(Columns columns)
      : Producer<Out>({.name = "zip", .urgent = true}), columns_(std::move(columns)) {
    columns_.for_each([this](auto& column) { inputs_.add(column.queue()); });
  }

  void connect(const std::vector<Upstream*>& inputs) override { inputs_.connect(inputs); }

  bool update() override {
    inputs_.update();
    return false;
  }
  bool ready() const override { return inputs_.are_ready() && this->output_.wants_refill(); }
  std::size_t reserved_bytes() const override { return held_bytes_; }

  std::unique_ptr<Job> claim() override {
    Work work{std::min(inputs_.begin_taking(), this->output_.room().elements)};
    if (work.rows == 0) work.error = inputs_.reason_for_end();
    columns_.for_each(
        [&](auto& column) { held_bytes_ += column.refill(work.rows, this->output_.capacity()); });
    return make_job(*this, std::move(work));
  }

  void run(Work& work, const std::stop_token& /*stop*/) {
    work.outputs.elements.reserve(work.rows);
    for (std::size_t row = 0; row < work.rows && !work.error; ++row) add_row(work);
  }

  void commit(Work& work, double /*seconds*/) {
    held_bytes_ = 0;
    this->output_.push(std::move(work.outputs));
    if (work.rows == 0 || work.error) this->output_.close(work.error);
  }

  Progress save(const Progress& output, StateWriter& state) const override {
    inputs_.save(output, state);
    return {};
  }
  void restore(StateReader& state) override { inputs_.restore(state); }
  std::optional<std::uint64_t> epoch_of_other(const StateReader& state) override {
    return inputs_.epoch_of_other(state);
  }
  void restart(std::uint64_t epoch, const StateReader* /*state*/) override {
    inputs_.restart(epoch);
  }
  std::uint64_t trim(std::uint64_t ordinal) override {
    inputs_.trim(ordinal);
    return 0;
  }

 private:
  void add_row(Work& work) {
    Identity first;
    std::exception_ptr failure;
    std::size_t index = 0;
    columns_.for_each([&](auto& column) {
      auto& element = column.front();
      if (index == 0) first = element.identity;
      if (!failure && element.value() == nullptr) failure = element.error();
      if (!work.error && element.identity.epoch != first.epoch) {
        work.error = element.identity.epoch > first.epoch ? ZipInputs::unequal_lengths(index, 0)
                                                          : ZipInputs::unequal_lengths(0, index);
      }
      ++index;
    });
    if (work.error) return;
    if (failure) {
      columns_.for_each([](auto& column) { column.pop(); });
      work.outputs.add_failure(first, failure);
    } else {
      work.outputs.add(first, columns_.pop_row());
    }
  }

  Columns columns_;
  ZipInputs inputs_;
  std::size_t held_bytes_ = 0;
};

}  // namespace stoker::detail
