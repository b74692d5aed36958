#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "stoker/pipeline/input.h"
#include "stoker/pipeline/summary/writer.h"
#include "stoker/runtime/random.h"
#include "stoker/runtime/statistics.h"

// What TensorBoard is shown of a pipeline, and of the batches that `make_input` gives.

namespace stoker::detail {

/// For the time that `statistics` span: `work/<stage>/queue_fill`, and `work/<stage>/busy`, which
/// is 1 for one thread all the time. TensorBoard sorts by name, and these should come after
/// `train`.
std::map<std::string, double, std::less<>> stage_scalars(const Statistics& statistics);

/// Each stage but the last, which is the model's, and the queue after it.
std::vector<GraphNode> stage_nodes(const Statistics& statistics);

/// A line for each, as in a file for --config.
std::string settings_text(const std::map<std::string, std::string, std::less<>>& settings);

/// Writes the first images as a grid, with their labels or targets, if the batch has any that can
/// be shown.
void add_first_images(SummaryWriter& writer, std::string tag, std::uint64_t step, const Batch& rows,
                      std::span<const std::string> class_names = {});

/// Keeps a fair sample of any number of rows, with their labels and pictures, for the projector.
/// The first rows would not do, since data is often sorted by class.
class EmbeddingSample {
 public:
  EmbeddingSample(const Input& input, std::size_t capacity);

  /// `vectors` has a row for each of the batch's.
  void add(const Batch& rows, const Array& vectors);
  /// Nothing if it has had no row.
  std::optional<Embeddings> embeddings() const;

 private:
  struct Point {
    std::vector<float> vector;
    std::string label;
    std::string origin;
    Shape thumbnail_shape;
    std::vector<float> thumbnail;
  };

  std::string label_of(const Batch& rows, std::size_t row) const;
  void shrink_into(Point& point, const Array& image) const;

  std::size_t capacity_;
  std::vector<std::string> class_names_;
  std::int64_t labels_offset_;
  bool channels_last_;
  Random random_{0};
  std::uint64_t seen_ = 0;
  std::vector<Point> points_;
};

}  // namespace stoker::detail
