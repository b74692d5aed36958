#pragma once

#include <memory>
#include <string>
#include <vector>

#include "stoker/pipeline/core/encoding.h"
#include "stoker/pipeline/image/annotated.h"
#include "stoker/pipeline/image/targets/scene.h"

namespace stoker::image::detail {

/// Sets `numbers` to a value's, whatever their type. Throws DataError for strings.
void read_numbers(const Value& value, std::string_view field, std::vector<double>& numbers);

/// Reads what some targets need of one record after another. The data must outlive it.
class SceneReader {
 public:
  SceneReader(const DataInfo& data, const Targets& targets);
  SceneReader(const SceneReader&) = delete;
  SceneReader& operator=(const SceneReader&) = delete;

  /// The stored fields that it asks for.
  std::vector<std::string> fields() const;

  /// Valid until the next call. `id` stands in for one that the record lacks. Throws DataError.
  const Scene& read(const Record& record, std::int64_t id);

 private:
  static constexpr std::size_t absent = SIZE_MAX;

  std::size_t want(const std::string& name, DType dtype, FieldRole role = FieldRole::none);
  const Value& value(std::size_t place) const noexcept {
    return place == absent ? nothing_ : values_[place];
  }
  const Value& required(std::size_t place, const Record& record) const;
  void read_interleaved(const std::vector<std::size_t>& places, std::vector<double>& numbers);
  void read_whole(std::size_t place, std::vector<std::int64_t>& numbers);
  void read_classes();
  std::int64_t one_whole(std::size_t place, std::int64_t otherwise);
  void check_one_each(std::size_t place, std::size_t count) const;

  const DataInfo* data_;
  Schema wanted_;
  std::unique_ptr<FieldReader> reader_;
  std::vector<Value> values_;
  Value nothing_;

  /// Places in `wanted_`.
  std::size_t mask_ = absent;
  std::vector<std::size_t> boxes_;
  std::vector<std::size_t> keypoints_;
  std::size_t classes_ = absent;
  std::size_t crowd_ = absent;
  std::size_t difficult_ = absent;
  std::size_t shapes_ = absent;
  std::size_t caption_ = absent;
  std::size_t id_ = absent;
  std::size_t height_ = absent;
  std::size_t width_ = absent;

  Scene scene_;
  std::vector<double> numbers_;
  std::vector<std::int64_t> wholes_;
};

}  // namespace stoker::image::detail
