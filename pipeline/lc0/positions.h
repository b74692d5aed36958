#pragma once

#include <memory>

#include "stoker/pipeline/transform.h"

namespace stoker::lc0 {

/// Turns the records of Leela Chess Zero's chunks into the official trainer's tensors, bit for bit.
/// All are float32, and seen from the side to move:
///
///     planes      [112, 8, 8]  the network's input
///     policy      [1858]       shares of the visits; -1 for an illegal move, but 0 in version 3
///     winner      [3]          the game's win, draw and loss
///     q           [3]          the same, as the search saw it
///     plies_left  a scalar
///
/// If no filter comes before it, the records wait in the shuffle window in a compact form.
std::shared_ptr<const Transform> positions();

}  // namespace stoker::lc0
