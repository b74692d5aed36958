#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "stoker/pipeline/core/array.h"
#include "stoker/pipeline/image/recipe.h"

namespace stoker {

struct SummaryOptions {
  /// For a run that resumes: TensorBoard forgets what the folder has from this step on, so that no
  /// curve doubles back.
  std::optional<std::uint64_t> restart_at;
  /// While this much waits to be written, as on storage that has stalled, more is dropped.
  std::size_t max_pending_bytes = std::size_t{256} << 20U;
};

struct GraphNode {
  /// Unique. Slashes in it make groups that open and close.
  std::string name;
  std::string op;
  /// Other nodes' names.
  std::vector<std::string> inputs;
  /// The shape of the node's output, which labels its edges.
  std::optional<Shape> shape;
  std::map<std::string, std::string> attributes;
};

/// Points for TensorBoard's projector.
struct Embeddings {
  /// [points, dimensions]
  Array vectors;
  /// By column, a text for each point.
  std::map<std::string, std::vector<std::string>> labels;
  /// Small pictures: [points, height, width, 1 or 3].
  std::optional<Array> thumbnails;
};

struct SummaryStatus {
  std::size_t pending_bytes = 0;
  /// The summaries that are lost, for want of room or through a failure.
  std::uint64_t dropped = 0;
  /// Why the first of them was, or else that a `flush` has timed out on what is still pending.
  std::string problem;
};

/// Writes TensorBoard's event files, with neither TensorFlow nor libtorch.
///
/// A call only takes a share of its arguments. A thread of the writer's does the counting, encoding
/// and writing, so no call waits for storage, and a failure there shows in `status` alone. Leave an
/// array's memory as it is until `flush`. Arrays may be of any type, and one of the wrong shape
/// throws ConfigError. Any thread may call it.
class SummaryWriter {
 public:
  /// The folder is made with the first summary.
  explicit SummaryWriter(std::filesystem::path folder, const SummaryOptions& options = {});
  SummaryWriter(const SummaryWriter&) = delete;
  SummaryWriter& operator=(const SummaryWriter&) = delete;
  /// Calls `flush`, and gives up what that leaves.
  ~SummaryWriter();

  void add_scalar(std::string tag, std::uint64_t step, double value);
  void add_scalars(std::uint64_t step, std::map<std::string, double, std::less<>> by_tag);
  /// Only the finite values are counted.
  void add_histogram(std::string tag, std::uint64_t step, Array values);
  /// One image, or a batch as a grid, with 1 or 3 channels. uint8 is shown as it is, and any other
  /// type is stretched over each image's own range.
  void add_images(std::string tag, std::uint64_t step, const Array& images,
                  image::Layout layout = image::Layout::channels_first);
  /// [frames] or [frames, channels], from -1 to 1.
  void add_audio(std::string tag, std::uint64_t step, Array samples, std::uint32_t sample_rate);
  /// Shown as it is, and never as markup.
  void add_text(std::string tag, std::uint64_t step, std::string text);

  /// For the table that compares runs. A text that is a number, `true` or `false` counts as one.
  void add_hyperparameters(std::map<std::string, std::string> by_name);
  /// A folder has one graph, the last.
  void add_graph(std::vector<GraphNode> nodes);
  /// They replace those of the same tag, and all that an earlier writer left in the folder.
  void add_embeddings(std::string tag, Embeddings embeddings);

  /// Waits until all is written or dropped. False if `timeout` came first.
  bool flush(std::chrono::duration<double> timeout = std::chrono::seconds(30));
  SummaryStatus status() const;

 private:
  class Backlog;
  std::shared_ptr<Backlog> backlog_;
};

}  // namespace stoker
