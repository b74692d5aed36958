#pragma once

#include <cstddef>
#include <exception>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "stoker/runtime/byte_size.h"
#include "stoker/runtime/identity.h"

namespace stoker::detail {

/// Stands in the place of a value. Errors travel as elements, which is what delivers them in order
/// and keeps a bad record from moving the others. With no error it pads a worker's last share.
struct Failure {
  std::exception_ptr error;
};

template <class T>
struct Element {
  Element(const Identity& id, T&& held)
      : identity(id), content(std::in_place_index<0>, std::move(held)) {}
  Element(const Identity& id, Failure failure)
      : identity(id), content(std::in_place_index<1>, std::move(failure)) {}

  /// Null for a failure.
  T* value() noexcept { return std::get_if<0>(&content); }
  const std::exception_ptr& error() const { return std::get<1>(content).error; }
  std::size_t bytes() const {
    const T* held = std::get_if<0>(&content);
    return sizeof(Identity) + (held != nullptr ? byte_size(*held) : 0);
  }

  Identity identity;
  std::variant<T, Failure> content;
};

/// Starts to load an element that will soon be moved. Another core may have written it.
template <class T>
void prefetch(std::span<const T> elements, std::size_t index) noexcept {
  if (index >= elements.size()) return;
  const auto* bytes = reinterpret_cast<const char*>(&elements[index]);
  __builtin_prefetch(bytes);
  __builtin_prefetch(bytes + sizeof(T) - 1);
}

/// The elements that one task puts out.
template <class T>
struct Chunk {
  [[gnu::always_inline, gnu::flatten]] void add(Element<T>&& element) {
    bytes += element.bytes();
    elements.push_back(std::move(element));
  }
  void add(const Identity& identity, T&& value) {
    bytes += elements.emplace_back(identity, std::move(value)).bytes();
  }
  void add_failure(const Identity& identity, std::exception_ptr error) {
    bytes += elements.emplace_back(identity, Failure{std::move(error)}).bytes();
  }
  std::size_t size() const noexcept { return elements.size(); }

  std::vector<Element<T>> elements;
  std::size_t bytes = 0;
};

}  // namespace stoker::detail
