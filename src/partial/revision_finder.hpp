#pragma once

#include "partial/anchors.hpp"

namespace ferry::detail {

/// What an update changes in the inventory, once its plan is made. It adds to `old` all that is written. Throws a fault
/// if that would take anything from under another root.
revision find_revision(const inventory& known, footprint& old, new_shape& shape, const anchors& fixed,
                       const plan& placed);

}  // namespace ferry::detail
