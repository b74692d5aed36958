// TF-Slim's LeNet: two convolutions and two dense layers.

#include "stoker/trainer/models/layers.h"
#include "stoker/trainer/models/table.h"

namespace stoker::detail {

void build_lenet(Network& network, const NetworkOptions& options) {
  const auto layer = [](std::int64_t inputs, std::int64_t outputs) {
    return LayerOptions{.inputs = inputs,
                        .outputs = outputs,
                        .kernel = 5,
                        .weight = truncated_normal(0.1),
                        .bias = constant(0)};
  };
  const std::int64_t side = options.image_size / 4;
  const Convolution conv1(network, "conv1", layer(options.channels, 32));
  const Convolution conv2(network, "conv2", layer(32, 64));
  const Dense fc3(network, "fc3", layer(side * side * 64, 1024));
  const Dense fc4(network, "fc4", layer(1024, options.classes));
  network.name_scope("", "LeNet");

  network.forward = [=](const at::Tensor& images, const Pass& pass) {
    // Pooling before the ReLU gives the same numbers, for a quarter of the ReLU's work.
    at::Tensor x = max_pool_2x2(conv1(images)).relu_();
    x = max_pool_2x2(conv2(x)).relu_();
    x = fc3(detail::flatten(x)).relu_();
    return Logits{.main = fc4(dropout(x, options.dropout_keep_prob, pass)), .features = x};
  };
}

}  // namespace stoker::detail
