// A file format and an operation of your own, for a kind of data that Stoker has never heard of.
//
//   custom_format write FILE FIRST COUNT     writes some point clouds
//   custom_format inspect DATA               checks them all
//   custom_format read STATE STEPS FLAG…     prints some batches, and goes on from STATE next time

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <exception>
#include <fstream>
#include <iostream>
#include <iterator>
#include <numbers>
#include <string>
#include <vector>

#include "stoker/pipeline/formats/format.h"
#include "stoker/pipeline/input.h"
#include "stoker/tools/inspect/inspect.h"

namespace {

// A file is this signature, and then for each cloud a count, a label, and that many x, y and z.
constexpr std::string_view signature = "CLOUDS1\n";

// The framing says where a record ends.
std::optional<stoker::Buffer> next_cloud(stoker::ByteStream& in) {
  if (in.offset() == 0) in.read(signature.size());
  if (in.at_end()) return std::nullopt;
  std::uint32_t count = 0;
  std::memcpy(&count, in.read(sizeof(count)).data(), sizeof(count));
  return in.read(sizeof(std::int32_t) + std::size_t{count} * 3 * sizeof(float));
}

// The parser says where a record's fields are.
class CloudParser final : public stoker::RecordParser {
  class Reader final : public stoker::FieldReader {
   public:
    explicit Reader(const stoker::Schema& wanted) : wanted_(&wanted) {}

    void read(const stoker::Record& record, std::span<stoker::Value> values) override {
      const std::span<const std::byte> bytes = record.bytes.span();
      if (bytes.size() == sizeof(std::int32_t)) throw stoker::DataError("the cloud has no points");
      for (std::size_t i = 0; i < values.size(); ++i) {
        const bool is_label = (*wanted_)[i].name == "label";
        values[i] = {.found = is_label || (*wanted_)[i].name == "points",
                     .dtype = is_label ? stoker::DType::int32 : stoker::DType::float32,
                     .bytes = is_label ? bytes.first(4) : bytes.subspan(4)};
      }
    }

   private:
    const stoker::Schema* wanted_;
  };

 public:
  std::unique_ptr<stoker::FieldReader> reader(const stoker::DataInfo& /*data*/,
                                              const stoker::Schema& wanted) const override {
    return std::make_unique<Reader>(wanted);
  }
};

std::shared_ptr<const stoker::Catalog> open_clouds(std::vector<stoker::DataFile> files,
                                                   const stoker::OpenOptions& options) {
  static const CloudParser parser;
  const stoker::Schema fields{{"points", stoker::DType::float32, {stoker::Field::varies, 3}},
                              {"label", stoker::DType::int64, {}, stoker::FieldRole::label}};
  return stoker::open_framed(std::move(files),
                             {.format = "clouds", .encoding = &parser, .fields = fields},
                             next_cloud, options);
}

constexpr stoker::Format clouds{
    .name = "clouds",
    .description = "point clouds",
    .recognises = [](std::string_view head) { return head.starts_with(signature); },
    .open = open_clouds};

// Turns each cloud about the z axis, by an angle that follows from the seed and the record.
class RandomTurn final : public stoker::Operation {
 public:
  stoker::StepMaker bind(stoker::Binding& binding) const override {
    const std::size_t from = binding.read("points");
    const std::size_t to = binding.write(binding.field(from));
    return [=] {
      return [=](stoker::Sample& sample, stoker::Context& context) {
        const auto angle = static_cast<float>(context.random().uniform(0, 2 * std::numbers::pi));
        const std::span<const float> in = sample.read<float>(from);
        const std::span<float> out = sample.field<float>(to, sample.shape(from));
        for (std::size_t i = 0; i < in.size(); i += 3) {
          out[i] = in[i] * std::cos(angle) - in[i + 1] * std::sin(angle);
          out[i + 1] = in[i] * std::sin(angle) + in[i + 1] * std::cos(angle);
          out[i + 2] = in[i + 2];
        }
        return true;
      };
    };
  }
};

// Cloud n has the label n, and 1 to 5 points that are all at (1, 0, n).
void write_clouds(const std::string& path, std::int32_t first, std::int32_t count) {
  std::ofstream file(path, std::ios::binary);
  const auto put = [&](const auto& value) {
    file.write(reinterpret_cast<const char*>(&value), sizeof(value));
  };
  file << signature;
  for (std::int32_t label = first; label < first + count; ++label) {
    const std::uint32_t points = 1 + label % 5;
    put(points);
    put(label);
    for (std::uint32_t i = 0; i < points; ++i)
      put(std::array{1.0F, 0.0F, static_cast<float>(label)});
  }
}

int inspect_clouds(const std::string& data) {
  const stoker::Inspection found = stoker::inspect(
      stoker::open_data({&data, 1}, {.use = stoker::SplitUse::inspection, .formats = {&clouds}}),
      {.on_bad = [](const stoker::DataError& error) { std::cout << error.what() << '\n'; }});
  std::cout << found.records << " sound, " << found.bad_records << " bad, up to "
            << found.fields.at("points").max_length / 3 << " points\n";
  return found.bad_records == 0 ? 0 : 1;
}

// Prints each row's label, and its first point's x.
void read_clouds(const std::string& state_file, int steps, std::span<const std::string> flags) {
  stoker::InputOptions options = stoker::parse_input_options(flags);
  options.formats = {&clouds};
  options.operations = {std::make_shared<RandomTurn>()};
  stoker::Input input = stoker::make_input(options);
  std::ifstream saved(state_file);
  input.run.state.assign(std::istreambuf_iterator(saved), {});

  stoker::Stream<stoker::Batch> batches = std::move(input.batches).start(input.run);
  for (std::optional<stoker::Batch> batch; steps-- > 0 && (batch = batches.next());) {
    for (std::size_t row = 0; row < batch->size(); ++row) {
      std::cout << (*batch)["label"].as<std::int64_t>()[row] << ' '
                << (*batch)["points"].slice(row, row + 1).as<float>()[0] << '\n';
    }
  }
  std::ofstream(state_file) << batches.save();
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() == 2 && words[0] == "inspect") return inspect_clouds(words[1]);
  if (words.size() == 4 && words[0] == "write") {
    write_clouds(words[1], std::stoi(words[2]), std::stoi(words[3]));
  } else if (words.size() > 3 && words[0] == "read") {
    read_clouds(words[1], std::stoi(words[2]), std::span(words).subspan(3));
  } else {
    std::cerr
        << "usage: custom_format write FILE FIRST COUNT | inspect DATA | read STATE STEPS FLAG…\n";
    return 2;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
