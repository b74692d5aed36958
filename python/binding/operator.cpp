#include "stoker/python/binding/operator.h"

#include <utility>

namespace stoker::python {

PythonOperator::PythonOperator(const std::shared_ptr<Channel>& channel, bool can_save,
                               bool spans_epochs)
    : channel_(closed_with_last_copy(channel)), can_save_(can_save), spans_epochs_(spans_epochs) {}

detail::Prepared PythonOperator::prepare(detail::Slices<Value>& inputs, std::uint64_t key,
                                         std::size_t most_bytes, const std::stop_token& stop) {
  stop_ = stop;
  return ask_python(*channel_, inputs, {.key = key, .most_bytes = most_bytes},
                    /*one_epoch=*/!spans_epochs_, stop);
}

void PythonOperator::process(Value value, Emitter<Value>& out, Context& /*context*/) {
  emit(std::move(value), out);
}

void PythonOperator::flush(Emitter<Value>& out) {
  const auto request = std::make_shared<Request>(Request{.flushes = true});
  request->values.emplace_back();
  request->identities.emplace_back();
  if (channel_->post_and_wait(request, stop_)) emit(std::move(request->values.front()), out);
}

void PythonOperator::restore(std::string_view saved) {
  saved_ = saved;
  channel_->restored = saved_;
}

void PythonOperator::emit(Value answer, Emitter<Value>& out) {
  saved_.reset();
  Value::Outcome& outcome = outcome_of(answer);
  saved_ = std::move(outcome.saved);
  for (Value& output : outcome.outputs) out.emit(std::move(output));
}

}  // namespace stoker::python
