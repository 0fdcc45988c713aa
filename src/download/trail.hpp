#pragma once

#include "describe/origins.hpp"
#include "support/address.hpp"

namespace ferry::detail::downloading {

/// How each array was reached. A search keeps none; one that fails is run again, on one thread, with a trail.
struct trail {
  /// A link that is known to lead outside the snapshot, or 0.
  address stray_link = 0;

  origins arrays;

  /// The element under description, and so after a fault the one at fault.
  reached_element current;
};

}  // namespace ferry::detail::downloading
