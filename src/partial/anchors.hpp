#pragma once

// What an update of some roots has in common with the others, and so cannot move.

#include <vector>

#include "partial/footprint.hpp"
#include "partial/new_shape.hpp"
#include "partial/partial_job.hpp"

namespace ferry::detail {

struct anchors {
  /// Arrays of other roots whose host memory the chosen ones now have for something else, in order.
  std::vector<entry_id> stale;

  /// The bytes of the device that other roots share, and which the update writes.
  std::vector<interval> shared;

  /// Of those, the roots, and the holders that only other roots reached before.
  std::vector<interval> foreign_holders;

  /// The arrays of other roots that links lead into.
  struct link {
    const new_shape::pointer* by;
    entry_id array;
  };
  std::vector<link> links;

  /// Whether an old array has bytes of the device in common with one that is stale, and so may not be written.
  [[nodiscard]] bool overlaps_stale(const inventory& known, const known_array& array) const;
};

/// Gives the groups that lie in the roots, or in what other roots still share, their shifts; and the links into other
/// roots' memory their places. Throws a fault if such memory would have to move, or is a growable's.
anchors find_anchors(const partial_job& job, const footprint& old, new_shape& shape);

}  // namespace ferry::detail
