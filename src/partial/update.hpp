#pragma once

#include <vector>

#include "partial/chosen_roots.hpp"
#include "partial/partial_job.hpp"

namespace ferry::detail {

/// Gives the chosen roots their new shape and the host's values, and revises the inventory. After any failure but
/// CUDA's, all is as it was.
///
/// `output` becomes their plan, by which a fault finds its path. `changed` gets the pointers that kernels have moved.
/// Once the device is being written, `is_torn` is set until all is done; while it is, the device's pointers prove
/// nothing.
void update_chosen(const partial_job& job, chosen_roots& chosen, room_pool& room, plan& output,
                   std::vector<address>& changed, bool& is_torn);

}  // namespace ferry::detail
