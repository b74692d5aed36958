#include "stoker/trainer/loop/layer_graph.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include <ATen/record_function.h>
#include <fmt/format.h>

namespace stoker::detail {
namespace {

bool only_rearranges(std::string_view operation) {
  constexpr std::array<std::string_view, 16> names{
      "alias",  "chunk", "contiguous", "detach", "expand", "flatten",   "permute",   "reshape",
      "select", "slice", "squeeze",    "t",      "to",     "transpose", "unsqueeze", "view"};
  return std::ranges::count(names, operation) > 0;
}

bool takes_only_the_shape(std::string_view operation) {
  return operation.starts_with("new_") || operation.ends_with("_like");
}

// An interpreter shows its whole stack, of which the operation has the top.
std::vector<at::Tensor> tensors_in_last(std::size_t count,
                                        c10::ArrayRef<const c10::IValue> values) {
  std::vector<at::Tensor> tensors;
  for (const c10::IValue& value : values.slice(values.size() - std::min(count, values.size()))) {
    if (value.isTensor()) tensors.push_back(value.toTensor());
    if (value.isTensorList())
      std::ranges::copy(value.toTensorVector(), std::back_inserter(tensors));
  }
  std::erase_if(tensors, [](const at::Tensor& tensor) { return !tensor.defined(); });
  return tensors;
}

// "layer1/0/conv1", for "layer1.0.conv1.weight".
std::string scope_of(std::string name) {
  name = name.substr(0, name.rfind('.'));
  std::ranges::replace(name, '.', '/');
  return name;
}

}  // namespace

class LayerGraph::Watch {
 public:
  Watch(const Tensors& batch, const std::vector<Variable>& variables) {
    for (const auto& [name, field] : batch) {
      nodes.push_back({.name = "batch/" + name, .op = "Field", .shape = field.sizes().vec()});
      trace_to(field, {.node = nodes.size() - 1});
    }
    for (const Variable& variable : variables) trace_to(variable.value, {.variable = &variable});
    this_threads = this;
  }
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch() {
    this_threads = nullptr;
    at::removeCallback(callback_);
  }

  // A tensor comes from the batch through a node, or from a variable alone, or from neither.
  struct Source {
    std::optional<std::size_t> node;
    const Variable* variable = nullptr;
  };

  Source source_of(const at::Tensor& tensor) const {
    const auto found = sources_.find(tensor.unsafeGetTensorImpl());
    return found == sources_.end() ? Source() : found->second;
  }

  std::vector<GraphNode> nodes;

 private:
  static std::unique_ptr<at::ObserverContext> before(const at::RecordFunction& call) {
    if (this_threads != nullptr && this_threads->depth_++ == 0) this_threads->begin(call);
    return nullptr;
  }
  static void after(const at::RecordFunction& call, at::ObserverContext* /*none*/) {
    if (this_threads != nullptr && --this_threads->depth_ == 0) this_threads->end(call);
  }

  void trace_to(const at::Tensor& tensor, const Source& source) {
    pinned_.emplace_back(tensor.getIntrusivePtr());
    sources_[tensor.unsafeGetTensorImpl()] = source;
  }

  void begin(const at::RecordFunction& call) {
    inputs_.clear();
    variable_ = nullptr;
    for (const at::Tensor& tensor : tensors_in_last(call.num_inputs(), call.inputs())) {
      const Source source = source_of(tensor);
      if (source.node) inputs_.insert(*source.node);
      if (variable_ == nullptr) variable_ = source.variable;
    }
  }

  void end(const at::RecordFunction& call) {
    std::string operation = call.name();
    operation.erase(0, operation.rfind(':') + 1);
    if (operation.ends_with('_')) operation.pop_back();
    const auto outputs = tensors_in_last(
        call.num_outputs(),
        c10::ArrayRef<const c10::IValue>(call.outputs().data(), call.outputs().size()));
    if (outputs.empty() || takes_only_the_shape(operation)) return;
    Source source{.variable = variable_};
    if (!inputs_.empty()) source = {.node = node_for(operation, outputs.front().sizes().vec())};
    for (const at::Tensor& output : outputs) trace_to(output, source);
  }

  std::size_t node_for(std::string operation, Shape shape) {
    const std::size_t input = *inputs_.rbegin();
    if (only_rearranges(operation)) return input;
    std::string name = group_ + operation;
    if (variable_ != nullptr) {
      name = "model/" + scope_of(variable_->name);
      if (nodes[input].name == name) {  // A layer of several operations.
        nodes[input].shape = std::move(shape);
        return input;
      }
      group_ = name.substr(0, name.rfind('/') + 1);
      // `Dense` may compute as a convolution.
      if (operation == "conv2d" && variable_->value.dim() == 2) operation = "linear";
    }
    if (const int repeats = uses_[name]++; repeats > 0) name += fmt::format("_{}", repeats);
    GraphNode node{.name = name, .op = operation, .shape = std::move(shape)};
    for (const std::size_t each : inputs_) node.inputs.push_back(nodes[each].name);
    if (variable_ != nullptr) node.attributes[variable_->name] = c10::str(variable_->value.sizes());
    nodes.push_back(std::move(node));
    return nodes.size() - 1;
  }

  static inline thread_local Watch* this_threads = nullptr;  // libtorch's callbacks carry no state.

  std::map<const void*, Source> sources_;
  // They keep an address from being used again, and let the tensor's memory go.
  std::vector<c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>> pinned_;
  std::map<std::string, int> uses_;
  std::string group_ = "model/";  // The group of the last layer that had a variable.

  // Of the outermost operation that is under way.
  int depth_ = 0;
  std::set<std::size_t> inputs_;
  const Variable* variable_ = nullptr;

  at::CallbackHandle callback_ =
      at::addThreadLocalCallback(at::RecordFunctionCallback(before, after)
                                     .needsInputs(true)
                                     .needsOutputs(true)
                                     .scopes({at::RecordScope::FUNCTION}));
};

LayerGraph::LayerGraph(const Tensors& batch, const std::vector<Variable>& variables)
    : watch_(std::make_unique<Watch>(batch, variables)) {}

LayerGraph::~LayerGraph() = default;

std::vector<GraphNode> LayerGraph::leading_to(const at::Tensor& result) const {
  const std::optional<std::size_t> last = watch_->source_of(result).node;
  if (!last) return {};
  std::set<std::string> wanted{watch_->nodes[*last].name};
  std::vector<GraphNode> kept;
  for (std::size_t i = *last + 1; i-- > 0;) {
    const GraphNode& node = watch_->nodes[i];
    if (!wanted.contains(node.name)) continue;
    wanted.insert(node.inputs.begin(), node.inputs.end());
    kept.push_back(node);
  }
  std::ranges::reverse(kept);
  return kept;
}

}  // namespace stoker::detail
