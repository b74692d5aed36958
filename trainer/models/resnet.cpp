// ResNets with the structure, names and first values of torchvision's, and those with
// pre-activation as timm has them, so that weights pass both ways.

#include <cmath>

#include <fmt/format.h>

#include "stoker/trainer/models/layers.h"
#include "stoker/trainer/models/table.h"

namespace stoker::detail {
namespace {

// The convolutions of one residual block.
struct Branch {
  std::size_t stage = 0;
  int block = 0;
  std::vector<LayerOptions> layers;
  /// A block has one if it changes the size or the channels.
  std::optional<LayerOptions> projection;
};

std::array<int, 4> blocks_in_stages(int depth) {
  switch (depth) {
    case 18:
      return {2, 2, 2, 2};
    case 101:
      return {3, 4, 23, 3};
    case 152:
      return {3, 8, 36, 3};
    case 200:
      return {3, 24, 36, 3};
    default:
      return {3, 4, 6, 3};
  }
}

std::vector<LayerOptions> layers_of(int depth, std::int64_t inputs, std::int64_t width,
                                    std::int64_t stride) {
  if (depth < 50) {
    return {{.inputs = inputs, .outputs = width, .kernel = 3, .stride = stride},
            {.inputs = width, .outputs = width, .kernel = 3}};
  }
  return {{.inputs = inputs, .outputs = width},
          {.inputs = width, .outputs = width, .kernel = 3, .stride = stride},
          {.inputs = width, .outputs = 4 * width}};
}

std::vector<Branch> branches_of(int depth) {
  std::vector<Branch> branches;
  std::int64_t channels = 64;
  const std::array<int, 4> blocks = blocks_in_stages(depth);
  for (std::size_t stage = 0; stage < blocks.size(); ++stage) {
    for (int block = 0; block < blocks[stage]; ++block) {
      const std::int64_t stride = stage > 0 && block == 0 ? 2 : 1;
      Branch branch{stage, block, layers_of(depth, channels, std::int64_t{64} << stage, stride)};
      const std::int64_t outputs = branch.layers.back().outputs;
      if (stride != 1 || channels != outputs) {
        branch.projection = {.inputs = channels, .outputs = outputs, .stride = stride};
      }
      channels = outputs;
      branches.push_back(std::move(branch));
    }
  }
  return branches;
}

std::string slim_scope(const NetworkOptions& options, int version, std::string_view part) {
  return fmt::format("resnet_v{}_{}/{}", version, options.variant, part);
}

std::string slim_unit(const Branch& branch) {
  return fmt::format("block{}/unit_{}", branch.stage + 1, branch.block + 1);
}

LayerOptions stem_layer(const NetworkOptions& options) {
  return {.inputs = options.channels, .outputs = 64, .kernel = 7, .stride = 2};
}

LayerOptions head_layer(const NetworkOptions& options, const Branch& last) {
  const std::int64_t inputs = last.layers.back().outputs;
  const Initializer small = uniform(1 / std::sqrt(static_cast<double>(inputs)));
  return {.inputs = inputs, .outputs = options.classes, .weight = small, .bias = small};
}

class ResidualBlock {
 public:
  ResidualBlock(Network& network, const std::string& name, const Branch& branch) {
    for (const LayerOptions& layer : branch.layers) {
      const std::size_t number = units_.size() + 1;
      units_.emplace_back(network, fmt::format("{}conv{}", name, number),
                          fmt::format("{}bn{}", name, number), layer);
    }
    if (branch.projection) {
      projection_.emplace(network, name + "downsample.0", name + "downsample.1",
                          *branch.projection);
    }
  }

  at::Tensor operator()(const at::Tensor& input, const Pass& pass) const {
    at::Tensor x = units_.front()(input, pass);
    for (std::size_t i = 1; i < units_.size(); ++i) x = units_[i](x.relu_(), pass);
    return x.add_(projection_ ? (*projection_)(input, pass) : input).relu_();
  }

 private:
  std::vector<NormedConvolution> units_;
  std::optional<NormedConvolution> projection_;
};

class PreActivatedBlock {
 public:
  PreActivatedBlock(Network& network, const std::string& name, const Branch& branch) {
    for (const LayerOptions& layer : branch.layers) {
      const std::size_t number = norms_.size() + 1;
      norms_.emplace_back(network, fmt::format("{}norm{}", name, number), layer.inputs);
      convs_.emplace_back(network, fmt::format("{}conv{}", name, number), layer);
    }
    if (branch.projection)
      projection_.emplace(network, name + "downsample.conv", *branch.projection);
  }

  at::Tensor operator()(const at::Tensor& input, const Pass& pass) const {
    const at::Tensor activated = norms_.front()(input, pass).relu_();
    at::Tensor x = convs_.front()(activated);
    for (std::size_t i = 1; i < convs_.size(); ++i) x = convs_[i](norms_[i](x, pass).relu_());
    return x.add_(projection_ ? (*projection_)(activated) : input);
  }

 private:
  std::vector<BatchNorm> norms_;
  std::vector<Convolution> convs_;
  std::optional<Convolution> projection_;
};

}  // namespace

void build_resnet(Network& network, const NetworkOptions& options) {
  const NormedConvolution stem(network, "conv1", "bn1", stem_layer(options));
  network.name_scope("", slim_scope(options, 1, "conv1"));
  const std::vector<Branch> branches = branches_of(options.variant);
  std::vector<ResidualBlock> blocks;
  for (const Branch& branch : branches) {
    const std::string name = fmt::format("layer{}.{}.", branch.stage + 1, branch.block);
    blocks.emplace_back(network, name, branch);
    network.name_scope(name, slim_scope(options, 1, slim_unit(branch)));
  }
  const Dense fc(network, "fc", head_layer(options, branches.back()));
  network.name_scope("fc.", slim_scope(options, 1, "logits"));

  network.forward = [=](const at::Tensor& images, const Pass& pass) {
    at::Tensor x = max_pool_3x3(stem(images, pass), /*padding=*/1).relu_();
    for (const ResidualBlock& block : blocks) x = block(x, pass);
    x = x.mean({2, 3});
    return Logits{.main = fc(x), .features = x};
  };
}

void build_resnet_v2(Network& network, const NetworkOptions& options) {
  const Convolution stem(network, "stem.conv", stem_layer(options));
  network.name_scope("", slim_scope(options, 2, "conv1"));
  const std::vector<Branch> branches = branches_of(options.variant);
  std::vector<PreActivatedBlock> blocks;
  for (const Branch& branch : branches) {
    const std::string name = fmt::format("stages.{}.blocks.{}.", branch.stage, branch.block);
    blocks.emplace_back(network, name, branch);
    network.name_scope(name, slim_scope(options, 2, slim_unit(branch)));
  }
  const LayerOptions last = head_layer(options, branches.back());
  const BatchNorm norm(network, "norm", last.inputs);
  network.name_scope("norm.", slim_scope(options, 2, "postnorm"));
  const Convolution fc(network, "head.fc", last);
  network.name_scope("head.fc.", slim_scope(options, 2, "logits"));

  network.forward = [=](const at::Tensor& images, const Pass& pass) {
    at::Tensor x = max_pool_3x3(stem(images), /*padding=*/1);
    for (const PreActivatedBlock& block : blocks) x = block(x, pass);
    x = norm(x, pass).relu_().mean({2, 3}, /*keepdim=*/true);
    return Logits{.main = fc(x).flatten(1), .features = x.flatten(1)};
  };
}

}  // namespace stoker::detail
