#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/trainer/checkpoint.h"
#include "stoker/trainer/devices/device.h"
#include "stoker/trainer/model.h"

namespace stoker::detail {

/// The variables of all the clones.
///
/// The trained ones lie end to end in one flat tensor, the decayed ones first, so that an update
/// takes a few kernels however many layers there are. Each device has one such tensor, which its
/// clones share. Every clone has state variables of its own. For the update each device's tensor is
/// cut into one shard for each of its clones.
class Weights {
 public:
  /// Variables start at a multiple of this many floats, as vector code and cuDNN prefer. The gaps
  /// between them hold zeros.
  static constexpr std::int64_t alignment = 64;

  struct Replica {
    Device* device = nullptr;
    std::vector<Variable> variables;
  };

  struct Shard {
    std::int64_t begin = 0;
    std::int64_t end = 0;
  };

  /// Moves each replica's variables to its device, and gives all the values of the first. Throws
  /// ConfigError if they break the rules in model.h.
  explicit Weights(std::vector<Replica> replicas);

  std::size_t clones() const { return replicas_.size(); }
  std::int64_t size() const { return size_; }
  /// The decayed variables take up [0, decayed).
  std::int64_t decayed() const { return decayed_; }

  /// Returns where one of the `trained` variables starts. One past the last gives `size`.
  std::int64_t offset(std::size_t index) const {
    return index < extents_.size() ? extents_[index].offset : size_;
  }
  Shard shard(std::size_t clone) const;

  Device& device(std::size_t clone) const { return *replicas_[clone].device; }
  /// Each device's clones, in order. The first device is clone 0's.
  const std::vector<std::vector<std::size_t>>& clones_by_device() const {
    return clones_by_device_;
  }
  /// The clones on this one's device, itself included.
  const std::vector<std::size_t>& clones_beside(std::size_t clone) const {
    return clones_by_device_[copy_of_[clone]];
  }
  bool is_on_first_device(std::size_t clone) const { return copy_of_[clone] == 0; }

  /// The flat tensor that a clone computes with.
  const at::Tensor& flat(std::size_t clone) const { return copies_[copy_of_[clone]]; }
  /// A clone's trained variables, in the order in which they lie.
  std::vector<Variable> trained(std::size_t clone) const;
  /// Cuts any flat tensor into views like those variables.
  std::vector<at::Tensor> views(const at::Tensor& flat) const;

  /// Splits an array likewise, by name. Each part is flat, in the order of its variable's memory.
  Arrays parts(const Array& flat) const;

  /// Clone 0's.
  const std::vector<Variable>& variables() const { return replicas_.front().variables; }

  /// Joins the shards of the first device's clones into arrays, under `prefix` and the trained
  /// variables' names. `shards` is by clone, and those of other devices may be undefined.
  void save_shards(const std::vector<at::Tensor>& shards, const std::string& prefix,
                   Arrays& arrays) const;
  /// The reverse. Where `arrays` has nothing for a variable, the shards stay as they are.
  void restore_shards(const std::vector<at::Tensor>& shards, const std::string& prefix,
                      const Arrays& arrays) const;

 private:
  struct Extent {
    std::size_t variable = 0;
    Shape shape;
    Shape strides;
    std::int64_t offset = 0;
  };

  at::Tensor joined(const std::vector<at::Tensor>& shards) const;
  void lay_out(Role role);
  void move_to_device(std::size_t clone);

  std::vector<Replica> replicas_;
  std::vector<Extent> extents_;
  std::int64_t size_ = 0;
  std::int64_t decayed_ = 0;
  std::vector<at::Tensor> copies_;
  std::vector<std::size_t> copy_of_;
  std::vector<std::vector<std::size_t>> clones_by_device_;
};

Arrays to_arrays(const std::vector<Variable>& variables);

/// Copies the array called `name` into `tensor`. Throws ConfigError if there is none of its shape.
void load_into(const at::Tensor& tensor, const Arrays& arrays, std::string_view name);

}  // namespace stoker::detail
