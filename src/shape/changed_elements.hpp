#pragma once

#include <vector>

#include "shape/whole_transfers.hpp"

namespace ferry::detail {

/// After a check has stopped at the first difference: a host address in every element that no longer fits the plan, on
/// the host and, for a pull, on the device.
std::vector<address> find_changed_elements(const transfer_job& job, flow direction);

}  // namespace ferry::detail
