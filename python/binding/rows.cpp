#include "stoker/python/binding/rows.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>
#include <vector>

#include "stoker/runtime/error.h"

namespace stoker::python {
namespace {

// The bytes of a dense array, by its first axis.
class Rows {
 public:
  Rows(nb::handle array, int flags) {
    if (PyObject_GetBuffer(array.ptr(), &view_, flags | PyBUF_C_CONTIGUOUS) != 0)
      throw nb::python_error();
  }
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;
  ~Rows() { PyBuffer_Release(&view_); }

  std::size_t size() const noexcept { return view_.ndim > 0 ? view_.shape[0] : 0; }
  std::size_t row_bytes() const noexcept { return size() > 0 ? view_.len / size() : 0; }
  std::byte* data() const noexcept { return static_cast<std::byte*>(view_.buf); }

 private:
  Py_buffer view_{};
};

// Shuffled rows lie all over the memory. To ask for them early halves the time.
void gather(const std::byte* from, std::span<const std::size_t> indices, std::size_t bytes,
            std::byte* to) noexcept {
  constexpr std::size_t ahead = 2;
  constexpr std::size_t most_prefetched = 4096;
  for (const std::size_t index : indices) __builtin_prefetch(from + index * bytes);
  for (std::size_t row = 0; row < indices.size(); ++row) {
    if (row + ahead < indices.size()) {
      const std::byte* later = from + indices[row + ahead] * bytes;
      for (std::size_t at = 64; at < std::min(bytes, most_prefetched); at += 64)
        __builtin_prefetch(later + at);
    }
    std::memcpy(to + row * bytes, from + indices[row] * bytes, bytes);
  }
}

// Returns false unless all the indices are plain numbers of rows.
bool copy_rows(nb::handle source, const nb::list& chosen, nb::handle destination) {
  const Rows from(source, PyBUF_SIMPLE);
  const Rows to(destination, PyBUF_WRITABLE);
  std::vector<std::size_t> indices;
  indices.reserve(chosen.size());
  for (const nb::handle item : chosen) {
    if (!nb::try_cast(item, indices.emplace_back(), false) || indices.back() >= from.size())
      return false;
  }
  if (indices.empty()) return false;
  if (to.size() != indices.size() || to.row_bytes() != from.row_bytes())
    throw Error("the destination has another shape than the rows");
  gather(from.data(), indices, from.row_bytes(), to.data());
  return true;
}

}  // namespace

void bind_rows(nb::module_& module) {
  module.def("copy_rows", copy_rows);
}

}  // namespace stoker::python
