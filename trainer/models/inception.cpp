// Inception v3, with torchvision's structure, names and first values.

#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>

#include "stoker/trainer/models/layers.h"
#include "stoker/trainer/models/table.h"

namespace stoker::detail {
namespace {

using Function = std::function<at::Tensor(const at::Tensor&, const Pass&)>;

// A part of the network: given the channels of its input, it adds its variables under a name.
struct Built {
  Function function;
  std::int64_t outputs = 0;
};
using Part = std::function<Built(Network&, const std::string& prefix, std::int64_t inputs)>;

Part unit(const char* name, const LayerOptions& shape, double deviation = 0.1) {
  return [=](Network& network, const std::string& prefix, std::int64_t inputs) {
    LayerOptions layer = shape;
    layer.inputs = inputs;
    layer.weight = normal(deviation);
    const NormedConvolution conv(network, prefix + name + ".conv", prefix + name + ".bn", layer,
                                 /*epsilon=*/0.001);
    return Built{[conv](const at::Tensor& x, const Pass& pass) { return conv(x, pass).relu_(); },
                 layer.outputs};
  };
}

Part conv(const char* name, std::int64_t outputs, std::int64_t height = 1, std::int64_t width = 0) {
  return unit(name, {.outputs = outputs, .kernel = height, .kernel_width = width});
}

// A 3 x 3 convolution without padding.
Part shrinking(const char* name, std::int64_t outputs, std::int64_t stride) {
  return unit(name, {.outputs = outputs, .kernel = 3, .stride = stride, .padded = false});
}

Part pooling(at::Tensor (*pool)(const at::Tensor&)) {
  return [=](Network& /*network*/, const std::string& /*prefix*/, std::int64_t inputs) {
    return Built{[=](const at::Tensor& x, const Pass& /*pass*/) { return pool(x); }, inputs};
  };
}

Part max_pool() {
  return pooling([](const at::Tensor& x) { return max_pool_3x3(x, /*padding=*/0); });
}

Part in_series(const std::vector<Part>& parts, const std::string& scope = "") {
  return [=](Network& network, const std::string& prefix, std::int64_t channels) {
    std::vector<Function> functions;
    for (const Part& part : parts) {
      Built built = part(network, prefix + scope, channels);
      functions.push_back(std::move(built.function));
      channels = built.outputs;
    }
    const auto function = [functions](at::Tensor x, const Pass& pass) {
      for (const Function& next : functions) x = next(x, pass);
      return x;
    };
    return Built{function, channels};
  };
}

Part side_by_side(const std::vector<Part>& parts, const std::string& scope = "") {
  return [=](Network& network, const std::string& prefix, std::int64_t inputs) {
    std::vector<Function> functions;
    std::int64_t outputs = 0;
    for (const Part& part : parts) {
      Built built = part(network, prefix + scope, inputs);
      functions.push_back(std::move(built.function));
      outputs += built.outputs;
    }
    const auto function = [functions](const at::Tensor& x, const Pass& pass) {
      std::vector<at::Tensor> results;
      results.reserve(functions.size());
      for (const Function& branch : functions) results.push_back(branch(x, pass));
      return at::cat(results, 1);
    };
    return Built{function, outputs};
  };
}

Part pooled_branch(std::int64_t outputs) {
  // On CUDA, the gradient of a pool that does its own padding is wrong with the channels last.
  const auto average = [](const at::Tensor& x) {
    return at::avg_pool2d(at::constant_pad_nd(x, {1, 1, 1, 1}), 3, /*stride=*/1);
  };
  return in_series({pooling(average), conv("branch_pool", outputs)});
}

Part mixed_5(const char* scope, std::int64_t pooled) {
  return side_by_side(
      {conv("branch1x1", 64), in_series({conv("branch5x5_1", 48), conv("branch5x5_2", 64, 5)}),
       in_series({conv("branch3x3dbl_1", 64), conv("branch3x3dbl_2", 96, 3),
                  conv("branch3x3dbl_3", 96, 3)}),
       pooled_branch(pooled)},
      scope);
}

Part mixed_6a() {
  return side_by_side({shrinking("branch3x3", 384, 2),
                       in_series({conv("branch3x3dbl_1", 64), conv("branch3x3dbl_2", 96, 3),
                                  shrinking("branch3x3dbl_3", 96, 2)}),
                       max_pool()},
                      "Mixed_6a.");
}

Part mixed_6(const char* scope, std::int64_t width) {
  return side_by_side(
      {conv("branch1x1", 192),
       in_series({conv("branch7x7_1", width), conv("branch7x7_2", width, 1, 7),
                  conv("branch7x7_3", 192, 7, 1)}),
       in_series({conv("branch7x7dbl_1", width), conv("branch7x7dbl_2", width, 7, 1),
                  conv("branch7x7dbl_3", width, 1, 7), conv("branch7x7dbl_4", width, 7, 1),
                  conv("branch7x7dbl_5", 192, 1, 7)}),
       pooled_branch(192)},
      scope);
}

Part mixed_7a() {
  return side_by_side(
      {in_series({conv("branch3x3_1", 192), shrinking("branch3x3_2", 320, 2)}),
       in_series({conv("branch7x7x3_1", 192), conv("branch7x7x3_2", 192, 1, 7),
                  conv("branch7x7x3_3", 192, 7, 1), shrinking("branch7x7x3_4", 192, 2)}),
       max_pool()},
      "Mixed_7a.");
}

Part mixed_7(const char* scope) {
  const auto forked = [](const char* wide, const char* tall) {
    return side_by_side({conv(wide, 384, 1, 3), conv(tall, 384, 3, 1)});
  };
  return side_by_side(
      {conv("branch1x1", 320),
       in_series({conv("branch3x3_1", 384), forked("branch3x3_2a", "branch3x3_2b")}),
       in_series({conv("branch3x3dbl_1", 448), conv("branch3x3dbl_2", 384, 3),
                  forked("branch3x3dbl_3a", "branch3x3dbl_3b")}),
       pooled_branch(192)},
      scope);
}

Part trunk() {
  return in_series({shrinking("Conv2d_1a_3x3", 32, 2), shrinking("Conv2d_2a_3x3", 32, 1),
                    conv("Conv2d_2b_3x3", 64, 3), max_pool(), conv("Conv2d_3b_1x1", 80),
                    shrinking("Conv2d_4a_3x3", 192, 1), max_pool(), mixed_5("Mixed_5b.", 32),
                    mixed_5("Mixed_5c.", 64), mixed_5("Mixed_5d.", 64), mixed_6a(),
                    mixed_6("Mixed_6b.", 128), mixed_6("Mixed_6c.", 160), mixed_6("Mixed_6d.", 160),
                    mixed_6("Mixed_6e.", 192)});
}

// As libtorch's adaptive pool, whose gradient on CUDA has no deterministic kernel.
at::Tensor pooled_to_five(const at::Tensor& x, std::int64_t axis) {
  const std::int64_t side = x.size(axis);
  std::vector<at::Tensor> means(5);
  for (std::int64_t i = 0; i < 5; ++i) {
    means[i] = x.slice(axis, i * side / 5, ((i + 1) * side + 4) / 5).mean(axis, /*keepdim=*/true);
  }
  return at::cat(means, axis);
}

// Images below 299 pixels would leave too little for its 5 x 5 kernel, so they are pooled to that.
Part auxiliary_features() {
  const auto pool = [](const at::Tensor& x) {
    return x.size(2) >= 17 ? at::avg_pool2d(x, 5, /*stride=*/3)
                           : pooled_to_five(pooled_to_five(x, 2), 3);
  };
  return in_series({pooling(pool), conv("conv0", 128),
                    unit("conv1", {.outputs = 768, .kernel = 5, .padded = false}, 0.01)},
                   "AuxLogits.");
}

}  // namespace

void build_inception_v3(Network& network, const NetworkOptions& options) {
  const auto head = [&](const char* name, const Built& features, double deviation) {
    return Dense(network, name,
                 {.inputs = features.outputs,
                  .outputs = options.classes,
                  .weight = normal(deviation),
                  .bias = constant(0)});
  };
  const Built lower = trunk()(network, "", options.channels);
  const Built side = auxiliary_features()(network, "", lower.outputs);
  const Dense side_fc = head("AuxLogits.fc", side, 0.001);
  const Built upper = in_series({mixed_7a(), mixed_7("Mixed_7b."), mixed_7("Mixed_7c.")})(
      network, "", lower.outputs);
  const Dense fc = head("fc", upper, 0.1);
  network.name_scope("fc.", "InceptionV3/Logits");
  network.name_scope("AuxLogits.fc.", "InceptionV3/AuxLogits/Conv2d_2b_1x1");
  network.name_scope("", "InceptionV3");

  network.forward = [=](const at::Tensor& images, const Pass& pass) {
    const at::Tensor middle = lower.function(images, pass);
    Logits logits;
    if (pass.training) logits.auxiliary = side_fc(side.function(middle, pass).mean({2, 3}));
    logits.features = upper.function(middle, pass).mean({2, 3});
    logits.main = fc(dropout(logits.features, options.dropout_keep_prob, pass));
    return logits;
  };
}

}  // namespace stoker::detail
