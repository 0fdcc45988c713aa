#pragma once

#include <vector>

#include <ferry/stats.hpp>

#include "layout/plan.hpp"
#include "partial/inventory.hpp"

namespace ferry::detail {

/// All but `device_bytes`. A shared byte counts for the array that starts first.
stats summarise(const plan& whole, team& workers);
stats summarise(const inventory& known);

}  // namespace ferry::detail
