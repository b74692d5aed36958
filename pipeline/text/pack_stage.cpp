#include "stoker/pipeline/text/pack_stage.h"

#include <algorithm>
#include <deque>
#include <iterator>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/text/tokens.h"
#include "stoker/runtime/stages/empty_output_guard.h"

namespace stoker::text::detail {
namespace {

using stoker::detail::Chunk;
using stoker::detail::Element;
using stoker::detail::Progress;
using stoker::detail::StateReader;
using stoker::detail::StateWriter;

// A failure takes a row's place, as it takes a record's in any other stage.
class PackStage final : public stoker::detail::Producer<Record> {
  // A moment between two documents, from which a restored run can go on.
  struct Point {
    std::uint64_t place = 0;
    /// The documents that have open pieces are pending.
    Progress input;
    /// For each of those, where its piece begins, and its number of tokens.
    std::vector<std::uint64_t> begins;
    std::vector<std::uint64_t> lengths;
  };

  // The input ended after so many documents, and the rows from that place on were closed early. A
  // restored run that is given more, as a loader's mixture is, must close them there too.
  struct Ending {
    std::uint64_t inputs = 0;
    std::uint64_t place = 0;
  };

 public:
  struct Work {
    stoker::detail::Slices<Record> inputs;
    stoker::detail::Room room;
    bool input_ended = false;
    bool may_finish = false;
    stoker::detail::Slices<Record> rest;
    Chunk<Record> outputs;
    std::vector<Point> points;
    std::optional<Ending> ending;
    std::exception_ptr error;
  };

  PackStage(stoker::detail::StageQueue<Record>& input, const Options& options, DocumentForm form,
            bool has_epochs)
      : Producer({.name = "pack"}),
        input_(&input),
        length_(options.sequence_length),
        packing_(options.packing),
        eos_(eos_words(options)),
        form_(std::move(form)),
        has_epochs_(has_epochs),
        points_(1),
        packer_(length_, packing_) {}

  void start(const stoker::detail::Settings& settings) override {
    replayable_ = settings.replayable;
    endless_ = settings.endless;
  }

  bool update() override {
    input_->wanted = 2 * grain_.size();
    return false;
  }
  bool ready() const override {
    return (input_->size > 0 || input_->closed || is_within_document_) && output_.wants_refill();
  }
  std::size_t held_bytes() const override { return held_bytes_; }

  std::unique_ptr<stoker::detail::Job> claim() override {
    Work work{input_->take(grain_.size()), output_.room()};
    work.input_ended = input_->exhausted();
    // What is closed before an error is nothing that a restored run repeats.
    work.may_finish = !(input_->error && replayable_);
    return make_job(*this, std::move(work));
  }

  void run(Work& work, const std::stop_token& /*stop*/) {
    if (!go_on(work)) {
      work.rest = std::exchange(work.inputs, {});
      return;
    }
    const std::size_t given = work.inputs.size;
    work.rest = work.inputs.consume([&](Element<Record>& element) {
      take(element, work);
      return !work.error && go_on(work) && !work.room.filled_by(work.outputs);
    });
    work.inputs.size = given - work.rest.size;
    if (!work.input_ended || work.rest.size > 0 || current_ || !work.may_finish || work.error)
      return;
    work.ending = {inputs_, place_};
    close_all(work);
    note_point(work);
  }

  void commit(Work& work, double seconds) {
    if (work.inputs.size > 0) grain_.observe(work.inputs.size, seconds);
    is_within_document_ = current_.has_value();
    held_bytes_ = open_bytes_;
    append_later(std::move(work.points), points_);
    if (work.ending) append_later(std::vector{*work.ending}, endings_);
    output_.push(std::move(work.outputs));
    if (work.error) output_.close(work.error);
    if (work.input_ended && work.rest.size == 0 && !current_) output_.close(input_->error);
    input_->put_back(std::move(work.rest));
  }

  Progress save(const Progress& output, StateWriter& state) const override {
    const Progress places = replay_.places(output);
    const Point& point =
        *std::prev(std::ranges::upper_bound(points_, places.oldest(), {}, &Point::place));
    std::vector<std::uint64_t> ends;
    for (const Ending& ending : endings_) {
      if (ending.inputs >= point.input.next && ending.place < places.next)
        ends.push_back(point.input.renumbered(ending.inputs));
    }
    state.section("pack");
    write_or_check(state);
    state.number("place", point.place);
    state.numbers("begins", point.begins);
    state.numbers("lengths", point.lengths);
    state.numbers("ends", ends);
    stoker::detail::Replay::save(places, state);
    return point.input;
  }

  void restore(StateReader& state) override {
    state.section("pack");
    write_or_check(state);
    restored_ = {state.number("place"), {}, state.numbers("begins"), state.numbers("lengths")};
    restored_ends_ = state.numbers("ends");
    for (const std::uint64_t inputs : restored_ends_) endings_.push_back({.inputs = inputs});
    replay_.restore(state);
    StateReader::require(restored_.place <= replay_.place(0) &&
                         std::ranges::equal(restored_.begins, restored_.lengths, std::less()));
    points_ = {restored_};
    last_noted_ = place_ = restored_.place;
  }

  std::uint64_t trim(std::uint64_t ordinal) override {
    while (points_.size() > 1 && points_[1].place <= replay_.place(ordinal)) points_.pop_front();
    return points_.front().input.oldest();
  }

 private:
  template <class State>
  void write_or_check(State& state) const {
    state.setting("sequence_length", length_);
    state.setting("packing", packing_ == Packing::concat ? "concat" : "first_fit");
    state.setting("eos_token", eos_);
  }

  void take(Element<Record>& element, Work& work) {
    if (has_epochs_ && std::exchange(epoch_, element.identity.epoch) != epoch_) close_all(work);
    const std::uint64_t ordinal = inputs_++;
    Record* record = element.value();
    if (record == nullptr) {
      if (is_owed()) work.outputs.add(std::move(element));
      return;
    }
    const std::uint64_t whole = form_.length(*record, element.identity);
    const bool was_open = ordinal < restored_.begins.size();
    if (was_open && whole != restored_.lengths[ordinal]) {
      work.error = std::make_exception_ptr(StateMismatch(fmt::format(
          "a document had {} tokens when the state was saved, and has {} now. Restore it with the "
          "tokenizer, the eos_token and the fields that it was saved with.",
          restored_.lengths[ordinal], whole)));
      return;
    }
    if (endless_ && no_tokens_.exceeded_after(whole, element.identity.epoch))
      work.error = no_tokens_.error(traits.name);
    current_ = {ordinal, element.identity, std::move(*record), whole,
                was_open ? restored_.begins[ordinal] : 0};
  }

  // Places the rest of the current document. Returns false if the output is full first.
  bool go_on(Work& work) {
    constexpr std::uint64_t rows_between_points = 16;
    while (current_ && current_->begin < current_->whole) {
      if (work.room.filled_by(work.outputs)) return false;
      emit(packer_.add_some(*current_), work);
    }
    current_.reset();
    if (std::ranges::count(restored_ends_, inputs_) > 0) close_all(work);
    if (place_ >= last_noted_ + rows_between_points) note_point(work);
    return true;
  }

  void close_all(Work& work) {
    while (const std::optional<Pieces> row = packer_.close_one()) emit(row, work);
  }

  // Moves on by one place. Returns false if that was delivered before the restore.
  bool is_owed() noexcept {
    if (place_++ != replay_.place(emitted_)) return false;
    ++emitted_;
    return true;
  }

  void emit(const std::optional<Pieces>& row, Work& work) {
    if (!row || !is_owed()) return;
    Identity identity = row->front().identity;
    identity.part = place_;
    work.outputs.add(identity, form_.make_row(*row));
  }

  void note_point(Work& work) {
    if (inputs_ < restored_.begins.size()) return;
    Point& point = work.points.emplace_back(place_, Progress{.next = inputs_});
    open_bytes_ = 0;
    for (const Piece* piece : packer_.open_pieces()) {
      point.input.pending.push_back(piece->ordinal);
      point.begins.push_back(piece->begin);
      point.lengths.push_back(piece->whole);
      open_bytes_ += sizeof(Piece) + piece->record.bytes.size();
    }
    last_noted_ = place_;
  }

  stoker::detail::StageQueue<Record>* input_;
  std::uint64_t length_;
  Packing packing_;
  std::string eos_;
  DocumentForm form_;
  bool has_epochs_;
  bool replayable_ = true;
  bool endless_ = false;
  stoker::detail::Replay replay_;
  Point restored_;
  std::vector<std::uint64_t> restored_ends_;

  std::deque<Point> points_;
  std::vector<Ending> endings_;
  bool is_within_document_ = false;
  std::size_t held_bytes_ = 0;
  stoker::detail::Grain grain_;

  // Only the running job touches these members.
  Packer packer_;
  std::optional<Piece> current_;
  stoker::detail::EmptyOutputGuard no_tokens_;
  std::uint64_t inputs_ = 0;
  std::uint64_t place_ = 0;
  std::uint64_t emitted_ = 0;
  std::uint64_t epoch_ = 0;
  std::uint64_t last_noted_ = 0;
  std::size_t open_bytes_ = 0;
};

}  // namespace

Flow<Record> pack_documents(Flow<Record> documents, const Options& options, DocumentForm form) {
  stoker::detail::Chain<Record> chain = stoker::detail::chain_of(std::move(documents));
  const bool has_epochs = !chain.blueprint().has_mixed_epochs();
  return Flow<Record>(std::move(chain).then<PackStage>(stoker::detail::Blueprint::Role::regrouping,
                                                       options, std::move(form), has_epochs));
}

}  // namespace stoker::text::detail
