// The parsers that no pipeline stands around: the protobuf wire's users, safetensors, BMP and EXIF.

#include "stoker/tools/summary/messages.h"

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "stoker/pipeline/formats/example.h"
#include "stoker/pipeline/formats/wire.h"
#include "stoker/pipeline/image/codecs/codecs.h"
#include "stoker/pipeline/image/codecs/exif.h"
#include "stoker/pipeline/io/crc.h"
#include "stoker/pipeline/lc0/network_fields.h"
#include "stoker/tools/summary/event_fields.h"
#include "stoker/tools/summary/reader.h"
#include "stoker/trainer/checkpoint/safetensors.h"
#include "tests/fuzz/rig.h"
#include "tests/fuzz/targets.h"
#include "tests/pipeline/lc0/networks.h"
#include "tests/support/records.h"

namespace stoker::fuzz {
namespace {

enum class Wire : std::uint8_t { example, events, event_file, network, count };

std::string wire_input(Wire kind, std::string_view bytes) {
  return input_of(static_cast<unsigned>(kind), bytes);
}

void read_feature(const Feature& feature) {
  std::size_t size = 0;
  if (feature.kind() == Feature::Kind::bytes) size = feature.bytes().size();
  if (feature.kind() == Feature::Kind::floats) size = feature.floats().size();
  if (feature.kind() == Feature::Kind::int64s) size = feature.int64s().size();
  expect(size == feature.size(), "a feature has as many values as it says");
  if (size != 1) return;
  if (feature.kind() == Feature::Kind::bytes) feature.as_bytes();
  if (feature.kind() == Feature::Kind::floats) feature.as_float();
  if (feature.kind() == Feature::Kind::int64s) feature.as_int64();
}

void read_example(std::string_view bytes) {
  const Example example(bytes);
  constexpr std::array<std::string_view, 2> names{"a", "image/encoded"};
  std::array<std::optional<Feature>, names.size()> found;
  example.find(names, found);
  for (const Feature& feature : example.features()) {
    const std::optional<Feature> by_name = example.find(feature.name());
    expect(by_name && by_name->kind() == feature.kind(), "a listed feature can be found");
    read_feature(feature);
  }
  for (const FeatureList& list : example.feature_lists()) {
    for (const Feature& step : list.steps) read_feature(step);
  }
}

std::string checked(const std::string& bytes) {
  return bytes + testing::little_endian(detail::masked_crc32c(std::as_bytes(std::span(bytes))), 4);
}

// Each field of `events` becomes a record, with the right CRCs.
std::string event_file_of(std::string_view events) {
  std::string file;
  for (detail::WireReader reader(events); !reader.at_end();) {
    const std::string event(reader.field().bytes);
    file += checked(testing::little_endian(event.size(), 8)) + checked(event);
  }
  return file;
}

void read_event_file(std::string_view bytes) {
  const std::array<std::filesystem::path, 1> files{scratch_file("events", bytes)};
  const RunLog log = detail::read_event_files(files);
  if (!log.problems.empty()) throw DataError(log.problems.front());
}

std::string some_events() {
  namespace events = detail::events;
  const auto event = [](std::uint64_t step, const std::string& summary) {
    return field(1, field(events::Event::step, step) + field(events::Event::summary, summary));
  };
  const auto tensor = [](std::string_view plugin, const std::string& content) {
    const std::string data = field(events::PluginData::name, plugin);
    return field(events::Summary::value,
                 field(events::Value::tag, plugin) + field(events::Value::tensor, content) +
                     field(events::Value::metadata, field(events::Metadata::plugin_data, data)));
  };
  const Array pixel(DType::uint8, {1, 1, 1, 1}, Buffer::copy_of("x"));
  const std::string side = field(events::Tensor::strings, "1");
  return event(1, detail::scalar_summary("loss", 2) + detail::text_summary("note", "text")) +
         event(2, detail::hyperparameter_summary({{"a", "1"}, {"b", "true"}, {"c", "d"}}, 0)) +
         event(3, detail::image_summary("image", pixel, image::Layout::channels_first)) +
         event(4, tensor("scalars", field(events::Tensor::dtype, events::Tensor::float16) +
                                        field(events::Tensor::halves, 0x3C00))) +
         event(5, tensor("images", side + side + side)) +
         field(1, field(events::Event::session_log, detail::restart_message()));
}

// A value head has half a megabyte of weights whatever the network's size, which would leave a
// fuzzer nothing else to find. So this leaves them out, and reading ends there.
std::string small_network(const std::string& policy) {
  const std::string path = scratch_file("network", "");
  lc0::write_network(path, testing::made_up_network({.filters = 1,
                                                     .residual_blocks = 1,
                                                     .se_ratio = 1,
                                                     .policy = policy,
                                                     .moves_left = "none",
                                                     .pol_encoder_heads = 1}));
  const std::string whole = Inflated(testing::read_file(path), /*window_bits=*/31).bytes;
  std::string net;
  detail::append_fixed_field(net, lc0::detail::NetField::magic, lc0::detail::network_magic);
  for (detail::WireReader reader(std::string_view(whole).substr(net.size())); !reader.at_end();) {
    const detail::WireField part = reader.field();
    std::string kept;
    for (detail::WireReader inner(part.bytes); !inner.at_end();) {
      const detail::WireField each = inner.field();
      if (each.type == detail::WireType::varint) {
        kept += field(each.number, each.value);
      } else if (each.bytes.size() < 4096) {
        kept += field(each.number, each.bytes);
      }
    }
    net += field(part.number, kept);
  }
  return net;
}

void read_network(std::string_view bytes) {
  try {
    lc0::read_network(scratch_file("network", bytes));
  } catch (const ConfigError& error) {
    if (std::string_view(error.what()).find("'value.hidden.weight'") == std::string::npos) throw;
  }
}

}  // namespace

void read_wire(unsigned mode, std::string_view bytes) {
  const auto kind = static_cast<Wire>(mode % static_cast<unsigned>(Wire::count));
  if (kind == Wire::example) read_example(bytes);
  if (kind == Wire::events) read_event_file(event_file_of(bytes));
  if (kind == Wire::event_file) read_event_file(bytes);
  if (kind == Wire::network) read_network(bytes);
}

Inputs wire_seeds() {
  const std::string lists = ExampleBuilder()
                                .add_int64s("a", std::array<std::int64_t, 3>{1, -1, 300})
                                .add_floats("b", std::array{0.5F})
                                .serialize();
  return {wire_input(Wire::example, lists),
          wire_input(Wire::example, testing::raw_example(3, 2)),
          wire_input(Wire::example, sequence_example()),
          wire_input(Wire::events, some_events()),
          wire_input(Wire::event_file, event_file_of(some_events())),
          wire_input(Wire::network, small_network("convolution")),
          wire_input(Wire::network, small_network("attention"))};
}

// In an odd mode the header's length is supplied: the header ends with the last brace.
void read_safetensors(unsigned mode, std::string_view bytes) {
  std::string file(bytes);
  if (mode % 2 == 1) file.insert(0, testing::little_endian(bytes.rfind('}') + 1, 8));
  for (const auto& [name, array] : detail::read_safetensors(scratch_file("weights", file))) {
    expect(array.size_bytes() <= bytes.size(), "an array is no larger than its file");
    if (!array.shape().empty() && array.shape()[0] > 0) array.slice(0, 1);
  }
}

Inputs safetensors_seeds() {
  const std::string header = R"({"__metadata__":{"format":"pt"},)"
                             R"("a":{"dtype":"F32","shape":[2,1],"data_offsets":[0,8]},)"
                             R"("b":{"dtype":"BF16","shape":[],"data_offsets":[8,10]},)"
                             R"("c":{"dtype":"BOOL","shape":[4294967296,0],)"
                             R"("data_offsets":[10,10]}})";
  const std::string rest = header + "0123456789";
  return {input_of(0, testing::little_endian(header.size(), 8) + rest), input_of(1, rest)};
}

// An odd mode is for a block of EXIF data, and an even one for a BMP or Netpbm file.
void read_image(unsigned mode, std::string_view bytes) {
  const std::span file(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  if (mode % 2 == 1) {
    const int orientation = image::detail::exif_orientation(file);
    expect(orientation >= 1 && orientation <= 8, "there are eight orientations");
    return;
  }
  if (!bytes.starts_with("BM") && !bytes.starts_with("P")) return;
  image::detail::Codecs codecs({.palette_indices = (mode & 2U) != 0, .max_pixels = 1 << 16});
  image::detail::Decoder& decoder = codecs.decoder_for(file);
  const image::Size size = decoder.open(file);
  image::detail::Region region{.size = size};
  if ((mode & 4U) != 0) {
    region = {size.height / 2, size.width / 3, {(size.height + 2) / 3, (size.width + 1) / 2}};
  }
  const image::detail::View view = decoder.read(region, (mode & 8U) != 0 ? 1 : 3);
  expect(view.size == region.size, "a decoder gives the region that it is asked for");
  std::string pixels;
  for (int y = 0; y < view.size.height; ++y) {
    pixels.assign(reinterpret_cast<const char*>(view.row(y)),
                  static_cast<std::size_t>(view.size.width) * view.channels);
  }
  if (!decoder.depth().is_plain())
    expect(decoder.read_stored().size == size, "a decoder gives the whole image as it is stored");
}

Inputs image_seeds() {
  using std::string_view_literals::operator""sv;
  Inputs seeds{input_of(1, "Exif\0\0II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0"sv),
               input_of(1, "MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0"sv)};
  for (const char* folder : {"images/bmp", "images/netpbm"}) {
    for (const auto& file : std::filesystem::directory_iterator(testing::test_data(folder))) {
      if (file.path().extension().string().starts_with(".p") || file.path().extension() == ".bmp")
        seeds.push_back(input_of(0, testing::read_file(file)));
    }
  }
  return seeds;
}

}  // namespace stoker::fuzz
