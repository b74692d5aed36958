#include "stoker/pipeline/image/kernels/store.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "stoker/pipeline/image/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "stoker/pipeline/image/kernels/store.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stoker::image::detail::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, 16>;
using Vector = hn::Vec<Floats>;
constexpr Floats floats;
constexpr hn::RebindToSigned<Floats> integers;
constexpr std::ptrdiff_t lanes = hn::MaxLanes(floats);

/// Pixels that are converted at a time.
constexpr std::ptrdiff_t chunk = 256;

struct Float32 {
  using Stored = float;
  static HWY_INLINE Vector narrow(Vector values) { return values; }
};

struct Uint8 {
  using Stored = std::uint8_t;
  static HWY_INLINE auto narrow(Vector values) {
    return hn::DemoteTo(hn::Rebind<Stored, Floats>(), hn::NearestInt(values));
  }
};

// Highway's own conversions to 16 bits truncate, in some of its versions and on some targets.

struct Bfloat16 {
  using Stored = std::uint16_t;
  static HWY_INLINE auto narrow(Vector values) {
    const hn::RebindToUnsigned<Floats> words;
    const Vector quiet_nan = hn::BitCast(floats, hn::Set(words, 0x7FC00000));
    const auto bits = hn::BitCast(words, hn::IfThenElse(hn::IsNaN(values), quiet_nan, values));
    const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(words, 1));
    const auto rounded = hn::ShiftRight<16>(hn::Add(hn::Add(bits, odd), hn::Set(words, 0x7FFF)));
    return hn::DemoteTo(hn::Rebind<Stored, Floats>(), hn::BitCast(integers, rounded));
  }
};

struct Float16 {
  using Stored = std::uint16_t;
  static HWY_INLINE auto narrow(Vector values) {
    const hn::Rebind<Stored, Floats> stored;
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
    return hn::BitCast(stored, hn::DemoteTo(hn::Rebind<hwy::float16_t, Floats>(), values));
#else
    // Adding 2^13 times a number's own power of two leaves it the eleven bits of a float16.
    const Vector size = hn::Min(hn::Abs(values), hn::Set(floats, 0x1p16F));
    const auto power = hn::And(hn::BitCast(integers, hn::Max(size, hn::Set(floats, 0x1p-14F))),
                               hn::Set(integers, 0x7F800000));
    const auto large = hn::Add(power, hn::Set(integers, 0x06800000));
    const auto sum = hn::BitCast(integers, hn::Add(size, hn::BitCast(floats, large)));
    const auto exponent = hn::ShiftRight<13>(hn::Sub(power, hn::Set(integers, 0x38800000)));
    const auto sign =
        hn::And(hn::ShiftRight<16>(hn::BitCast(integers, values)), hn::Set(integers, 0x8000));
    const auto bits = hn::Or(sign, hn::Add(exponent, hn::Sub(sum, large)));
    return hn::DemoteTo(stored, hn::IfThenElse(hn::RebindMask(integers, hn::IsNaN(values)),
                                               hn::Set(integers, 0x7E00), bits));
#endif
  }
};

/// If `streamed`, without first reading the destination into the cache, as ordinary stores would.
HWY_INLINE void put(const void* source, std::ptrdiff_t bytes, std::byte* to, bool streamed) {
  const auto* const from = static_cast<const std::uint8_t*>(source);
  constexpr std::ptrdiff_t step = sizeof(Vector);
  std::ptrdiff_t done = 0;
  if (streamed) {
    const auto misfit = static_cast<std::ptrdiff_t>(reinterpret_cast<std::uintptr_t>(to) % step);
    if (misfit != 0) {
      done = std::min(step - misfit, bytes);
      std::memcpy(to, from, done);
    }
    HWY_UNROLL(4)
    for (; done + step <= bytes; done += step) {
      Vector values;
      std::memcpy(static_cast<void*>(&values), from + done, step);
      hn::Stream(values, floats, reinterpret_cast<float*>(to + done));
    }
  }
  if (done < bytes) std::memcpy(to + done, from + done, bytes - done);
}

template <class Type>
void store_as(const FloatRun run, const Canvas& canvas, std::ptrdiff_t first) {
  using Stored = Type::Stored;
  const hn::Rebind<Stored, Floats> stored;
  constexpr std::ptrdiff_t size = sizeof(Stored);
  HWY_ALIGN std::array<Stored, 3 * chunk> ready;
  const auto load = [run](int channel, std::ptrdiff_t x) HWY_ATTR {
    return Type::narrow(hn::LoadU(floats, run.data + (channel * run.plane) + x));
  };
  const bool planar = canvas.is_planar();
  for (int c = 0; c < (planar ? canvas.channels : 1); ++c) {
    for (std::ptrdiff_t done = 0; done < run.count; done += chunk) {
      const std::ptrdiff_t count = std::min(chunk, run.count - done);
      if (planar) {
        for (std::ptrdiff_t x = 0; x < count; x += lanes) {
          hn::StoreU(load(c, done + x), stored, &ready[x]);
        }
      } else {
        for (std::ptrdiff_t x = 0; x < count; x += lanes) {
          hn::StoreInterleaved3(load(0, done + x), load(1, done + x), load(2, done + x), stored,
                                &ready[3 * x]);
        }
      }
      put(ready.data(), count * size * (planar ? 1 : 3), canvas.at(c, first + done),
          canvas.streamed);
    }
  }
}

void store_run(const FloatRun& run, const Canvas& canvas, std::ptrdiff_t first) {
  if (canvas.is_float_planes()) {
    for (int c = 0; c < canvas.channels; ++c) {
      put(run.data + (c * run.plane), run.count * 4, canvas.at(c, first), canvas.streamed);
    }
  } else if (canvas.dtype == DType::float32) {
    store_as<Float32>(run, canvas, first);
  } else if (canvas.dtype == DType::float16) {
    store_as<Float16>(run, canvas, first);
  } else if (canvas.dtype == DType::bfloat16) {
    store_as<Bfloat16>(run, canvas, first);
  } else {
    store_as<Uint8>(run, canvas, first);
  }
}

}  // namespace
}  // namespace stoker::image::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::image::detail {

HWY_EXPORT(store_run);

void store(const FloatRun& run, const Canvas& canvas, std::ptrdiff_t first) {
  HWY_DYNAMIC_DISPATCH(store_run)(run, canvas, first);
}

void fill(const Canvas& canvas, const Region& region, const std::array<float, 3>& colour) {
  constexpr std::ptrdiff_t most = 256;
  std::array<float, (3 * most) + FloatRun::slack> paint{};
  for (int c = 0; c < canvas.channels; ++c) std::fill_n(&paint[c * most], most, colour[c]);
  const Canvas corner = canvas.from(region.top, region.left);
  Size size = region.size;
  if (area(size) == 0) return;
  if (size.width == canvas.stride && size.width < most) size = {1, size.height * size.width};
  // A row that is in the cache is copied, which is faster than converting another.
  const int converted = canvas.streamed ? size.height : 1;
  for (int y = 0; y < converted; ++y) {
    for (std::ptrdiff_t x = 0; x < size.width; x += most)
      store({paint.data(), std::min(most, size.width - x), most}, corner, (y * canvas.stride) + x);
  }
  const std::ptrdiff_t bytes = corner.at(0, size.width) - corner.data;
  for (int c = 0; c < (canvas.is_planar() ? canvas.channels : 1); ++c) {
    for (int y = converted; y < size.height; ++y)
      std::copy_n(corner.at(c, 0), bytes, corner.at(c, y * canvas.stride));
  }
}

void finish_streaming() {
  hwy::FlushStream();
}

}  // namespace stoker::image::detail
#endif
