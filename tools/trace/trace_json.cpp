#include "stoker/tools/trace/trace_json.h"

#include <chrono>
#include <cstddef>
#include <string>

#include <nlohmann/json.hpp>

namespace stoker {
namespace {

using Json = nlohmann::ordered_json;

std::string text_of(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// The fraction keeps the nanoseconds, without which spans that touch could seem to overlap.
double microseconds(std::chrono::nanoseconds time) {
  return static_cast<double>(time.count()) / 1000;
}

Json name_event(const char* kind, std::string_view name) {
  return {{"ph", "M"}, {"pid", 1}, {"name", kind}, {"args", {{"name", name}}}};
}

// A trace can have millions of events, so each kind has one object that is filled in again.
class EventFormatter {
 public:
  const Json& count(const Trace::Event& event) {
    count_["name"].get_ref<std::string&>() = event.name;
    count_["ts"] = microseconds(event.begin);
    count_["args"]["value"] = event.value;
    return count_;
  }

  const Json& span(const Trace::Event& event, std::size_t thread) {
    span_["name"].get_ref<std::string&>() = event.name;
    span_["ts"] = microseconds(event.begin);
    span_["dur"] = microseconds(event.duration);
    span_["tid"] = thread;
    if (event.value == 0) {
      span_.erase("args");
    } else {
      span_["args"]["step"] = event.value;
    }
    return span_;
  }

 private:
  Json count_{{"ph", "C"}, {"pid", 1}, {"name", ""}};
  Json span_{{"ph", "X"}, {"pid", 1}, {"name", ""}};
};

}  // namespace

// The file is written as one with a single event, whose list is held open for the others.
void write_trace(const Trace& trace, const std::function<void(std::string_view)>& write) {
  constexpr std::size_t first_thread = 2;  // Viewers would show 1 as the main thread.
  constexpr std::size_t piece_bytes = std::size_t{256} << 10U;
  std::string piece =
      text_of({{"displayTimeUnit", "ms"},
               {"traceEvents", Json::array({name_event("process_name", "Stoker")})}});
  const std::string ending = piece.substr(piece.rfind(']'));
  piece.resize(piece.size() - ending.size());
  const auto add = [&](const Json& event) {
    piece.append(",\n").append(text_of(event));
    if (piece.size() < piece_bytes) return;
    write(piece);
    piece.clear();
  };
  EventFormatter formatter;
  trace.visit(
      [&](std::size_t row, std::string_view name) {
        Json event = name_event("thread_name", name);
        event["tid"] = first_thread + row;
        add(event);
      },
      [&](const Trace::Event& event) {
        add(event.row ? formatter.span(event, first_thread + *event.row) : formatter.count(event));
      });
  write(piece + ending + "\n");
}

}  // namespace stoker
