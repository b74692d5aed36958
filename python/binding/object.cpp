#include "stoker/python/binding/object.h"

#include <atomic>
#include <memory>
#include <new>

#include <unistd.h>

namespace stoker::python {
namespace {

struct Dropped {
  PyObject* pointer;
  Dropped* next;
};

// It has no lock, which a fork could leave held.
std::atomic<Dropped*>& dropped() noexcept {
  static std::atomic<Dropped*> first = nullptr;
  return first;
}

void take_gil(PyThreadState* state) noexcept {
  try {
    PyEval_RestoreThread(state);
  } catch (...) {
    // The interpreter is exiting, and ends a daemon thread by unwinding its stack, which would
    // abort the process. The thread waits here for the exit instead.
    while (true) pause();
  }
}

}  // namespace

Object::~Object() {
  if (pointer_ == nullptr) return;
  auto* node = new (std::nothrow) Dropped{pointer_, dropped().load()};
  while (node != nullptr && !dropped().compare_exchange_weak(node->next, node)) {
  }
}

void release_dropped() noexcept {
  if (dropped().load(std::memory_order_relaxed) == nullptr) return;
  for (Dropped* next = dropped().exchange(nullptr); next != nullptr;) {
    const std::unique_ptr<Dropped> node(next);
    next = node->next;
    Py_DECREF(node->pointer);
  }
}

Unlocked::~Unlocked() {
  take_gil(state_);
}

Relocked::Relocked() noexcept {
  take_gil(PyGILState_GetThisThreadState());
}

void check_signals() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

nb::str to_text(std::string_view bytes) {
  const nb::handle text = PyUnicode_DecodeFSDefaultAndSize(bytes.begin(), std::ssize(bytes));
  if (!text.is_valid()) throw nb::python_error();
  return nb::steal<nb::str>(text);
}

std::string from_text(nb::handle text) {
  const nb::handle encoded = PyUnicode_EncodeFSDefault(text.ptr());
  if (!encoded.is_valid()) throw nb::python_error();
  const auto bytes = nb::steal<nb::bytes>(encoded);
  return {bytes.c_str(), bytes.size()};
}

std::vector<std::string> from_texts(const nb::list& texts) {
  std::vector<std::string> strings;
  for (const nb::handle text : texts) strings.push_back(from_text(text));
  return strings;
}

}  // namespace stoker::python
