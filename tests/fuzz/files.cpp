// The formats of data sets, each found and read as a user's pipeline would.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include "stoker/pipeline/dataset.h"
#include "stoker/pipeline/features.h"
#include "stoker/pipeline/io/crc.h"
#include "stoker/pipeline/lc0/format.h"
#include "stoker/pipeline/lc0/positions.h"
#include "stoker/pipeline/lc0/run_inflater.h"
#include "stoker/pipeline/lc0/stored_record.h"
#include "stoker/pipeline/text/packing.h"
#include "tests/fuzz/rig.h"
#include "tests/fuzz/targets.h"
#include "tests/pipeline/lc0/chunks.h"
#include "tests/support/records.h"

namespace stoker::fuzz {
namespace {

// The mode's lowest two bits choose a compression. Mutations of compressed bytes are seldom sound,
// so it is applied to the mutated ones.
constexpr std::array<std::string_view, 4> compressions{"none", "gzip", "zlib", "zstd"};
// The bytes get the checksums or the bulk that their format asks for.
constexpr unsigned mended = 4;
constexpr unsigned names_format = 8;
constexpr unsigned skips = 16;
constexpr unsigned shuffles = 32;
// What it means is up to each target.
constexpr unsigned variant = 64;
// It is the one mode that starts threads, to make an index.
constexpr unsigned permutes = 128 | shuffles;

constexpr std::size_t most_elements = 40;
constexpr Limits small_limits{
    .max_record_size = 1U << 20U, .max_decompressed_size = 4U << 20U, .max_expansion = 10};
// It parts the files of one input, or the pieces of one file.
constexpr std::string_view divider = "\n--\n";
// From this size on, readers step over a record and fetch it later.
constexpr std::size_t bulk = std::size_t{32} << 10U;

std::string data_file(unsigned mode, const std::string& name, std::string_view bytes) {
  return scratch_file(name, testing::compressed(std::string(bytes), compressions.at(mode % 4)));
}

std::string_view cut_piece(std::string_view& bytes) {
  const std::string_view piece = bytes.substr(0, bytes.find(divider));
  bytes.remove_prefix(std::min(piece.size() + divider.size(), bytes.size()));
  return piece;
}

std::string joined(std::initializer_list<std::string> pieces) {
  std::string all;
  for (const std::string& piece : pieces) all.append(all.empty() ? "" : divider).append(piece);
  return all;
}

std::shared_ptr<const Transform> transform_for(unsigned mode, const RecordParser* encoding) {
  static const auto of_examples = features(
      "a:int64[?]=[], b:float32[2]=[1,2], c:bytes, d:int64[?,?], e:float32[?,2], f:bytes[?]");
  static const auto of_files = features("cls:int64=0, x.f:float32=0, txt:bytes");
  if (encoding == Encoding::row || encoding == Encoding::json) return detail::default_fields();
  if (encoding == &lc0::encoding()) return lc0::positions();
  if ((mode & variant) != 0 && encoding == Encoding::example) return of_examples;
  if ((mode & variant) != 0 && encoding == Encoding::webdataset) return of_files;
  return as_stored();
}

// Stops after one batch and goes on from a saved state, so that the reader also has to seek.
void read_data(unsigned mode, const std::string& format, const std::string& path,
               const std::optional<text::Options>& packing = std::nullopt) {
  const std::shared_ptr<const Catalog> catalog =
      open_data(std::span(&path, 1),
                {.format = (mode & names_format) != 0 ? format : "", .limits = small_limits});
  std::string state;
  for (const std::size_t elements : {std::size_t{1}, most_elements}) {
    Dataset data(catalog, {.execution = Execution::compute});
    if ((mode & permutes) == permutes && catalog->can_permute()) {
      data = std::move(data).shuffle_globally();
    } else if ((mode & shuffles) != 0) {
      data = std::move(data).shuffle({.min_after_dequeue = 2});
    }
    if (packing) data = text::pack(std::move(data), *packing);
    OneThread thread;
    RunOptions options = thread.options(state);
    if ((mode & skips) != 0) options.on_error = OnError::skip;
    const auto transform = packing ? text::rows() : transform_for(mode, catalog->info().encoding);
    Stream<Batch> stream = std::move(data).map(transform).batch(2).start(options);
    const std::size_t taken = thread.take(std::span(&stream, 1), elements);
    state = stream.save();
    if (taken < elements) return;
  }
}

// A CRC of 0 stands for the right one, and a length of 32K to 64K has its first 32K supplied.
std::string with_crcs(std::string file) {
  const auto mend = [&](std::size_t at, std::size_t size) {
    if (file.compare(at + size, 4, std::string(4, '\0')) != 0) return;
    const std::uint32_t crc =
        detail::masked_crc32c(std::as_bytes(std::span(file)).subspan(at, size));
    file.replace(at + size, 4, testing::little_endian(crc, 4));
  };
  for (std::size_t at = 0; at + 12 <= file.size();) {
    std::uint64_t length = 0;
    std::memcpy(&length, &file[at], sizeof(length));
    mend(at, sizeof(length));
    at += 12;
    if (length / bulk == 1 && file.size() < 4 * bulk) file.insert(at, bulk, 'x');
    if (length > file.size() || at + length + 4 > file.size()) continue;
    mend(at, length);
    at += length + 4;
  }
  return file;
}

std::string without_crcs(std::string_view payload, std::size_t supplied = 0) {
  return testing::little_endian(payload.size() + supplied, 12) + std::string(payload) +
         std::string(4, '\0');
}

// Each piece fills whole blocks, and an empty one stands for 32K of zeros. Eight spaces stand for
// the right checksum.
std::string tar_of(std::string_view pieces) {
  constexpr std::size_t block = 512;
  std::string tar;
  while (!pieces.empty() && tar.size() < 4 * bulk) {
    const std::size_t at = tar.size();
    tar += cut_piece(pieces);
    tar.resize(tar.size() == at ? at + bulk : (tar.size() + block - 1) / block * block);
    if (tar.compare(at + 148, 8, "        ") != 0) continue;
    const std::span header(reinterpret_cast<const unsigned char*>(&tar[at]), block);
    tar.replace(at + 148, 7,
                fmt::format("{:06o}", std::reduce(header.begin(), header.end(), 0)) + '\0');
  }
  return tar.append(2 * block, '\0');
}

std::string tar_header(std::string name, std::size_t size, char type = '0',
                       std::string linked = "") {
  name.resize(124);
  linked.resize(100);
  return fmt::format("{}{:011o} 14000000000         {}{}ustar", name, size, type, linked);
}

std::string tar_member(const std::string& name, const std::string& content, char type = '0') {
  return joined({tar_header(name, content.size(), type), content});
}

// The header's text ends with its first line.
std::string npy_of(std::string_view text) {
  return std::string("\x93NUMPY\x01\0", 8) + testing::little_endian(text.find('\n') + 1, 2) +
         std::string(text);
}

std::string npy_text(std::string_view type, std::string_view shape, std::size_t bytes,
                     std::string_view fortran = "False") {
  return fmt::format("{{'descr': {}, 'fortran_order': {}, 'shape': {}, }}\n{}", type, fortran,
                     shape, std::string(bytes, '\0'));
}

// A record is mostly a policy of illegal moves. An input leaves out this much of it, and of the
// planes behind it.
constexpr std::size_t left_out_at = 64;
constexpr std::size_t left_out = 8100;

std::string with_policies(std::string_view records) {
  static const std::string filling = testing::Position().bytes().substr(left_out_at, left_out);
  std::string chunk;
  for (int i = 0; i < 8 && records.size() > left_out_at; ++i) {
    const auto& sizes = lc0::detail::record_sizes;
    const std::size_t version = static_cast<unsigned char>(records[0]);
    const std::string_view record =
        records.substr(0, sizes.at((version + 2) % sizes.size()) - left_out);
    chunk.append(record.substr(0, left_out_at)).append(filling).append(record.substr(left_out_at));
    records.remove_prefix(record.size());
  }
  return chunk.append(records);
}

// The buffers have just the slack that is promised, so that the sanitizer sees a step beyond it.
bool inflates_to(const std::string& gzip, const std::string& expected) {
  std::vector<std::byte> in(gzip.size() + detail::run_slack);
  std::memcpy(in.data(), gzip.data(), gzip.size());
  std::vector<std::byte> out(expected.size() + detail::run_slack);
  return detail::inflate_runs(std::span(in).first(gzip.size()),
                              std::span(out).first(expected.size())) &&
         std::memcmp(out.data(), expected.data(), expected.size()) == 0;
}

void compare_inflaters(std::string_view deflated) {
  const Inflated by_zlib(deflated, /*window_bits=*/-15);
  const std::string& plain = by_zlib.bytes;
  const std::string header{"\x1f\x8b\x08\0\0\0\0\0\0\x03", 10};
  const uLong crc = crc32_z(0, reinterpret_cast<const Bytef*>(plain.data()), plain.size());
  const std::string gzip =
      header + std::string(by_zlib.sound ? deflated.substr(0, by_zlib.used) : deflated) +
      testing::little_endian(crc, 4) + testing::little_endian(plain.size(), 4);
  const bool agrees = inflates_to(gzip, plain);
  expect(agrees || !by_zlib.sound, "the inflater gives what zlib does");
  // As from a trailer that states too little, or too much.
  inflates_to(gzip, plain.substr(0, plain.size() / 2));
  inflates_to(gzip, plain + std::string(1000, '\0'));
  inflates_to(std::string(deflated), plain);
}

}  // namespace

void read_tfrecord(unsigned mode, std::string_view bytes) {
  const std::string file =
      (mode & mended) != 0 ? with_crcs(std::string(bytes)) : std::string(bytes);
  read_data(mode, "tfrecord", data_file(mode, "tfrecord/shard", file));
}

Inputs tfrecord_seeds() {
  const std::string small = without_crcs("abc") + without_crcs("") + without_crcs("abc");
  const std::string large = without_crcs("abc", bulk);
  const std::string example = without_crcs(sequence_example());
  const std::string damaged = testing::with_crc("12345678").replace(0, 1, "x");
  return {input_of(0, with_crcs(small)),
          input_of(names_format, testing::compressed(with_crcs(small), "gzip")),
          input_of(mended | skips | 1U, small + damaged + small),
          input_of(mended | skips | permutes, small + damaged + large + small),
          input_of(mended | shuffles, large + large + small + large),
          input_of(mended | shuffles | 3U, large + small),
          input_of(mended | variant, example + example + example)};
}

void read_tar(unsigned mode, std::string_view bytes) {
  const std::string file = (mode & mended) != 0 ? tar_of(bytes) : std::string(bytes);
  read_data(mode, "webdataset", data_file(mode, "tar/shard.tar", file));
}

Inputs tar_seeds() {
  const std::string samples = joined({tar_member("a.cls", "1"), tar_member("a.txt", "text"),
                                      tar_member("b.cls", " 2\n"), tar_member("b.txt", "more"),
                                      tar_member("c.txt", "last"), tar_member("c.x.f", "0.5")});
  const std::string dialects = joined(
      {tar_member("pax", "14 path=d.txt\n10 size=1\n13 mtime=1.5\n", 'x'), tar_member("x", "1"),
       tar_member("././@LongLink", "folder/e.txt", 'L'), tar_member("y", "2"),
       tar_header("folder/", 0, '5'), tar_header("f.txt", 0, '1', "d.txt")});
  const std::string large = joined(
      {tar_header("a.txt", bulk), "", tar_header("b.txt", bulk), "", tar_member("c.txt", "small")});
  const std::string chunk = testing::compressed(testing::game(1, 2), "gzip");
  return {input_of(0, tar_of(tar_member("a.txt", "text"))),
          input_of(mended | variant | skips, samples),
          input_of(mended | names_format | skips | 1U, samples),
          input_of(mended | skips, dialects),
          input_of(mended | shuffles, large),
          input_of(mended | permutes, large),
          input_of(mended, joined({tar_member("training.1.gz", chunk),
                                   tar_header("training.2.gz", 0, '1', "training.1.gz")}))};
}

// The images come first, and then their labels.
void read_idx(unsigned mode, std::string_view bytes) {
  const std::string images = data_file(mode, "idx/train-images-idx3-ubyte", cut_piece(bytes));
  const std::string labels = data_file(mode, "idx/train-labels-idx1-ubyte", bytes);
  read_data(mode, "idx", (mode & variant) != 0 ? labels : images);
}

Inputs idx_seeds() {
  const std::string grey = testing::idx({3, 2, 2}, testing::noise(12, 1));
  const std::string colour = testing::idx({3, 1, 2, 3}, testing::noise(18, 1));
  const std::string labels = testing::idx({3}, "\x01\x02\x03");
  return {input_of(0, joined({grey, labels})), input_of(variant | 1U, joined({colour, labels})),
          input_of(names_format | skips | shuffles | 3U, joined({grey, labels})),
          input_of(skips, joined({testing::compressed(grey, "gzip"), labels}))};
}

// The values come first, and then their labels if there are any.
void read_npy(unsigned mode, std::string_view bytes) {
  const std::string_view values = cut_piece(bytes);
  const auto write = [&](const std::string& name, std::string_view content) {
    return data_file(mode, name, (mode & mended) != 0 ? npy_of(content) : std::string(content));
  };
  if (!bytes.empty()) write("npy/y.npy", bytes);
  read_data(mode, "npy", write(bytes.empty() ? "npy/alone.npy" : "npy/x.npy", values));
}

Inputs npy_seeds() {
  const std::string structure =
      "[('a', '>i2'), ('b', '<f2', (2,)), ('', '|V1'), (('title', 'c'), [('d', '<U1'), ('e', "
      "'|S2')])]";
  return {input_of(0, npy_of(npy_text("'<f4'", "(3, 2)", 24))),
          input_of(mended | skips, npy_text(structure, "(3,)", 39)),
          input_of(mended | 1U, npy_text("'>u8'", "(3, 1, 2)", 48, "True")),
          input_of(mended | names_format | 3U, npy_text("'|b1'", "()", 1)),
          input_of(mended | shuffles,
                   joined({npy_text("'|u1'", "(3, 2, 2)", 12), npy_text("'<i8'", "(3,)", 24)})),
          input_of(mended | skips, joined({npy_text("'>f8'", "(3L,)", 24),
                                           npy_text("'<u2'", "(3, 2)", 12, "True")}))};
}

void read_table(unsigned mode, std::string_view bytes) {
  const std::string format = (mode & variant) != 0 ? "jsonl" : "csv";
  read_data(mode, format, data_file(mode, "table/a." + format, bytes));
}

Inputs table_seeds() {
  return {input_of(0, "a,b,c\n1,2.5,x\n2,3,\"y\n\"\"z\"\n3,4,w\n"),
          input_of(skips | shuffles | 1U, "\xef\xbb\xbfTitle;\r\na;b\r\n1,5;true\r\n;\r\n2;NA\r\n"),
          input_of(permutes, "sep=|\na|b\n1|x\n2|y\n"),
          input_of(variant | skips, R"({"a": [[1], [2, 3]], "b": {"c": "x", "d": [1.5]}})"
                                    "\n\n"
                                    R"({"a": [], "b": {"c": null}})")};
}

// Megatron's index and its tokens, or one file with a header of its own.
void read_tokens(unsigned mode, std::string_view bytes) {
  const std::string_view tokens = cut_piece(bytes);
  if (!bytes.empty()) scratch_file("tokens/pair.idx", bytes);
  const text::Packing packing =
      (mode & variant) != 0 ? text::Packing::first_fit : text::Packing::concat;
  read_data(mode, "tokens",
            scratch_file(bytes.empty() ? "tokens/alone.bin" : "tokens/pair.bin", tokens),
            text::Options{.sequence_length = 4, .packing = packing, .eos_token = 1});
}

Inputs token_seeds() {
  const auto numbers = [](int width, std::initializer_list<std::uint64_t> values) {
    std::string all;
    for (const std::uint64_t value : values) all += testing::little_endian(value, width);
    return all;
  };
  const std::string tokens = numbers(2, {5, 6, 1, 7, 8, 9, 10, 11, 1});
  const std::string index = std::string("MMIDIDX\0\0", 9) + numbers(8, {1}) + "\x08" +
                            numbers(8, {3, 3}) + numbers(4, {3, 2, 4}) +
                            numbers(8, {0, 6, 10, 0, 1, 3});
  return {input_of(0, joined({tokens, index})),
          input_of(variant | shuffles | skips, joined({tokens, index})),
          input_of(variant, numbers(4, {20240520, 1, 9}) + std::string(1012, 0) + tokens),
          input_of(names_format, testing::npy("'<u2'", "(3, 3)", tokens))};
}

void read_lc0(unsigned mode, std::string_view bytes) {
  if ((mode & variant) != 0) {
    compare_inflaters(bytes);
    return;
  }
  const std::string chunk = (mode & mended) != 0 ? with_policies(bytes) : std::string(bytes);
  read_data(mode, "lc0", data_file(mode, "lc0/training.1", chunk));
}

Inputs lc0_seeds() {
  Inputs seeds;
  for (int version = 3; version <= 7; ++version) {
    const std::string record = testing::Position{.version = version, .format = version - 3}.bytes();
    const std::string small = record.substr(0, left_out_at) + record.substr(left_out_at + left_out);
    seeds.push_back(input_of(mended | skips | (version % 4), fmt::format("{0}{0}{0}", small)));
  }
  const std::string gzip = testing::compressed(testing::game(1, 3), "gzip");
  seeds.push_back(input_of(names_format | shuffles, gzip));
  for (const std::string& plain : {testing::game(1, 1), testing::noise(300, 1) + "abcabcabcabc",
                                   std::string("aaaaaaaab"), gzip}) {
    seeds.push_back(input_of(variant, testing::compressed(plain, "zlib").substr(2)));
  }
  return seeds;
}

}  // namespace stoker::fuzz
