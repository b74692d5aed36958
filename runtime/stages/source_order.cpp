#include "stoker/runtime/stages/source_order.h"

#include <algorithm>

namespace stoker::detail {

SourceOrder::SourceOrder(const Source& source, std::optional<std::uint64_t> size,
                         const Settings& settings)
    : source_(&source),
      name_(source.name()),
      fingerprint_(source.fingerprint()),
      content_(source.content_hashes()),
      has_size_(size.has_value()),
      size_(size.value_or(0)),
      epoch_size_(size_),
      seed_(settings.source_seed),
      shuffled_(settings.shuffle_source),
      shuffle_setting_(shuffled_ ? "true" : "false") {
  if (shuffled_ && seed_ != settings.seed) shuffle_setting_ = "seed-" + std::to_string(seed_);
}

std::uint64_t SourceOrder::at(std::uint64_t epoch, std::uint64_t position) {
  if (!shuffled_) return position;
  if (!permutation_ || epoch != epoch_) {
    epoch_ = epoch;
    permutation_.emplace(epoch_size_,
                         Random{seed_, static_cast<std::uint64_t>(Purpose::source_order), epoch});
  }
  return (*permutation_)(position);
}

void SourceOrder::resize(std::uint64_t size) {
  if (size != epoch_size_) permutation_.reset();
  epoch_size_ = size;
}

void SourceOrder::set_size(std::uint64_t size) {
  if (size_ != 0 && size_ != size) {
    throw StateMismatch("the saved state is for other data: it has " + std::to_string(size_) +
                        " records, and " + name_ + " has " + std::to_string(size) +
                        ". Restore it with what it was saved with.");
  }
  has_size_ = true;
  epoch_size_ = size_ = size;
}

void SourceOrder::save(StateWriter& state) const {
  state.setting("data", fingerprint_);
  state.setting("size", size_);
  state.numbers("content", content_);
  state.setting("shuffle", shuffle_setting_);
}

SourceOrder::SavedData SourceOrder::read_data(StateReader& state) {
  SavedData saved{state.text("data"), state.number("size", UINT64_MAX)};
  if (state.version() >= 2) saved.content = state.numbers("content");
  return saved;
}

bool SourceOrder::is_rewritten(const SavedData& saved) const {
  const auto [now, then] = std::ranges::mismatch(content_, saved.content);
  return now != content_.end() && then != saved.content.end();
}

void SourceOrder::restore(StateReader& state) {
  const SavedData saved = read_data(state);
  if (!source_->is_same_data(saved.fingerprint))
    StateReader::require_same("data", saved.fingerprint, fingerprint_);
  if (is_rewritten(saved)) {
    throw StateMismatch(
        "the saved state is for other data: " + name_ +
        " has the same names and sizes as when it was saved, but other bytes, so records would "
        "be repeated or lost. Put the earlier files back, or start without the state.");
  }
  if (!has_size_) size_ = saved.size;
  StateReader::require_same("size", std::to_string(saved.size), std::to_string(size_));
  state.setting("shuffle", shuffle_setting_);
}

// The other data may be of the other kind, so this reads what either kind of source writes.
std::optional<std::uint64_t> SourceOrder::epoch_of_other(StateReader state) const {
  const std::string section = state.text("section");
  const bool indexed = section == "index";
  if (!indexed && section != "files") return 0;  // The parts of a junction have no common epoch.
  const SavedData saved = read_data(state);
  const bool size_fits = has_size_ ? saved.size == size_ : indexed;
  if (source_->is_same_data(saved.fingerprint) && size_fits && !is_rewritten(saved))
    return std::nullopt;
  state.setting("shuffle", shuffle_setting_);
  if (indexed) return state.number("next") / std::max<std::uint64_t>(saved.size, 1);
  state.number("interleave", UINT64_MAX);
  state.number("place");
  return state.number("epoch");
}

std::exception_ptr SourceOrder::no_records() const {
  return std::make_exception_ptr(
      DataError("the data set is empty: " + name_ + " holds no records"));
}

std::exception_ptr SourceOrder::none_kept(std::uint64_t records) const {
  return std::make_exception_ptr(
      Error("sampling has kept none of the last " + std::to_string(records) + " records of " +
            name_ + ", a whole epoch among them, and the source never ends. Let it keep more."));
}

}  // namespace stoker::detail
