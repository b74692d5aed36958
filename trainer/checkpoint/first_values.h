#pragma once

#include <vector>

#include "stoker/trainer/loop/clones.h"
#include "stoker/trainer/model.h"

namespace stoker::detail {

/// Gives a replica its values: those of `from` unless that is null, and else fresh ones, with the
/// warm start over them. All workers get the chief's. Throws ConfigError if they do not fit.
void set_first_values(Model& model, const ClonesOptions& options, const Checkpoint* from);

/// The model's variables, with those that `options` leaves untrained as `Role::state`.
std::vector<Variable> variables_to_train(Model& model, const ClonesOptions& options);

}  // namespace stoker::detail
