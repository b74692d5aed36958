#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>

#include <fmt/format.h>

#include "stoker/pipeline/formats/wire.h"
#include "stoker/pipeline/io/byte_reader.h"
#include "stoker/pipeline/lc0/network_fields.h"

namespace stoker::lc0 {
namespace detail {
namespace {

using stoker::detail::WireField;
using stoker::detail::WireType;

// A view of a protobuf message, in which what is absent reads as empty or 0.
class Message {
 public:
  explicit Message(std::string_view bytes = {}) {
    constexpr std::size_t most_fields = 4096;
    try {
      for (stoker::detail::WireReader reader(bytes);
           !reader.at_end() && fields_.size() <= most_fields;) {
        fields_.push_back(reader.field());
      }
      if (fields_.size() <= most_fields) return;
    } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): its words are for records.
    }
    throw DataError("the network is cut short or damaged");
  }

  Message at(const Place& place) const {
    Message message = *this;
    for (const Step& step : place) message = Message(message.find(step, WireType::bytes).bytes);
    return message;
  }
  std::string_view bytes(std::uint64_t field) const { return find({field}, WireType::bytes).bytes; }
  std::uint64_t number(std::uint64_t field) const { return find({field}, WireType::varint).value; }
  float real(std::uint64_t field) const {
    const std::string_view bytes = find({field}, WireType::fixed32).bytes;
    float value = 0;
    if (!bytes.empty()) std::memcpy(&value, bytes.data(), sizeof(value));
    return value;
  }
  std::int64_t count(std::uint64_t field) const {
    return std::ranges::count(fields_, field, &WireField::number);
  }
  /// The number of values in a Layer.
  std::int64_t length_at(const Place& place) const {
    return std::ssize(at(place).bytes(LayerField::values)) / 2;
  }

 private:
  WireField find(Step step, WireType type) const {
    for (const WireField& field : fields_) {
      if (field.is(step.field, type) && step.index-- == 0) return field;
    }
    return {};
  }

  std::vector<WireField> fields_;
};

std::string read_net_message(const DataFile& listed) {
  constexpr std::size_t largest_protobuf = std::size_t{2} << 30U;
  stoker::detail::File file(listed);
  const auto compression = stoker::detail::detect_compression(file.head(4));
  BufferPool pool;
  stoker::detail::ByteReader in(std::move(file), compression, pool);
  in.limit_expansion(Limits().max_expansion);
  std::string start;
  stoker::detail::append_fixed_field(start, NetField::magic, network_magic);
  if (!in.fill(start.size()) || in.share(0, start.size()).text() != start) {
    throw DataError(
        "this is no Lc0 network in the protobuf format, or its first bytes are damaged");
  }
  std::string bytes;
  for (; in.fill(1, std::size_t{1} << 20U); in.consume(in.buffered().size())) {
    bytes += in.share(0, in.buffered().size()).text();
    if (bytes.size() > largest_protobuf)
      throw DataError("the network is larger than a protobuf can be");
  }
  return bytes;
}

std::string name_at(std::span<const std::string_view> names, std::uint64_t index,
                    std::string_view head) {
  if (index < names.size()) return std::string(names[index]);
  throw ConfigError(fmt::format("its {} is of a kind that Stoker does not know.", head));
}

// The file states no shape, so each is taken from the length of a bias or of a mean.
NetworkOptions options_of(const Message& format, const Message& weights) {
  using Field = NetworkFormatField;
  const std::uint64_t structure = format.number(Field::structure);
  if (structure != se_with_head_formats && structure != se_without_head_formats) {
    throw ConfigError(fmt::format("it is {}, and Stoker trains SE-ResNets.",
                                  structure > se_with_head_formats
                                      ? "a transformer or an ONNX model"
                                      : "a ResNet without SE"));
  }
  const auto from_one = [&](std::uint64_t field) {
    return std::max<std::uint64_t>(format.number(field), 1);
  };
  const std::int64_t filters = weights.length_at({{input_field}, {3}});
  return checked(
      {.filters = filters,
       .residual_blocks = weights.count(residual_field),
       .se_ratio =
           filters / std::max<std::int64_t>(weights.length_at({{residual_field}, {3}, {2}}), 1),
       .policy = name_at(policy_names, from_one(Field::policy) - 1, "policy head"),
       .policy_channels = weights.length_at({{3}, {3}}),
       .value = name_at(value_names, from_one(Field::value) - 1, "value head"),
       .moves_left = name_at(moves_left_names, format.number(Field::moves_left), "moves left head"),
       .input_format = static_cast<std::uint32_t>(from_one(Field::input)),
       .default_activation =
           name_at(activation_names, format.number(Field::activation), "activation"),
       .pol_embedding_size = weights.length_at({{5}}),
       .pol_encoder_layers = weights.count(encoder_field),
       .pol_encoder_heads = static_cast<std::int64_t>(weights.number(headcount_field)),
       .pol_encoder_d_model = weights.length_at({{encoder_field}, {1}, {2}}),
       .pol_encoder_dff = weights.length_at({{encoder_field}, {4}, {2}}),
       .policy_d_model = weights.length_at({{18}})});
}

std::vector<float> values_of(const Message& layer) {
  if (layer.number(LayerField::encoding) > linear16) {
    throw ConfigError("its weights are not stored as LINEAR16, as the trainers write them.");
  }
  const std::string_view bytes = layer.bytes(LayerField::values);
  const double min = layer.real(LayerField::min);
  const double range = layer.real(LayerField::max) - min;
  if (!std::isfinite(range)) throw DataError("the network has weights that are not finite");
  std::vector<float> values(bytes.size() / 2);
  for (std::size_t i = 0; i < values.size(); ++i) {
    std::uint16_t level = 0;
    std::memcpy(&level, &bytes[2 * i], sizeof(level));
    values[i] = static_cast<float>(min + range * level / 65'535);
  }
  return values;
}

// Early trainers stored a batch norm's shift as a bias of the convolution before it, and no scale.
void complete_norm(const StoredTensor& tensor, const Message& weights, std::vector<float>& values) {
  const auto channels = static_cast<std::size_t>(tensor.shape.front());
  if (values.empty() && tensor.name.ends_with(".norm.weight")) values.assign(channels, 1);
  if (values.empty() && tensor.name.ends_with(".norm.bias")) values.assign(channels, 0);
  if (!tensor.name.ends_with(".norm.running_mean")) return;
  Place beside = tensor.place;
  beside.back().field = 2;
  const std::vector<float> biases = values_of(weights.at(beside));
  if (biases.size() == values.size())
    std::ranges::transform(values, biases, values.begin(), std::minus{});
}

Network parse_network(std::string_view bytes) {
  const Message net(bytes);
  const Message weights = net.at({{NetField::weights}});
  if (net.count(NetField::weights) == 0) throw DataError("the network has no weights");
  Network network{
      .options = options_of(net.at({{NetField::format}, {FormatField::network}}), weights),
      .training_steps = net.at({{NetField::training}}).number(training_steps_field)};
  for (const StoredTensor& tensor : layout_of(network.options)) {
    std::vector<float> values = values_of(weights.at(tensor.place));
    complete_norm(tensor, weights, values);
    if (values.size() != stoker::detail::element_count(tensor.shape)) {
      throw ConfigError(fmt::format("its '{}' has {} values, which do not make the shape {}.",
                                    tensor.name, values.size(), to_string(tensor.shape)));
    }
    scale_rule50(tensor, network.options.input_format, 99, values);
    network.weights[tensor.name] = {DType::float32, tensor.shape,
                                    Buffer::copy_of(std::as_bytes(std::span(values)))};
  }
  return network;
}

}  // namespace

bool is_network_file(const std::filesystem::path& path) {
  return path.extension() == ".gz" || path.extension() == ".pb";
}

}  // namespace detail

Network read_network(const std::filesystem::path& path) {
  std::error_code error;
  const DataFile file{path, std::filesystem::file_size(path, error)};
  if (error)
    throw ConfigError(fmt::format("cannot read the network {}: {}.", file.path, error.message()));
  try {
    return detail::parse_network(detail::read_net_message(file));
  } catch (const DataError& damage) {
    throw DataError({.file = file.path}, damage.what());
  } catch (const ConfigError& misfit) {
    throw ConfigError(fmt::format("cannot use the network {}: {}", file.path, misfit.what()));
  }
}

}  // namespace stoker::lc0
