// A network from a file that torch.jit.save wrote.

#include <set>

#include <fmt/format.h>
#include <torch/csrc/jit/python/update_graph_executor_opt.h>
#include <torch/csrc/jit/serialization/import.h>

#include "stoker/runtime/error.h"
#include "stoker/trainer/loop/own_randomness.h"
#include "stoker/trainer/models/layers.h"
#include "stoker/trainer/models/table.h"

namespace stoker::detail {
namespace {

torch::jit::Module load(const std::string& file) {
  std::string problem = "it has no method forward";
  try {
    torch::jit::Module module = torch::jit::load(file, at::Device(at::kCPU));
    if (module.find_method("forward")) return module;
  } catch (const c10::Error& error) {
    problem = error.msg().substr(0, error.msg().find('\n'));
  } catch (const std::exception& error) {
    problem = error.what();
  }
  throw ConfigError(fmt::format(
      "cannot use {} as a TorchScript module, which torch.jit.script(model).save(path) writes: {}",
      file, problem));
}

// The interpreter would optimise the graph after its first few runs, and so round differently in a
// run that has just resumed.
class Unoptimised {
 public:
  Unoptimised() { torch::jit::setGraphExecutorOptimize(false); }
  Unoptimised(const Unoptimised&) = delete;
  Unoptimised& operator=(const Unoptimised&) = delete;
  ~Unoptimised() { torch::jit::setGraphExecutorOptimize(before_); }

 private:
  bool before_ = torch::jit::getGraphExecutorOptimize();
};

Logits logits_in(const c10::IValue& result, std::int64_t rows, const NetworkOptions& options) {
  Logits logits;
  if (result.isTensor()) logits.main = result.toTensor();
  if (result.isTuple()) {
    const auto& parts = result.toTupleRef().elements();
    if (!parts.empty() && parts[0].isTensor()) logits.main = parts[0].toTensor();
    if (parts.size() > 1 && parts[1].isTensor()) logits.auxiliary = parts[1].toTensor();
  }
  const at::Tensor& main = logits.main;
  if (!main.defined() || main.dim() != 2 || main.size(0) != rows ||
      main.size(1) < options.classes) {
    throw ConfigError(
        fmt::format("{} gives {}, where {} images of {} classes need logits of the shape [{}, {}].",
                    options.file,
                    main.defined() ? c10::str("the shape ", main.sizes()) : "a " + result.tagKind(),
                    rows, options.classes, rows, options.classes));
  }
  if (logits.auxiliary.defined() && logits.auxiliary.sizes() != main.sizes())
    logits.auxiliary.reset();
  return logits;
}

}  // namespace

void build_torchscript(Network& network, const NetworkOptions& options) {
  torch::jit::Module module = load(options.file);
  std::set<const void*> seen;  // Tied weights have several names.
  const auto add = [&](const std::string& name, const at::Tensor& value, Role role) {
    if (seen.insert(value.unsafeGetTensorImpl()).second) {
      network.add(name, value, role, [](const at::Tensor&, const at::Generator&) {});
    }
  };
  for (const auto& [name, value] : module.named_parameters()) add(name, value, role_of(value));
  for (const auto& [name, value] : module.named_buffers()) add(name, value, Role::state);

  network.forward = [=](const at::Tensor& images, const Pass& pass) mutable {
    module.train(pass.training);
    const Unoptimised as_written;
    const OwnRandomness randomness(pass);
    // Row-major, as from a DataLoader, since a module may `view` what it makes of them.
    return logits_in(module.forward({images.contiguous()}), images.size(0), options);
  };
}

}  // namespace stoker::detail
