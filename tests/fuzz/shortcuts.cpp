// What only saves time, and so must never change a result: Stoker's own steps of decoding a JPEG,
// and the stored index of a shard.

#include <memory>
#include <stdexcept>
#include <string>

#include "stoker/pipeline/core/decoding_notes.h"
#include "stoker/pipeline/core/workspace.h"
#include "stoker/pipeline/formats/shard_index.h"
#include "stoker/pipeline/formats/wire.h"
#include "stoker/pipeline/image/codecs/decoder.h"
#include "stoker/pipeline/image/codecs/encoders.h"
#include "stoker/pipeline/io/crc.h"
#include "tests/fuzz/targets.h"
#include "tests/support/records.h"

namespace stoker::fuzz {
namespace {

// The pixels of a random region, or nothing if the file is refused.
std::string region_of(image::detail::Decoder& decoder, const std::vector<std::uint8_t>& file,
                      Random random) {
  try {
    const image::Size size = decoder.open(file);
    const int top = random.between(0, size.height - 1);
    const int left = random.between(0, size.width - 1);
    const image::Size box{random.between(1, size.height - top),
                          random.between(1, size.width - left)};
    const image::detail::View view = decoder.read({top, left, box}, random.chance(0.2) ? 1 : 3);
    std::string rows;
    for (int y = 0; y < box.height; ++y)
      rows.append(view.row(y), view.row(y) + (std::ptrdiff_t{box.width} * view.channels));
    return rows;
  } catch (const DataError&) {
    return "";
  }
}

}  // namespace

void read_jpeg(unsigned mode, std::string_view bytes) {
  const image::Decoding decoding{.max_pixels = 50'000};
  static const auto ours = image::detail::make_jpeg_decoder(decoding);
  static const auto libjpegs = image::detail::make_plain_jpeg_decoder(decoding);
  const auto notes = std::make_shared<detail::DecodingNotes>();
  notes->set_limit(SIZE_MAX);
  detail::Workspace workspace(nullptr, notes);
  const std::stop_token never;
  const detail::Workspace::Use use(workspace, never);
  const std::vector<std::uint8_t> file(bytes.begin(), bytes.end());
  for (std::uint64_t crop = 0; crop < 2; ++crop) {
    const std::string expected = region_of(*libjpegs, file, {mode, crop});
    if (region_of(*ours, file, {mode, crop}) != expected)
      throw std::logic_error("the pixels are not libjpeg's");
    if (expected.empty()) throw DataError("libjpeg refuses it");
  }
}

Inputs jpeg_seeds() {
  const std::string noise = testing::noise(std::size_t{32} * 200 * 3, 1);
  Inputs seeds{
      input_of(0, image::detail::encode_jpeg({std::as_bytes(std::span(noise)), 32, 200, 3}, 85))};
  for (const std::string kind : {"420", "422", "444", "grey", "cmyk", "progressive", "restarts"})
    seeds.push_back(
        input_of(1, testing::read_file(testing::test_data("images/jpeg/" + kind + ".jpg"))));
  return seeds;
}

void read_index(unsigned /*mode*/, std::string_view bytes) {
  std::string checked(bytes);
  detail::append_raw(checked, detail::crc32c(std::as_bytes(std::span(bytes))));
  const std::optional<detail::StoredIndex> stored = detail::StoredIndex::parse(checked);
  if (!stored) throw DataError("it is no index");
  for (const auto& [offset, length] : stored->index.places) {
    if (offset > stored->stamp.size || length > stored->stamp.size - offset)
      throw std::logic_error("a record lies outside its file");
  }
}

Inputs index_seeds() {
  const std::string file = testing::read_file(testing::test_data("index-v1"));
  return {input_of(0, file.substr(0, file.size() - 4))};
}

}  // namespace stoker::fuzz
