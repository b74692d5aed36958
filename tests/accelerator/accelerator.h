#pragma once

#include <cmath>
#include <string>
#include <vector>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/empty.h>
#include <gtest/gtest.h>
#include <torch/ordered_dict.h>

#include "stoker/trainer/classifier.h"
#include "stoker/trainer/devices/gpu_streams.h"
#include "stoker/trainer/devices/gpu_survey.h"
#include "stoker/trainer/devices/tensor_view.h"
#include "stoker/trainer/lc0/task.h"
#include "stoker/trainer/module_task.h"
#include "tests/trainer/arrays.h"
#include "tests/trainer/flows.h"

namespace stoker::testing {

inline bool is_simulated() {
  return detail::gpu_type() != at::kCUDA;
}

/// Runs on a GPU where there is one, and else on the simulator.
class OnAccelerator : public ::testing::Test {
 protected:
  void SetUp() override {
    if (detail::survey_gpus().count == 0) GTEST_SKIP() << "there is no GPU and no simulator";
    // TF32 keeps three digits, which would hide a real difference from the CPU.
    at::globalContext().setAllowTF32CuDNN(false);
  }
};

/// A clone on each of these GPUs. A machine that has fewer uses its own in turn.
inline Placement on_gpus(std::vector<int> gpus) {
  for (int& gpu : gpus) gpu %= detail::survey_gpus().count;
  return place_clones({.devices = gpus});
}

inline Placement on_cpu(std::size_t clones) {
  return {.num_clones = clones, .threads_per_clone = is_simulated() ? 1U : 0U};
}

inline at::Tensor uniform_noise(at::IntArrayRef shape, std::uint64_t seed) {
  return at::empty(shape, at::kFloat)
      .uniform_(0, 1, at::make_generator<at::CPUGeneratorImpl>(seed));
}

/// Images of noise in 5 classes. `nudge` scales them by 1 plus that.
inline Batch noisy_images(std::int64_t rows, std::int64_t side, std::uint64_t seed,
                          double nudge = 0) {
  return Batch({{"image", detail::to_array(
                              uniform_noise({rows, 3, side, side}, seed).sub(0.5).mul(1 + nudge))},
                {"label", detail::to_array(uniform_noise({rows}, seed + 1).mul(5).to(at::kLong))}});
}

inline std::vector<Batch> noisy_batches(std::uint64_t count, std::int64_t rows = 6) {
  std::vector<Batch> batches(count);
  for (std::uint64_t i = 0; i < count; ++i) batches[i] = noisy_images(rows, 8, 2 * i);
  return batches;
}

/// Without dropout, whose numbers are each kind of device's own.
inline std::unique_ptr<Task> classifier(const std::string& model = "cifarnet", int side = 8) {
  return make_classifier(
      {.model_name = model, .num_classes = 5, .image_size = side, .dropout_keep_prob = 1});
}

inline Batch noisy_positions(std::int64_t rows, std::uint64_t seed) {
  const auto shares = [&](std::int64_t count) {
    return uniform_noise({rows, count}, ++seed).softmax(1);
  };
  const at::Tensor illegal = uniform_noise({rows, 1858}, ++seed).gt(0.1);
  return Batch({{"planes", detail::to_array(uniform_noise({rows, 112, 8, 8}, ++seed).round())},
                {"policy", detail::to_array(shares(1858).mul(10).masked_fill(illegal, -1))},
                {"winner", detail::to_array(shares(3))},
                {"q", detail::to_array(shares(3))},
                {"plies_left", detail::to_array(uniform_noise({rows}, ++seed).mul(100))}});
}

inline lc0::TaskOptions small_chess(const std::string& policy = "convolution") {
  return {.network = {.filters = 8, .residual_blocks = 1, .policy = policy, .policy_channels = 2},
          .mask_legal_moves = true};
}

/// As much of a torch::nn::Module as a task uses.
struct Picture {
  using Named = torch::OrderedDict<std::string, at::Tensor>;

  Named named_parameters() const { return {{"pixels", pixels}}; }
  static Named named_buffers() { return Named(); }
  static void train(bool /*on*/) {}

  at::Tensor pixels = uniform_noise({6, 3, 8, 8}, 7)
                          .contiguous(at::MemoryFormat::ChannelsLast)
                          .set_requires_grad(true);
};

inline std::shared_ptr<Picture> make_picture() {
  return std::make_shared<Picture>();
}

/// What some steps of training did.
struct Course {
  std::vector<double> losses;
  Arrays before;
  Arrays after;
};

inline Course train(const Task& task, std::vector<Batch> batches, const TrainerOptions& options) {
  Trainer trainer(task, flow_of(std::move(batches)), {}, options);
  Course course{.before = trainer.snapshot().weights};
  while (const auto step = trainer.step()) course.losses.push_back(step->loss);
  course.after = trainer.snapshot().weights;
  return course;
}

/// How far the weights have ended from `wanted`'s, as a share of the way that those have come.
inline double straying(const Course& found, const Course& wanted) {
  double error = 0;
  double way = 0;
  for (const auto& [name, array] : wanted.after) {
    if (array.dtype() != DType::float32 || name.find("running_") != std::string::npos) continue;
    const at::Tensor end = detail::as_tensor(array);
    error += end.sub(detail::as_tensor(found.after.at(name))).square_().sum().item<double>();
    way += end.sub(detail::as_tensor(wanted.before.at(name))).square_().sum().item<double>();
  }
  return std::sqrt(error / way);
}

inline TrainerOptions descent_on(Placement placement, double rate = 0.05) {
  return {.placement = std::move(placement),
          .optimizer = {.name = "sgd", .weight_decay = 0},
          .schedule = [rate](std::uint64_t) { return rate; }};
}

}  // namespace stoker::testing
