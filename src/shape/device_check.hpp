#pragma once

#include <vector>

#include "memory/channel.hpp"
#include "shape/dependence.hpp"
#include "shape/growable_transfers.hpp"
#include "shape/shape_check.hpp"

namespace ferry::detail {

struct device_changes {
  std::vector<block_id> blocks;  ///< Those in which a value differs between the sides.
  bool in_inputs = false;        ///< One of those values is in an element that is not pulled.
};

/// Throws a `shape_changed` fault if the host no longer fits the plan, if a kernel has moved a pointer or changed a
/// key, or if `pull` would undo more than a change of numbers. If what is `known` is local, so does a kernel's change
/// to what a description says. With `tags`, throws `unforeseen` unless `known` has all that the described copies read.
/// It also reads the `sizes` of growables, which do not count as changes.
device_changes check_both_shapes(const plan& whole, root& roots, channel& bus, team& workers, dependence& known,
                                 bool tags, const device_sizes& sizes);

}  // namespace ferry::detail
