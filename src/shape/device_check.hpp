#pragma once

#include <cstdint>
#include <vector>

#include "memory/channel.hpp"
#include "shape/dependence.hpp"
#include "shape/shape_check.hpp"

namespace ferry::detail {

/// What to do with the device's elements, once their pointers have been found unchanged.
enum class on_copies : std::uint8_t {
  describe,    ///< A copy is known to tell all.
  experiment,  ///< That is not known yet: describe them so that it shows.
  nothing,     ///< A copy does not tell all.
};

struct device_changes {
  std::vector<block_id> blocks;  ///< Those in which a value differs between the sides.
  bool in_inputs = false;        ///< One of those values is in an element that is not pulled.

  /// The descriptions ran, and read nothing but the copies.
  bool conclusive = false;
};

/// Throws a `shape_changed` fault if the host no longer fits the plan, if a kernel has moved a pointer or changed a
/// key, or if `pull` would undo more than a change of numbers.
device_changes check_both_shapes(const plan& whole, root& roots, channel& link, team& workers, on_copies action);

}  // namespace ferry::detail
