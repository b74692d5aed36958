#include "stoker/tools/summary/reader.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/core/numbers.h"
#include "stoker/pipeline/formats/wire.h"
#include "stoker/pipeline/io/byte_reader.h"
#include "stoker/pipeline/io/crc.h"
#include "stoker/tools/summary/event_fields.h"

namespace stoker::detail {
namespace {

std::vector<WireField> fields_numbered(std::string_view message, events::Field number) {
  std::vector<WireField> found;
  for (WireReader reader(message); !reader.at_end();) {
    if (const WireField field = reader.field(); field.number == number) found.push_back(field);
  }
  return found;
}

// Protobuf lets the last one count. One that is missing has the number 0, and no content.
WireField field_numbered(std::string_view message, events::Field number) {
  WireField last;
  for (WireReader reader(message); !reader.at_end();) {
    if (const WireField field = reader.field(); field.number == number) last = field;
  }
  return last;
}

std::optional<double> first_number(DType dtype, std::string_view bytes) {
  const Numbers numbers(dtype, std::as_bytes(std::span(bytes)));
  return numbers.size() == 0 ? std::nullopt : std::optional(numbers[0]);
}

// A tensor has its numbers as raw bytes, or in a list for their type, which may be packed.
std::optional<double> scalar_in(std::string_view tensor) {
  using events::Tensor;
  struct Type {
    std::uint64_t code;
    DType dtype;
    events::Field list;
  };
  constexpr std::array types{Type{Tensor::float32, DType::float32, Tensor::floats},
                             Type{Tensor::float64, DType::float64, Tensor::doubles},
                             Type{Tensor::int32, DType::int32, Tensor::ints},
                             Type{Tensor::int64, DType::int64, Tensor::int64s},
                             Type{Tensor::uint8, DType::uint8, Tensor::ints},
                             Type{Tensor::boolean, DType::uint8, Tensor::bools},
                             Type{Tensor::float16, DType::float16, Tensor::halves},
                             Type{Tensor::bfloat16, DType::bfloat16, Tensor::halves}};
  const auto* type =
      std::ranges::find(types, field_numbered(tensor, Tensor::dtype).value, &Type::code);
  if (type == types.end()) return std::nullopt;
  if (const auto raw = first_number(type->dtype, field_numbered(tensor, Tensor::content).bytes))
    return raw;
  const WireField listed = field_numbered(tensor, type->list);
  if (type->list == Tensor::floats || type->list == Tensor::doubles)
    return first_number(type->dtype, listed.bytes).value_or(0);
  std::string bits;
  append_raw(bits, listed.bytes.empty() ? listed.value : WireReader(listed.bytes).varint());
  return first_number(type->dtype, bits);
}

std::string setting_text(std::string_view setting) {
  if (const WireField flag = field_numbered(setting, events::Setting::boolean); flag.number != 0)
    return flag.value != 0 ? "true" : "false";
  const auto number =
      first_number(DType::float64, field_numbered(setting, events::Setting::number).bytes);
  return number ? fmt::format("{}", *number)
                : std::string(field_numbered(setting, events::Setting::text).bytes);
}

class LogBuilder {
 public:
  void add_event(std::string_view event) {
    const auto step = static_cast<std::int64_t>(field_numbered(event, events::Event::step).value);
    const std::string_view session = field_numbered(event, events::Event::session_log).bytes;
    if (field_numbered(session, events::SessionLog::status).value == events::SessionLog::start) {
      for (auto& [tag, curve] : log.curves) cut_from(curve, step);
    }
    const std::string_view summary = field_numbered(event, events::Event::summary).bytes;
    for (const WireField& value : fields_numbered(summary, events::Summary::value)) {
      add_value(step, value.bytes);
    }
  }

  RunLog log;

 private:
  static void cut_from(std::vector<CurvePoint>& curve, std::int64_t step) {
    while (!curve.empty() && curve.back().step >= step) curve.pop_back();
  }

  void add_point(const std::string& tag, std::int64_t step, std::optional<double> value) {
    if (!value) return;
    std::vector<CurvePoint>& curve = log.curves[tag];
    cut_from(curve, step);
    curve.push_back({step, *value});
  }

  void add_value(std::int64_t step, std::string_view value) {
    const auto part = [&](events::Field number) { return field_numbered(value, number).bytes; };
    const std::string tag(part(events::Value::tag));
    add_point(tag, step, first_number(DType::float32, part(events::Value::simple_value)));
    if (const std::string_view image = part(events::Value::image); !image.empty()) {
      log.images[tag] = {step, std::string(field_numbered(image, events::Image::encoded).bytes)};
    }

    // A tag's first value may be the only one that says what it is.
    const std::string_view data =
        field_numbered(part(events::Value::metadata), events::Metadata::plugin_data).bytes;
    std::string& plugin = plugins_[tag];
    if (!data.empty()) plugin = field_numbered(data, events::PluginData::name).bytes;
    if (plugin == "hparams") add_settings(field_numbered(data, events::PluginData::content).bytes);
    const std::string_view tensor = part(events::Value::tensor);
    if (plugin == "scalars") add_point(tag, step, scalar_in(tensor));
    const std::vector<WireField> strings = fields_numbered(tensor, events::Tensor::strings);
    if (plugin == "text" && !strings.empty())
      log.texts[tag] = {step, std::string(strings[0].bytes)};
    // The width and the height come first.
    if (plugin == "images" && strings.size() > 2)
      log.images[tag] = {step, std::string(strings[2].bytes)};
  }

  void add_settings(std::string_view content) {
    const WireField start = field_numbered(content, events::Hparams::session_start);
    if (start.number == 0) return;
    log.hyperparameters.clear();
    for (const WireField& entry : fields_numbered(start.bytes, events::SessionStart::hparams)) {
      log.hyperparameters[std::string(field_numbered(entry.bytes, events::MapEntry::key).bytes)] =
          setting_text(field_numbered(entry.bytes, events::MapEntry::value).bytes);
    }
  }

  std::map<std::string, std::string> plugins_;
};

// The next `count` bytes, which their CRC follows. Nothing if the file ends first.
std::optional<Buffer> take_checked(ByteReader& in, std::uint64_t count) {
  std::uint32_t stored = 0;
  if (count > in.file_size() || !in.fill(count + sizeof(stored), std::size_t{1} << 18U))
    return std::nullopt;
  Buffer bytes = in.share(0, count);
  std::memcpy(&stored, in.buffered().data() + count, sizeof(stored));
  if (stored != masked_crc32c(bytes.span())) {
    throw DataError(fmt::format("it fails its CRC at byte {}", in.offset()));
  }
  in.consume(count + sizeof(stored));
  return bytes;
}

void read_events(const std::filesystem::path& path, LogBuilder& builder) {
  BufferPool pool;
  ByteReader in(File(path, 0, std::filesystem::file_size(path)), Compression::none, pool);
  std::uint64_t length = 0;
  while (const std::optional<Buffer> header = take_checked(in, sizeof(length))) {
    std::memcpy(&length, header->data(), sizeof(length));
    const std::optional<Buffer> event = take_checked(in, length);
    if (!event) return;
    try {
      builder.add_event(event->text());
    } catch (const DataError&) {
      throw DataError(fmt::format("the record that ends at byte {} is no event", in.offset()));
    }
  }
}

}  // namespace

bool is_event_file(const std::filesystem::path& path) {
  const std::string name = path.filename();
  return name.find("tfevents") != std::string::npos && !name.starts_with('.') &&
         !name.ends_with("Zone.Identifier");
}

RunLog read_event_files(std::span<const std::filesystem::path> files) {
  LogBuilder builder;
  for (const std::filesystem::path& path : files) {
    try {
      read_events(path, builder);
    } catch (const std::runtime_error& error) {
      builder.log.problems.push_back(fmt::format("{}: {}", path.string(), error.what()));
    }
  }
  std::erase_if(builder.log.curves, [](const auto& curve) { return curve.second.empty(); });
  return std::move(builder.log);
}

}  // namespace stoker::detail
