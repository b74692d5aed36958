#include "stoker/pipeline/lc0/positions.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include <fmt/format.h>

#include "stoker/pipeline/lc0/format.h"
#include "stoker/pipeline/lc0/packed_record.h"
#include "stoker/runtime/error.h"

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

namespace stoker::lc0 {
namespace detail {
namespace {

// A row is 36K, and a batch far larger than the cache, so rows go straight to memory where the
// processor can do that. `to` is aligned to four floats.
// NOLINTBEGIN(portability-simd-intrinsics): the stores are the limit, so wider vectors gain
// nothing.
void stream(const float* from, std::size_t count, float* to) {
#ifdef __SSE2__
  for (std::size_t i = 0; i < count; i += 4) _mm_stream_ps(to + i, _mm_loadu_ps(from + i));
#else
  std::memcpy(to, from, count * sizeof(float));
#endif
}

void finish_streaming() {
#ifdef __SSE2__
  _mm_sfence();
#endif
}
// NOLINTEND(portability-simd-intrinsics)

// Lines of the cache that the row shares with its neighbours get ordinary stores.
void stream_unaligned(std::span<const float> from, float* to) {
  constexpr std::size_t line = 64 / sizeof(float);
  const std::size_t head = (-reinterpret_cast<std::uintptr_t>(to) / sizeof(float)) % line;
  const std::size_t end = head + (from.size() - head) / line * line;
  std::memcpy(to, from.data(), head * sizeof(float));
  stream(from.data() + head, end - head, to + head);
  std::memcpy(to + end, from.data() + end, (from.size() - end) * sizeof(float));
}

using Rank = std::array<float, 8>;

// In a stored plane, the a-file is a byte's highest bit.
alignas(64) constexpr std::array<Rank, 256> ranks = [] {
  std::array<Rank, 256> table{};
  for (std::size_t byte = 0; byte < table.size(); ++byte) {
    for (std::size_t file = 0; file < 8; ++file) {
      table[byte][file] = static_cast<float>((byte >> (7 - file)) & 1U);
    }
  }
  return table;
}();

using Plane = std::array<float, 64>;

// In the masks for castling and en passant, it is the lowest.
void mark_files(std::uint8_t mask, std::size_t rank, Plane& plane) {
  std::ranges::reverse_copy(ranks[mask], &plane[8 * rank]);
}

std::array<Plane, 8> state_planes(const BoardState& state, unsigned format) {
  std::array<Plane, 8> planes{};
  if (format == 1) {
    planes[0].fill(state.us_queenside);
    planes[1].fill(state.us_kingside);
    planes[2].fill(state.them_queenside);
    planes[3].fill(state.them_kingside);
  } else {
    mark_files(state.us_queenside, 0, planes[0]);
    mark_files(state.them_queenside, 7, planes[0]);
    mark_files(state.us_kingside, 0, planes[1]);
    mark_files(state.them_kingside, 7, planes[1]);
  }
  if (format <= 2) {
    planes[4].fill(state.side_or_en_passant);
  } else {
    mark_files(state.side_or_en_passant, 7, planes[4]);
  }
  planes[5].fill(static_cast<float>(state.rule50 / (format <= 3 ? 99.0 : 100.0)));
  if (format >= 132 && state.flags >= 128) planes[6].fill(1);  // Black to move, in Armageddon.
  planes[7].fill(1);
  return planes;
}

void write_planes(const PackedRecord& record, float* to) {
  for (std::uint64_t plane : record.planes()) {
    for (int rank = 0; rank < 8; ++rank, plane >>= 8U, to += 8) {
      stream(ranks[plane & 0xFFU].data(), 8, to);
    }
  }
  for (const Plane& plane : state_planes(record.header().state, record.header().input_format)) {
    stream(plane.data(), plane.size(), to);
    to += plane.size();
  }
}

void write_row(const PackedRecord& record, Row& row) {
  std::array<float, policy_moves> policy;
  record.write_policy(policy);
  std::ranges::copy(record.header().winner, row.field<float>(2).begin());
  std::ranges::copy(record.header().q, row.field<float>(3).begin());
  row.field<float>(4)[0] = record.header().plies_left;
  stream_unaligned(policy, row.field<float>(1).data());
  write_planes(record, row.field<float>(0).data());
  finish_streaming();
}

Buffer checked_and_packed(std::span<const std::byte> bytes) {
  if (std::ranges::count(record_sizes, bytes.size()) == 0) {
    throw DataError(fmt::format("this is no Lc0 record: none has {} bytes", bytes.size()));
  }
  const StoredRecord record(bytes);
  if (const auto problem = record.problem(std::nullopt)) throw DataError(*problem);
  return PackedRecord::pack(record);
}

class Positions final : public Transform {
 public:
  std::vector<Field> fields(const DataInfo& data) const override {
    if (!is_chunks(data)) {
      throw ConfigError("lc0::positions needs Lc0 chunks, and the data is " + data.format);
    }
    return {{"planes", DType::float32, {stored_planes + 8, 8, 8}},
            {"policy", DType::float32, {policy_moves}},
            {"winner", DType::float32, {3}},
            {"q", DType::float32, {3}},
            {"plies_left", DType::float32, {}}};
  }

  bool takes_packed_records() const override { return true; }

  RowWriter writer(const DataInfo& /*data*/) const override {
    return [](const Record& record, Row& row, Context& /*context*/) {
      const std::span<const std::byte> bytes = record.bytes.span();
      if (PackedRecord::is_packed(bytes)) {
        write_row(PackedRecord(bytes), row);
      } else {
        write_row(PackedRecord(checked_and_packed(bytes).span()), row);
      }
    };
  }
};

}  // namespace

}  // namespace detail

std::shared_ptr<const Transform> positions() {
  return std::make_shared<detail::Positions>();
}

}  // namespace stoker::lc0
