#include "stoker/trainer/classifier.h"

#include <array>
#include <utility>

#include <ATen/core/Reduction.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/from_blob.h>
#include <fmt/format.h>

#include "stoker/trainer/loop/require.h"
#include "stoker/trainer/models/classifier_json.h"
#include "stoker/trainer/models/layers.h"
#include "stoker/trainer/models/named_table.h"
#include "stoker/trainer/models/table.h"

namespace stoker {
namespace {

constexpr double auxiliary_weight = 0.4;

const at::Tensor& field(const Tensors& batch, std::string_view name) {
  const auto found = batch.find(name);
  if (found == batch.end()) {
    throw ConfigError(fmt::format("a classifier needs batches with the field '{}'.", name));
  }
  return found->second;
}

// As in TensorFlow's in_top_k, a tie at the boundary counts, and a logit that is not finite does
// not.
at::Tensor among_top(std::int64_t count, const at::Tensor& logits, const at::Tensor& labels) {
  const at::Tensor own = logits.gather(1, labels.unsqueeze(1));
  return logits.gt(own).sum(1).lt(count).logical_and_(own.squeeze(1).isfinite());
}

at::Tensor by_channel(std::array<float, 3> values, const at::Tensor& images) {
  return at::from_blob(values.data(), {3, 1, 1}, at::TensorOptions(at::kFloat))
      .slice(0, 0, images.size(1))
      .to(images.device(), at::kFloat, /*non_blocking=*/false, /*copy=*/true);
}

class ClassifierModel final : public Model {
 public:
  ClassifierModel(const detail::Architecture& architecture, const ClassifierOptions& options)
      : label_smoothing_(options.label_smoothing),
        channels_last_(options.channels_last),
        layout_(architecture.name == detail::torchscript.name ? at::MemoryFormat::Contiguous
                                                              : at::MemoryFormat::ChannelsLast),
        normalize_(options.normalize) {
    architecture.build(
        network_,
        {.channels = options.channels,
         .image_size = options.image_size,
         .classes = options.num_classes,
         .dropout_keep_prob = options.dropout_keep_prob.value_or(architecture.dropout_keep_prob),
         .variant = architecture.variant,
         .file = options.model_file});
    if (std::vector<std::int64_t> map = options.label_map; !map.empty()) {
      label_map_ =
          at::from_blob(map.data(), {std::ssize(map)}, at::TensorOptions(at::kLong)).clone();
    }
  }

  std::vector<Variable> variables() override { return network_.variables(); }
  void initialize(at::Generator random) override { network_.initialize(random); }

  Scores score(const Tensors& batch, const Pass& pass) override {
    const detail::Logits heads = network_.forward(as_input(field(batch, "image")), pass);
    const at::Tensor logits = heads.main.to(at::kFloat);
    const auto loss_for = [&](const at::Tensor& labels) {
      const auto entropy = [&](const at::Tensor& head) {
        return at::cross_entropy_loss(head, labels, /*weight=*/{}, at::Reduction::None,
                                      /*ignore_index=*/-100, pass.training ? label_smoothing_ : 0);
      };
      if (!pass.training || !heads.auxiliary.defined()) return entropy(logits);
      return entropy(logits).add(entropy(heads.auxiliary.to(at::kFloat)), auxiliary_weight);
    };
    at::Tensor labels = as_labels(field(batch, "label"));
    at::Tensor loss = loss_for(labels);
    if (batch.contains("second_label")) {
      // Cross-entropy is linear in its target, so this is that of the mixed target.
      const at::Tensor second = as_labels(field(batch, "second_label"));
      const at::Tensor& weight = field(batch, "label_weight");
      loss = loss.mul(weight).add(loss_for(second).mul(weight.neg().add_(1)));
      labels = labels.where(weight.ge(0.5), second);
    }
    const at::Tensor outputs = logits.detach();
    return {.loss = loss,
            .metrics = {outputs.argmax(1).eq(labels), among_top(5, outputs, labels)},
            .outputs = outputs,
            .embeddings = heads.features.defined() ? heads.features : outputs};
  }

 private:
  at::Tensor as_labels(const at::Tensor& labels) {
    if (!label_map_.defined()) return labels;
    label_map_ = label_map_.to(labels.device());
    return label_map_.index_select(0, labels);
  }

  // The layout changes first, while the values are at their smallest.
  at::Tensor as_input(at::Tensor images) {
    if (channels_last_) images = images.permute({0, 3, 1, 2});
    images = images.contiguous(layout_);
    if (!normalize_) return images.to(at::kFloat);
    if (!mean_.defined()) {
      mean_ = by_channel(normalize_->mean, images);
      deviation_ = by_channel(normalize_->deviation, images);
    }
    return images.to(at::kFloat, /*non_blocking=*/false, /*copy=*/true)
        .sub_(mean_)
        .div_(deviation_);
  }

  detail::Network network_;
  double label_smoothing_;
  bool channels_last_;
  at::MemoryFormat layout_;  // The one that the network computes in.
  std::optional<image::Normalize> normalize_;
  at::Tensor mean_;  // These two are made on the device, once that is known.
  at::Tensor deviation_;
  at::Tensor label_map_;
};

class Classifier final : public Task {
 public:
  explicit Classifier(ClassifierOptions options)
      : options_(std::move(options)),
        architecture_(options_.model_file.empty() ? detail::find_architecture(options_.model_name)
                                                  : detail::torchscript) {
    using detail::require;
    if (options_.model_file.empty() && architecture_.name == detail::torchscript.name) {
      throw ConfigError("a TorchScript model needs its --model_file.");
    }
    detail::require_positive("num_classes", static_cast<double>(options_.num_classes));
    detail::require_positive("channels", options_.channels);
    require("image_size", options_.image_size, options_.image_size >= architecture_.min_image_size,
            fmt::format("at least {} for {}", architecture_.min_image_size, architecture_.name));
    const double keep_prob = options_.dropout_keep_prob.value_or(1);
    require("dropout_keep_prob", keep_prob, keep_prob > 0 && keep_prob <= 1,
            "above 0 and at most 1");
    detail::require_fraction("label_smoothing", options_.label_smoothing);
  }

  std::unique_ptr<Model> make_model() const override {
    return std::make_unique<ClassifierModel>(architecture_, options_);
  }

  std::vector<std::string> metrics() const override { return {"accuracy", "recall_5"}; }

  std::string description() const override {
    return detail::classifier_json(options_, architecture_.name);
  }

 private:
  ClassifierOptions options_;
  detail::Architecture architecture_;
};

}  // namespace

std::vector<std::string> model_names() {
  return detail::names_in(detail::architectures);
}

const detail::Architecture& detail::find_architecture(std::string_view model_name) {
  if (model_name == torchscript.name) return torchscript;
  try {
    return find_in(architectures, "model", model_name);
  } catch (const ConfigError& unknown) {
    throw ConfigError(fmt::format("{} Any other can be given as TorchScript, with --model_file.",
                                  unknown.what()));
  }
}

std::map<std::string, Shape> detail::shapes_of(const Task& task) {
  std::map<std::string, Shape> shapes;
  for (const Variable& variable : task.make_model()->variables()) {
    shapes.emplace(variable.name, variable.value.sizes().vec());
  }
  return shapes;
}

std::unique_ptr<Task> make_classifier(ClassifierOptions options) {
  return std::make_unique<Classifier>(std::move(options));
}

}  // namespace stoker
