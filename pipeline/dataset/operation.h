#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/transform.h"

namespace stoker {

namespace detail {
class OperationChain;
class SampleMemory;
}  // namespace detail

/// Where an operation says which fields it reads and writes. Each gets a number for the `Sample`.
/// A field that is written gets a new number, even if it replaces one, so the earlier value can
/// still be read. A name that the samples lack throws ConfigError.
class Binding {
 public:
  /// The fields that samples have at this point.
  Schema schema() const;
  const Field& field(std::size_t number) const { return fields_.at(number); }

  std::size_t read(std::string_view name) const;
  /// Adds a field, or replaces the one of that name.
  std::size_t write(Field field);

  /// These three copy nothing.
  void remove(std::string_view name);
  void rename(std::string_view name, std::string new_name);
  void set_pad(std::string_view name, double pad);

  /// Says that the step may drop samples. Every worker then runs all up to it on all the records,
  /// as it does a filter of records, so that they agree on the batches.
  void may_drop() noexcept { may_drop_ = true; }

 private:
  friend class detail::OperationChain;

  Schema fields_;                  // All that there have been, by number.
  std::vector<std::size_t> live_;  // The numbers of those in the schema.
  bool may_drop_ = false;
};

/// One sample between two operations. It is written as a Row is. A field that no later operation
/// replaces is written straight into the batch.
class Sample : public Row {
 public:
  explicit Sample(detail::SampleMemory& memory) noexcept;

  /// Throws ConfigError if the field is of another type.
  template <class T>
  std::span<const T> read(std::size_t number) const {
    check_type(number, dtype_of<T>());
    const std::span<const std::byte> stored = stored_bytes(number);
    return {reinterpret_cast<const T*>(stored.data()), stored.size() / sizeof(T)};
  }
  std::span<const std::byte> stored_bytes(std::size_t number) const;
  /// This sample's own, with no axis left to vary.
  std::span<const std::int64_t> shape(std::size_t number) const;

 private:
  void check_type(std::size_t number, DType dtype) const;

  const detail::SampleMemory* memory_;
};

/// Works on one sample, and returns false to drop it. It must write each field that its operation
/// has declared, and throws DataError for a bad record. The result must depend on the sample and on
/// the context alone. The context's random numbers are this step's own.
using Step = std::function<bool(Sample& sample, Context& context)>;

/// Makes a step, on any thread. One task uses a step at a time, so it may keep scratch memory.
using StepMaker = std::function<Step()>;

/// Something that is done to each sample between its `Transform` and its batch. See `Samples::map`.
class Operation {
 public:
  virtual ~Operation() = default;

  /// Checks the fields, and declares its own. It is called before the pipeline starts, perhaps more
  /// than once. Throws ConfigError for samples that it cannot serve. It returns null if it changes
  /// only the schema.
  virtual StepMaker bind(Binding& binding) const = 0;
};

/// An operation whose `bind` is this function.
std::shared_ptr<const Operation> make_operation(std::function<StepMaker(Binding&)> bind);

/// Converts a field's numbers. One that the type cannot hold makes a bad record.
std::shared_ptr<const Operation> cast_field(std::string name, DType dtype);
std::shared_ptr<const Operation> rename_field(std::string name, std::string new_name);
std::shared_ptr<const Operation> remove_field(std::string name);
/// Sets `Field::pad`.
std::shared_ptr<const Operation> pad_field(std::string name, double pad);

/// Keeps the samples whose field `keep` accepts. It is called from many threads at once, with a
/// copy.
std::shared_ptr<const Operation> keep_if(std::string name, std::function<bool(const Array&)> keep);

}  // namespace stoker
