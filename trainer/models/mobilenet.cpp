// MobileNet v2, with torchvision's structure, names and first values.

#include <algorithm>

#include <ATen/ops/hardtanh.h>
#include <fmt/format.h>

#include "stoker/trainer/models/layers.h"
#include "stoker/trainer/models/table.h"

namespace stoker::detail {
namespace {

struct Stage {
  std::int64_t expansion;
  std::int64_t channels;
  int blocks;
  std::int64_t stride;
};

constexpr std::array stages = {Stage{1, 16, 1, 1}, Stage{6, 24, 2, 2}, Stage{6, 32, 3, 2},
                               Stage{6, 64, 4, 2}, Stage{6, 96, 3, 1}, Stage{6, 160, 3, 2},
                               Stage{6, 320, 1, 1}};

// The nearest multiple of 8 that is no more than a tenth less.
std::int64_t widened(std::int64_t channels, int percent) {
  const std::int64_t hundredths = channels * percent;
  const std::int64_t nearest = std::max<std::int64_t>(8, (hundredths + 400) / 800 * 8);
  return 1000 * nearest < 9 * hundredths ? nearest + 8 : nearest;
}

at::Tensor relu6_in_place(at::Tensor x) {
  return at::hardtanh_(x, 0, 6);
}

NormedConvolution unit(Network& network, const std::string& name, const LayerOptions& layer) {
  return {network, name + ".0", name + ".1", layer};
}

class InvertedResidual {
 public:
  InvertedResidual(Network& network, const std::string& name, std::int64_t inputs,
                   std::int64_t outputs, std::int64_t expansion, std::int64_t stride)
      : residual_(stride == 1 && inputs == outputs) {
    const auto next = [&](std::size_t ahead = 0) {
      return fmt::format("{}conv.{}", name, units_.size() + ahead);
    };
    const std::int64_t hidden = inputs * expansion;
    if (expansion != 1)
      units_.push_back(unit(network, next(), {.inputs = inputs, .outputs = hidden}));
    // Slim does not decay a depthwise convolution's few weights.
    units_.push_back(unit(network, next(),
                          {.inputs = hidden,
                           .outputs = hidden,
                           .kernel = 3,
                           .stride = stride,
                           .groups = hidden,
                           .weight_role = Role::trained}));
    units_.emplace_back(network, next(), next(1),
                        LayerOptions{.inputs = hidden, .outputs = outputs});
  }

  at::Tensor operator()(const at::Tensor& input, const Pass& pass) const {
    at::Tensor x = units_.front()(input, pass);
    for (std::size_t i = 1; i < units_.size(); ++i) x = units_[i](relu6_in_place(x), pass);
    return residual_ ? x.add_(input) : x;
  }

 private:
  std::vector<NormedConvolution> units_;
  bool residual_;
};

}  // namespace

void build_mobilenet_v2(Network& network, const NetworkOptions& options) {
  std::int64_t channels = widened(32, options.variant);
  const NormedConvolution stem =
      unit(network, "features.0",
           {.inputs = options.channels, .outputs = channels, .kernel = 3, .stride = 2});
  network.name_scope("features.0.", "MobilenetV2/Conv");

  std::vector<InvertedResidual> blocks;
  for (const Stage& stage : stages) {
    const std::int64_t outputs = widened(stage.channels, options.variant);
    for (int block = 0; block < stage.blocks; ++block) {
      const std::size_t before = blocks.size();
      const std::string name = fmt::format("features.{}.", before + 1);
      blocks.emplace_back(network, name, channels, outputs, stage.expansion,
                          block == 0 ? stage.stride : 1);
      network.name_scope(
          name, "MobilenetV2/expanded_conv" + (before == 0 ? "" : fmt::format("_{}", before)));
      channels = outputs;
    }
  }

  const std::int64_t features = widened(1280, std::max(options.variant, 100));
  const NormedConvolution last =
      unit(network, "features.18", {.inputs = channels, .outputs = features});
  network.name_scope("features.18.", "MobilenetV2/Conv_1");
  const Dense fc(network, "classifier.1",
                 {.inputs = features,
                  .outputs = options.classes,
                  .weight = normal(0.01),
                  .bias = constant(0)});
  network.name_scope("classifier.1.", "MobilenetV2/Logits");

  network.forward = [=](const at::Tensor& images, const Pass& pass) {
    at::Tensor x = relu6_in_place(stem(images, pass));
    for (const InvertedResidual& block : blocks) x = block(x, pass);
    x = relu6_in_place(last(x, pass)).mean({2, 3});
    return Logits{.main = fc(dropout(x, options.dropout_keep_prob, pass)), .features = x};
  };
}

}  // namespace stoker::detail
