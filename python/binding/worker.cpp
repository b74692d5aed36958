// What the code that runs a PyTorch data set's own `__getitem__` needs of C++.

#include "stoker/python/binding/worker.h"

#include <cstdint>
#include <thread>
#include <utility>

#include <nanobind/ndarray.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "stoker/runtime/random.h"

namespace stoker::python {
namespace {

constexpr std::size_t twister_words = 624;

// Each word is a hash of its place and of the two keys, in arithmetic that vectorises.
#ifdef __x86_64__
[[gnu::target_clones("avx2", "default")]]
#endif
void fill(std::uint32_t* words, std::uint32_t first_key, std::uint32_t second_key) noexcept {
  for (std::uint32_t i = 0; i < twister_words; ++i) {
    std::uint32_t x = first_key + i * 0x9E3779B9U;
    x = (x ^ (x >> 16U)) * 0x85EBCA6BU + second_key;
    x = (x ^ (x >> 13U)) * 0xC2B2AE35U;
    x = (x ^ (x >> 16U)) * 0x85EBCA6BU;
    words[i] = x ^ (x >> 15U);
  }
}

// Writes the whole state of a Mersenne Twister, which is many times faster than to seed it.
class Twister {
 public:
  using Words = nb::ndarray<std::uint32_t, nb::shape<twister_words>, nb::c_contig>;
  using Position = nb::ndarray<std::uint32_t, nb::shape<1>>;

  Twister(Words words, Position position, std::uint64_t key)
      : words_(std::move(words)), position_(std::move(position)), key_(key) {}

  // Returns whether a number was drawn since the last call.
  bool seed(std::uint64_t seed) {
    std::uint32_t* const words = words_.data();
    const bool was_used = position_(0) != 0 || words[0] != first_word_;
    const std::uint64_t bits = Random{key_, seed}.next();
    fill(words, static_cast<std::uint32_t>(bits), static_cast<std::uint32_t>(bits >> 32U));
    position_(0) = 0;
    first_word_ = words[0];
    return was_used;
  }

 private:
  Words words_;
  Position position_;
  std::uint64_t key_;
  std::uint32_t first_word_ = 0;
};

// Replaces each number by 64 random bits that follow from it, from `key` and from its position.
void make_seeds(const nb::ndarray<std::uint64_t, nb::ndim<1>, nb::c_contig>& numbers,
                std::uint64_t key, std::uint64_t first_position) {
  for (std::size_t i = 0; i < numbers.size(); ++i)
    numbers(i) = Random{key, first_position + i, numbers(i)}.next();
}

// The thread needs no GIL, so it also ends a worker that is stuck in native code. The pipe stays
// open if another of the parent's children has inherited it, and the process that forked this one
// may be a server, so it watches both.
void exit_with_parent(int parents_pipe) {
  std::thread([parents_pipe, parent = getppid()] {
    pollfd watched{.fd = parents_pipe, .events = POLLIN};
    while (poll(&watched, 1, 200) <= 0 && getppid() == parent) {
    }
    _exit(1);
  }).detach();
}

// Not every build of Python has `os.memfd_create`.
int memory_file() {
  const int descriptor = memfd_create("stoker-batch", MFD_CLOEXEC);
  if (descriptor >= 0) return descriptor;
  PyErr_SetFromErrno(PyExc_OSError);
  throw nb::python_error();
}

}  // namespace

void bind_worker(nb::module_& module) {
  nb::class_<Twister>(module, "Twister")
      .def(nb::init<Twister::Words, Twister::Position, std::uint64_t>(), nb::arg().noconvert(),
           nb::arg().noconvert(), nb::arg())
      .def("seed", &Twister::seed);
  module.def("make_seeds", make_seeds, nb::arg().noconvert(), nb::arg(), nb::arg());
  module.def("memory_file", memory_file);
  module.def("exit_with_parent", exit_with_parent);
}

}  // namespace stoker::python
