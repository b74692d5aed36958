#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace stoker::detail {

class Network;

/// What a network adapts to.
struct NetworkOptions {
  std::int64_t channels = 3;
  std::int64_t image_size = 224;
  std::int64_t classes = 0;
  double dropout_keep_prob = 1;
  /// See `Architecture`.
  int variant = 0;
  /// The module that `build_torchscript` loads.
  std::string file;
};

// Each declares its variables in the network, and gives it its forward pass.
void build_cifarnet(Network& network, const NetworkOptions& options);
void build_inception_v3(Network& network, const NetworkOptions& options);
void build_lenet(Network& network, const NetworkOptions& options);
void build_mobilenet_v2(Network& network, const NetworkOptions& options);
void build_resnet(Network& network, const NetworkOptions& options);
void build_resnet_v2(Network& network, const NetworkOptions& options);
void build_torchscript(Network& network, const NetworkOptions& options);

struct Architecture {
  std::string_view name;
  void (*build)(Network&, const NetworkOptions&);
  /// The recipe and the size that it was designed for.
  std::string_view preprocessing_name;
  int image_size;
  /// Below this its pooling would leave nothing.
  int min_image_size = 1;
  double dropout_keep_prob = 1;
  /// A ResNet's depth, or a MobileNet's width in percent.
  int variant = 0;
};

inline constexpr std::array architectures = {
    Architecture{"cifarnet", build_cifarnet, "cifarnet", 32, 4, 0.5},
    Architecture{"inception_v3", build_inception_v3, "inception", 299, 75, 0.8},
    Architecture{"lenet", build_lenet, "lenet", 28, 4, 0.5},
    Architecture{"mobilenet_v2", build_mobilenet_v2, "inception", 224, 1, 0.8, 100},
    Architecture{"mobilenet_v2_035", build_mobilenet_v2, "inception", 224, 1, 0.8, 35},
    Architecture{"mobilenet_v2_140", build_mobilenet_v2, "inception", 224, 1, 0.8, 140},
    Architecture{"resnet18", build_resnet, "imagenet", 224, 1, 1, 18},
    Architecture{"resnet34", build_resnet, "imagenet", 224, 1, 1, 34},
    Architecture{"resnet50", build_resnet, "imagenet", 224, 1, 1, 50},
    Architecture{"resnet101", build_resnet, "imagenet", 224, 1, 1, 101},
    Architecture{"resnet152", build_resnet, "imagenet", 224, 1, 1, 152},
    Architecture{"resnet_v1_50", build_resnet, "vgg", 224, 1, 1, 50},
    Architecture{"resnet_v1_101", build_resnet, "vgg", 224, 1, 1, 101},
    Architecture{"resnet_v1_152", build_resnet, "vgg", 224, 1, 1, 152},
    Architecture{"resnet_v1_200", build_resnet, "vgg", 224, 1, 1, 200},
    Architecture{"resnet_v2_50", build_resnet_v2, "vgg", 224, 1, 1, 50},
    Architecture{"resnet_v2_101", build_resnet_v2, "vgg", 224, 1, 1, 101},
    Architecture{"resnet_v2_152", build_resnet_v2, "vgg", 224, 1, 1, 152},
    Architecture{"resnet_v2_200", build_resnet_v2, "vgg", 224, 1, 1, 200},
};

/// What stands for a model that comes from a file.
inline constexpr Architecture torchscript{"torchscript", build_torchscript, "imagenet", 224};

/// One of `architectures`, or `torchscript`. Throws ConfigError for any other name.
const Architecture& find_architecture(std::string_view model_name);

}  // namespace stoker::detail
