#include "stoker/tools/summary/batches.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/core/numbers.h"
#include "stoker/pipeline/image/preview.h"

namespace stoker::detail {
namespace {

Array floats_as(const Shape& shape, const std::vector<float>& values) {
  return {DType::float32, shape, Buffer::copy_of(std::as_bytes(std::span(values)))};
}

std::vector<float> floats_in(const Array& array) {
  const Numbers numbers(array);
  std::vector<float> values(numbers.size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(numbers[i]);
  return values;
}

}  // namespace

std::map<std::string, double, std::less<>> stage_scalars(const Statistics& statistics) {
  std::map<std::string, double, std::less<>> scalars;
  const std::vector<StageStatistics> stages = combine_parts(statistics).stages;
  for (std::size_t i = 0; i < stages.size(); ++i) {
    const StageStatistics& stage = stages[i];
    const std::string group = "work/" + stage_label(i, full_name(stage));
    scalars[group + "/busy"] = stage.busy_seconds / std::max(statistics.seconds, 1e-9);
    if (i + 1 < stages.size()) scalars[group + "/queue_fill"] = stage.queue.mean_fill;
  }
  return scalars;
}

std::vector<GraphNode> stage_nodes(const Statistics& statistics) {
  std::vector<GraphNode> nodes;
  const std::vector<StageStatistics> stages = combine_parts(statistics).stages;
  for (std::size_t i = 0; i + 1 < stages.size(); ++i) {
    const StageStatistics& stage = stages[i];
    const std::string name = "pipeline/" + stage_label(i, full_name(stage));
    std::vector<std::string> queues;
    queues.reserve(stage.inputs.size());
    for (const std::size_t input : stage.inputs) queues.push_back(nodes.at(2 * input + 1).name);
    nodes.push_back({.name = name,
                     .op = "Stage",
                     .inputs = std::move(queues),
                     .attributes = {{"concurrency", std::to_string(stage.concurrency)}}});
    nodes.push_back({.name = name + "_queue",
                     .op = "Queue",
                     .inputs = {name},
                     .attributes = {{"capacity", std::to_string(stage.queue.capacity)}}});
  }
  return nodes;
}

std::string settings_text(const std::map<std::string, std::string, std::less<>>& settings) {
  std::string text;
  for (const auto& [name, value] : settings) text += fmt::format("{}: {}\n", name, value);
  return text;
}

// A square of them, in about a megabyte.
void add_first_images(SummaryWriter& writer, std::string tag, std::uint64_t step, const Batch& rows,
                      std::span<const std::string> class_names) {
  if (!rows.contains("image")) return;
  const Array& images = rows["image"];
  const Shape& shape = images.shape();
  if (shape.size() != 4 || images.size_bytes() == 0) return;
  const auto counts_channels = [&](std::size_t axis) {
    return shape[axis] == 1 || shape[axis] == 3;
  };
  const bool planar = counts_channels(1);
  if (!planar && !counts_channels(3)) return;
  const std::int64_t pixels = shape[2] * shape[planar ? 3 : 1];
  const auto side =
      static_cast<std::size_t>(std::sqrt(std::clamp<std::int64_t>(460'000 / pixels, 1, 36)));
  writer.add_images(
      std::move(tag), step,
      image::draw_samples(rows.slice(0, std::min(side * side, rows.size())), class_names),
      image::Layout::channels_last);
}

EmbeddingSample::EmbeddingSample(const Input& input, std::size_t capacity)
    : capacity_(capacity),
      class_names_(input.data->info().class_names),
      labels_offset_(input.options.labels_offset),
      channels_last_(input.options.channels_last) {}

void EmbeddingSample::add(const Batch& rows, const Array& vectors) {
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const std::size_t place = ++seen_ <= capacity_ ? points_.size() : random_.below(seen_);
    if (place >= capacity_) continue;
    Point& point = place == points_.size() ? points_.emplace_back() : points_[place];
    point = {floats_in(vectors.slice(row, row + 1)), label_of(rows, row)};
    if (rows.has_origins()) {
      const Location origin = rows.location(row);
      point.origin = std::filesystem::path(origin.file).filename();
      if (origin.record) point.origin += fmt::format(", record {}", *origin.record);
    }
    if (rows.contains("image")) shrink_into(point, rows["image"].slice(row, row + 1));
  }
}

std::string EmbeddingSample::label_of(const Batch& rows, std::size_t row) const {
  if (rows.contains("winner")) {
    constexpr std::array results{"win", "draw", "loss"};
    const auto shares = rows["winner"].as<const float>().subspan(3 * row, 3);
    return results[std::ranges::max_element(shares) - shares.begin()];
  }
  const std::int64_t label = rows["label"].as<const std::int64_t>()[row] + labels_offset_;
  const bool is_named = label >= 0 && label < std::ssize(class_names_);
  return is_named ? class_names_[label] : std::to_string(label);
}

// Each pixel is the mean of four from the image, which is enough for so small a picture.
void EmbeddingSample::shrink_into(Point& point, const Array& image) const {
  const Shape& shape = image.shape();
  const std::int64_t channels = shape[channels_last_ ? 3 : 1];
  const std::int64_t height = shape[channels_last_ ? 1 : 2];
  const std::int64_t width = shape[channels_last_ ? 2 : 3];
  const std::int64_t side = std::min<std::int64_t>(std::max(height, width), 48);
  const Numbers values(image);
  point.thumbnail_shape = {side, side, channels};
  for (std::int64_t i = 0; i < side * side * channels; ++i) {
    const std::int64_t channel = i % channels;
    double sum = 0;
    for (const std::int64_t corner : {0, 1, 2, 3}) {
      const std::int64_t y = (2 * (i / channels / side) + corner / 2) * height / (2 * side);
      const std::int64_t x = (2 * (i / channels % side) + corner % 2) * width / (2 * side);
      const std::int64_t pixel = y * width + x;
      sum += values[channels_last_ ? pixel * channels + channel : channel * height * width + pixel];
    }
    point.thumbnail.push_back(static_cast<float>(sum / 4));
  }
}

std::optional<Embeddings> EmbeddingSample::embeddings() const {
  if (points_.empty()) return std::nullopt;
  Embeddings all;
  std::vector<float> vectors;
  std::vector<float> thumbnails;
  for (const Point& point : points_) {
    vectors.insert(vectors.end(), point.vector.begin(), point.vector.end());
    thumbnails.insert(thumbnails.end(), point.thumbnail.begin(), point.thumbnail.end());
    all.labels["label"].push_back(point.label);
    all.labels["origin"].push_back(point.origin);
  }
  all.vectors = floats_as({std::ssize(points_), std::ssize(points_.front().vector)}, vectors);
  if (Shape shape = points_.front().thumbnail_shape; !shape.empty()) {
    shape.insert(shape.begin(), std::ssize(points_));
    all.thumbnails = floats_as(shape, thumbnails);
  }
  return all;
}

}  // namespace stoker::detail
