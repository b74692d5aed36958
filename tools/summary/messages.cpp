#include "stoker/tools/summary/messages.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "stoker/pipeline/core/numbers.h"
#include "stoker/pipeline/formats/wire.h"
#include "stoker/pipeline/image/preview.h"
#include "stoker/runtime/messages/utf8.h"
#include "stoker/tools/summary/event_fields.h"

namespace stoker::detail {
namespace {

std::string bytes_field(events::Field number, std::string_view bytes) {
  std::string message;
  append_bytes_field(message, number, bytes);
  return message;
}

// A reader refuses the whole event for one string that is not UTF-8.
std::string text_field(events::Field number, std::string_view text) {
  return bytes_field(number, as_utf8(text));
}

std::string varint_field(events::Field number, std::uint64_t value) {
  std::string message;
  append_varint_field(message, number, value);
  return message;
}

template <class Number>
std::string fixed_field(events::Field number, Number value) {
  std::string message;
  append_fixed_field(message, number, value);
  return message;
}

std::string map_entry(events::Field number, std::string_view key, std::string_view value) {
  return bytes_field(
      number, text_field(events::MapEntry::key, key) + bytes_field(events::MapEntry::value, value));
}

std::string summary_of(std::string_view tag, const std::string& fields) {
  return bytes_field(events::Summary::value, text_field(events::Value::tag, tag) + fields);
}

std::string plugin_field(std::string_view plugin, std::string_view content = "") {
  const std::string data = text_field(events::PluginData::name, plugin) +
                           bytes_field(events::PluginData::content, content);
  return bytes_field(events::Value::metadata, bytes_field(events::Metadata::plugin_data, data));
}

std::string shape_message(const Shape& shape) {
  constexpr events::Field axis = 2;
  constexpr events::Field length = 1;
  std::string message;
  for (const std::int64_t each : shape) message += bytes_field(axis, varint_field(length, each));
  return message;
}

std::string setting_message(std::string_view text) {
  if (text == "true" || text == "false")
    return varint_field(events::Setting::boolean, text == "true" ? 1 : 0);
  double number = 0;
  const char* const end = std::to_address(text.end());
  const auto parsed = std::from_chars(std::to_address(text.begin()), end, number);
  // A long whole number, as a seed can be, would lose its last digits.
  if (parsed.ec == std::errc() && parsed.ptr == end && std::abs(number) < 0x1p53)
    return fixed_field(events::Setting::number, number);
  return text_field(events::Setting::text, text);
}

// 16-bit PCM.
std::string wav_file(const Numbers& samples, std::uint16_t channels, std::uint32_t sample_rate) {
  const auto data_bytes = static_cast<std::uint32_t>(2 * samples.size());
  std::string wav = "RIFF";
  append_raw(wav, 36 + data_bytes);
  wav += "WAVEfmt ";
  append_raw(wav, std::uint32_t{16});
  append_raw(wav, std::array<std::uint16_t, 2>{1, channels});
  append_raw(wav, std::array<std::uint32_t, 2>{sample_rate, sample_rate * 2 * channels});
  append_raw(wav, std::array<std::uint16_t, 2>{static_cast<std::uint16_t>(2 * channels), 16});
  wav += "data";
  append_raw(wav, data_bytes);
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const double level = std::isnan(samples[i]) ? 0 : std::clamp(samples[i], -1.0, 1.0);
    append_raw(wav, static_cast<std::int16_t>(std::lround(32767 * level)));
  }
  return wav;
}

// TensorBoard takes a colon or a leading ^ in an input for more than a name.
std::string node_name(std::string name) {
  std::ranges::replace_if(name, [](char letter) { return letter == ':' || letter == '^'; }, '_');
  return name;
}

}  // namespace

std::string scalar_summary(std::string_view tag, double value) {
  return summary_of(tag, fixed_field(events::Value::simple_value, static_cast<float>(value)));
}

std::string histogram_summary(std::string_view tag, const Array& values) {
  const Numbers numbers(values);
  double least = HUGE_VAL;
  double most = -HUGE_VAL;
  double count = 0;
  double sum = 0;
  double squares = 0;
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const double value = numbers[i];
    if (!std::isfinite(value)) continue;
    least = std::min(least, value);
    most = std::max(most, value);
    count += 1;
    sum += value;
    squares += value * value;
  }
  if (count == 0) return "";

  constexpr std::size_t most_buckets = 64;
  const double width = most / most_buckets - least / most_buckets;  // The span itself can overflow.
  const std::size_t buckets = std::isnormal(width) ? most_buckets : 1;
  const double scale = buckets == 1 ? 0 : 1 / width;
  std::array<std::uint64_t, most_buckets> counts{};
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const double value = numbers[i];
    if (!std::isfinite(value)) continue;
    const double place = std::clamp(value * scale - least * scale, 0.0, most_buckets - 1.0);
    ++counts[static_cast<std::size_t>(place)];
  }

  std::string limits;
  std::string heights;
  for (std::size_t i = 0; i < buckets; ++i) {
    append_raw(limits,
               std::lerp(least, most, static_cast<double>(i + 1) / static_cast<double>(buckets)));
    append_raw(heights, static_cast<double>(counts[i]));
  }
  std::string histogram;
  events::Field field = 0;  // They are numbered in this order.
  for (const double each : {least, most, count, sum, squares})
    histogram += fixed_field(++field, each);
  for (const std::string& each : {limits, heights}) histogram += bytes_field(++field, each);
  return summary_of(tag, bytes_field(events::Value::histogram, histogram));
}

std::string image_summary(std::string_view tag, const Array& batch, image::Layout layout) {
  const image::detail::Png png =
      image::detail::draw_grid({&batch, 1}, layout, /*gap=*/batch.shape()[0] == 1 ? 0 : 2);
  return summary_of(
      tag, bytes_field(events::Value::image, varint_field(events::Image::height, png.height) +
                                                 varint_field(events::Image::width, png.width) +
                                                 varint_field(events::Image::colorspace, 3) +
                                                 bytes_field(events::Image::encoded, png.bytes)));
}

std::string audio_summary(std::string_view tag, const Array& samples, std::uint32_t sample_rate) {
  struct Audio {
    events::Field sample_rate = 1, channels = 2, frames = 3, encoded = 4, content_type = 5;
  };
  constexpr Audio audio;
  const Shape& shape = samples.shape();
  const auto channels = static_cast<std::uint16_t>(shape.size() == 2 ? shape[1] : 1);
  return summary_of(
      tag, bytes_field(
               events::Value::audio,
               fixed_field(audio.sample_rate, static_cast<float>(sample_rate)) +
                   varint_field(audio.channels, channels) + varint_field(audio.frames, shape[0]) +
                   bytes_field(audio.encoded, wav_file(Numbers(samples), channels, sample_rate)) +
                   text_field(audio.content_type, "audio/wav")));
}

// TensorBoard reads Markdown, in which no text can end a block that is indented.
std::string text_summary(std::string_view tag, std::string_view text) {
  std::string block = "    ";
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i, 2) == "\r\n") continue;
    block += text[i] == '\n' || text[i] == '\r' ? "\n    " : text.substr(i, 1);
  }
  const std::string tensor = varint_field(events::Tensor::dtype, events::Tensor::string) +
                             bytes_field(events::Tensor::shape, "") +
                             text_field(events::Tensor::strings, block);
  return summary_of(tag, plugin_field("text") + bytes_field(events::Value::tensor, tensor));
}

std::string hyperparameter_summary(const std::map<std::string, std::string>& by_name, double time) {
  std::string start = fixed_field(events::SessionStart::start_time, time);
  for (const auto& [name, text] : by_name) {
    start += map_entry(events::SessionStart::hparams, name, setting_message(text));
  }
  // All is in the metadata, but readers pass over a summary with no value.
  const std::string nothing = varint_field(events::Tensor::dtype, events::Tensor::float32) +
                              bytes_field(events::Tensor::shape, shape_message({0}));
  return summary_of("_hparams_/session_start_info",
                    plugin_field("hparams", bytes_field(events::Hparams::session_start, start)) +
                        bytes_field(events::Value::tensor, nothing));
}

std::string graph_message(std::span<const GraphNode> nodes) {
  struct Fields {
    events::Field node = 1, name = 1, op = 2, input = 3, attribute = 5;
    events::Field attribute_list = 1, attribute_text = 2, list_shape = 7;
  };
  constexpr Fields field;
  std::string graph;
  for (const GraphNode& node : nodes) {
    std::string message =
        text_field(field.name, node_name(node.name)) + text_field(field.op, node.op);
    for (const std::string& input : node.inputs)
      message += text_field(field.input, node_name(input));
    for (const auto& [key, text] : node.attributes) {
      message += map_entry(field.attribute, key, text_field(field.attribute_text, text));
    }
    if (node.shape) {
      const std::string shapes = bytes_field(field.list_shape, shape_message(*node.shape));
      message +=
          map_entry(field.attribute, "_output_shapes", bytes_field(field.attribute_list, shapes));
    }
    graph += bytes_field(field.node, message);
  }
  return graph;
}

std::string restart_message() {
  return varint_field(events::SessionLog::status, events::SessionLog::start);
}

}  // namespace stoker::detail
