// TF-Slim's CifarNet: two convolutions with local response normalisation, and three dense layers.

#include "stoker/trainer/models/layers.h"
#include "stoker/trainer/models/table.h"

namespace stoker::detail {
namespace {

// TensorFlow's lrn(x, depth_radius=4, bias=1, alpha=0.001 / 9, beta=0.75). With channels last, the
// sum over neighbouring channels is a product with a band matrix.
at::Tensor normalize_response(const at::Tensor& input) {
  constexpr std::int64_t radius = 4;
  const at::Tensor x = input.permute({0, 2, 3, 1});
  const at::Tensor band =
      x.new_full({x.size(3), x.size(3)}, 0.001 / 9).triu_(-radius).tril_(radius);
  // Two roots are much cheaper than a power.
  const at::Tensor root = x.mul(x).matmul(band).add(1).rsqrt();
  return x.mul(root.mul(root.sqrt())).permute({0, 3, 1, 2});
}

}  // namespace

void build_cifarnet(Network& network, const NetworkOptions& options) {
  // Slim decays the weights of the two hidden dense layers alone.
  const auto convolution = [](std::int64_t inputs) {
    return LayerOptions{.inputs = inputs,
                        .outputs = 64,
                        .kernel = 5,
                        .weight = truncated_normal(0.05),
                        .bias = constant(0),
                        .weight_role = Role::trained};
  };
  const auto hidden = [](std::int64_t inputs, std::int64_t outputs) {
    return LayerOptions{.inputs = inputs,
                        .outputs = outputs,
                        .weight = truncated_normal(0.04),
                        .bias = constant(0.1)};
  };
  const std::int64_t side = options.image_size / 4;
  const Convolution conv1(network, "conv1", convolution(options.channels));
  const Convolution conv2(network, "conv2", convolution(64));
  const Dense fc3(network, "fc3", hidden(side * side * 64, 384));
  const Dense fc4(network, "fc4", hidden(384, 192));
  const Dense logits(network, "logits",
                     {.inputs = 192,
                      .outputs = options.classes,
                      .weight = truncated_normal(1.0 / 192),
                      .bias = constant(0),
                      .weight_role = Role::trained});
  network.name_scope("", "CifarNet");

  network.forward = [=](const at::Tensor& images, const Pass& pass) {
    at::Tensor x = normalize_response(max_pool_2x2(conv1(images)).relu_());
    x = max_pool_2x2(normalize_response(conv2(x).relu_()));
    x = dropout(fc3(detail::flatten(x)).relu_(), options.dropout_keep_prob, pass);
    x = fc4(x).relu_();
    return Logits{.main = logits(x), .features = x};
  };
}

}  // namespace stoker::detail
