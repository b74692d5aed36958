#include "stoker/trainer/optim/weights.h"

#include <algorithm>
#include <set>
#include <utility>

#include <ATen/ops/zeros.h>
#include <fmt/format.h>

#include "stoker/runtime/error.h"
#include "stoker/trainer/devices/tensor_view.h"

namespace stoker::detail {
namespace {

bool alike(const Variable& a, const Variable& b) {
  return a.name == b.name && a.role == b.role && a.value.sizes() == b.value.sizes();
}

void check(const std::vector<Weights::Replica>& replicas) {
  std::set<const void*> tensors;
  for (const Weights::Replica& replica : replicas) {
    std::set<std::string_view> names;
    for (const auto& [name, value, role, alias] : replica.variables) {
      if (!value.defined() || (role != Role::state && value.scalar_type() != at::kFloat)) {
        throw ConfigError(fmt::format("the variable '{}' must be a float32 tensor.", name));
      }
      if (!can_store(value)) {
        throw ConfigError(
            fmt::format("the variable '{}' is of the type {}, which checkpoints cannot hold.", name,
                        c10::toString(value.scalar_type())));
      }
      if (!names.insert(name).second || !tensors.insert(value.unsafeGetTensorImpl()).second) {
        throw ConfigError(
            fmt::format("the variable '{}' is listed twice, or by two replicas.", name));
      }
    }
    if (!std::ranges::equal(replica.variables, replicas.front().variables, alike)) {
      throw ConfigError("a task's replicas must all list the same variables.");
    }
  }
}

}  // namespace

Weights::Weights(std::vector<Replica> replicas) : replicas_(std::move(replicas)) {
  check(replicas_);
  lay_out(Role::decayed);
  decayed_ = size_;
  lay_out(Role::trained);
  for (std::size_t clone = 0; clone < clones(); ++clone) move_to_device(clone);
}

void Weights::lay_out(Role role) {
  const std::vector<Variable>& variables = replicas_.front().variables;
  for (std::size_t i = 0; i < variables.size(); ++i) {
    if (variables[i].role != role) continue;
    const at::Tensor& value = variables[i].value;
    const at::Tensor dense = value.is_non_overlapping_and_dense() ? value : value.contiguous();
    extents_.push_back({i, dense.sizes().vec(), dense.strides().vec(), size_});
    size_ += (dense.numel() + alignment - 1) / alignment * alignment;
  }
}

void Weights::move_to_device(std::size_t clone) {
  const auto& [device, variables] = replicas_[clone];
  const std::vector<Variable>& originals = replicas_.front().variables;

  const auto first_here = static_cast<std::size_t>(
      std::ranges::find(replicas_, device, &Replica::device) - replicas_.begin());
  const bool fresh = first_here == clone;
  copy_of_.push_back(fresh ? copies_.size() : copy_of_[first_here]);
  if (fresh) {
    copies_.push_back(at::zeros({size_}, at::TensorOptions(at::kFloat).device(device->place())));
    clones_by_device_.emplace_back();
  }
  clones_by_device_[copy_of_.back()].push_back(clone);

  const std::vector<at::Tensor> homes = views(flat(clone));
  for (std::size_t i = 0; i < extents_.size(); ++i) {
    const std::size_t index = extents_[i].variable;
    if (fresh) homes[i].copy_(originals[index].value.detach());
    variables[index].value.set_data(homes[i]);
    variables[index].value.set_requires_grad(true);
  }
  for (std::size_t i = 0; i < variables.size(); ++i) {
    if (variables[i].role != Role::state) continue;
    const at::Tensor original = originals[i].value.detach();
    variables[i].value.set_requires_grad(false);
    variables[i].value.set_data(original.to(device->place(), original.scalar_type(),
                                            /*non_blocking=*/false, /*copy=*/true));
  }
}

Weights::Shard Weights::shard(std::size_t clone) const {
  const std::vector<std::size_t>& peers = clones_beside(clone);
  const auto edge = [&](std::int64_t number) {
    return size_ / alignment * number / std::ssize(peers) * alignment;
  };
  const std::int64_t number = std::ranges::find(peers, clone) - peers.begin();
  return {edge(number), edge(number + 1)};
}

std::vector<Variable> Weights::trained(std::size_t clone) const {
  std::vector<Variable> variables;
  variables.reserve(extents_.size());
  for (const Extent& extent : extents_) {
    variables.push_back(replicas_[clone].variables[extent.variable]);
  }
  return variables;
}

std::vector<at::Tensor> Weights::views(const at::Tensor& flat) const {
  std::vector<at::Tensor> parts;
  parts.reserve(extents_.size());
  for (const Extent& extent : extents_) {
    parts.push_back(flat.as_strided(extent.shape, extent.strides, extent.offset));
  }
  return parts;
}

Arrays Weights::parts(const Array& flat) const {
  Arrays parts;
  for (const Extent& extent : extents_) {
    const auto begin = static_cast<std::size_t>(extent.offset);
    parts[variables()[extent.variable].name] =
        flat.slice(begin, begin + element_count(extent.shape));
  }
  return parts;
}

at::Tensor Weights::joined(const std::vector<at::Tensor>& shards) const {
  const at::Tensor whole = at::zeros({size_}, at::kFloat);
  for (const std::size_t clone : clones_beside(0)) {
    whole.slice(0, shard(clone).begin, shard(clone).end).copy_(shards[clone]);
  }
  return whole;
}

void Weights::save_shards(const std::vector<at::Tensor>& shards, const std::string& prefix,
                          Arrays& arrays) const {
  const std::vector<at::Tensor> parts = views(joined(shards));
  for (std::size_t i = 0; i < parts.size(); ++i) {
    arrays[prefix + variables()[extents_[i].variable].name] = to_array(parts[i]);
  }
}

void Weights::restore_shards(const std::vector<at::Tensor>& shards, const std::string& prefix,
                             const Arrays& arrays) const {
  const at::Tensor whole = joined(shards);
  const std::vector<at::Tensor> parts = views(whole);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const std::string name = prefix + variables()[extents_[i].variable].name;
    if (arrays.contains(name)) load_into(parts[i], arrays, name);
  }
  for (std::size_t clone = 0; clone < clones(); ++clone) {
    if (!shards[clone].defined()) continue;
    shards[clone].copy_(whole.slice(0, shard(clone).begin, shard(clone).end));
  }
}

Arrays to_arrays(const std::vector<Variable>& variables) {
  Arrays arrays;
  for (const Variable& variable : variables)
    arrays.emplace(variable.name, to_array(variable.value));
  return arrays;
}

void load_into(const at::Tensor& tensor, const Arrays& arrays, std::string_view name) {
  const auto found = arrays.find(name);
  if (found == arrays.end()) {
    throw ConfigError(fmt::format("the checkpoint has no '{}'. Is it of another model?", name));
  }
  const Shape& stored = found->second.shape();
  if (stored != tensor.sizes()) {
    throw ConfigError(fmt::format("'{}' has the shape {} in the checkpoint, but {} in the model.",
                                  name, to_string(stored), to_string(tensor.sizes().vec())));
  }
  tensor.detach().copy_(as_tensor(found->second));
}

}  // namespace stoker::detail
