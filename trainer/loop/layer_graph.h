#pragma once

#include <memory>
#include <vector>

#include "stoker/pipeline/summary/writer.h"
#include "stoker/trainer/model.h"

namespace stoker::detail {

/// Finds a model's layers by watching the operations that the calling thread runs while this lives.
/// So it needs nothing from the model, and sees frozen layers and TorchScript too.
class LayerGraph {
 public:
  LayerGraph(const Tensors& batch, const std::vector<Variable>& variables);
  LayerGraph(const LayerGraph&) = delete;
  LayerGraph& operator=(const LayerGraph&) = delete;
  ~LayerGraph();

  /// The fields and the operations that `result` has come from, each after its inputs. One that
  /// uses a variable has that one's scope for its name. Fields have no input.
  std::vector<GraphNode> leading_to(const at::Tensor& result) const;

 private:
  class Watch;
  std::unique_ptr<Watch> watch_;
};

}  // namespace stoker::detail
