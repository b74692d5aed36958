#pragma once

// The binding's one rule: a pipeline's threads never take the GIL. They run no Python code
// (calls.h), and only pass references along. So no pipeline can deadlock with the interpreter, and
// stopping one never waits for a Python function.

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <nanobind/nanobind.h>

namespace stoker::python {

namespace nb = nanobind;

/// A reference that any thread may move or drop. Dropping it takes effect at `release_dropped`.
class Object {
 public:
  explicit Object(nb::object object) noexcept : pointer_(object.release().ptr()) {}
  Object(Object&& other) noexcept : pointer_(std::exchange(other.pointer_, nullptr)) {}
  Object& operator=(Object&& other) noexcept {
    std::swap(pointer_, other.pointer_);
    return *this;
  }
  ~Object();

  /// These two need the GIL.
  nb::handle get() const noexcept { return pointer_; }
  nb::object take() noexcept { return nb::steal(std::exchange(pointer_, nullptr)); }

 private:
  PyObject* pointer_;
};

/// Needs the GIL, and can run any Python code.
void release_dropped() noexcept;

/// Releases the GIL for its lifetime.
class Unlocked {
 public:
  Unlocked() noexcept : state_(PyEval_SaveThread()) {}
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked();

 private:
  PyThreadState* state_;
};

/// Takes the GIL back for its lifetime, within an `Unlocked`.
class Relocked {
 public:
  Relocked() noexcept;
  Relocked(const Relocked&) = delete;
  Relocked& operator=(const Relocked&) = delete;
  ~Relocked() { PyEval_SaveThread(); }
};

/// Raises what a signal's handler does, such as KeyboardInterrupt. Needs the GIL.
void check_signals();

/// Paths, and the messages that quote them, need not be UTF-8. These convert as `os.fsdecode` and
/// `os.fsencode` do.
nb::str to_text(std::string_view bytes);
std::string from_text(nb::handle text);
std::vector<std::string> from_texts(const nb::list& texts);

}  // namespace stoker::python
