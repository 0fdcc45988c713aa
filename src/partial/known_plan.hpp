#pragma once

// The plan of a call on some roots. They are walked anew and laid out where they are already, so that all the checks
// and transfers of a whole mirror serve them too.

#include <vector>

#include "partial/chosen_roots.hpp"
#include "partial/footprint.hpp"
#include "partial/partial_job.hpp"

namespace ferry::detail {

/// What an edge holds on the device, where its array does not tell.
struct edge_word {
  std::uint32_t edge_index;
  address word;
};

/// Finishes a plan whose record is made, with arrays where `placed` says and these words, by block.
void lay_out_in_place(const partial_job& job, const address_lookup& placed,
                      std::span<const std::vector<edge_word>> words, plan& output);

/// Makes the plan of roots that must have the shape that the inventory has. If they do not, it throws a `shape_changed`
/// fault, and adds to `changed` a host address in each element that differs.
void plan_as_known(const partial_job& job, chosen_roots& chosen, plan& output, std::vector<address>& changed);

/// What else must hold before those roots are pushed: kernels have moved none of their pointers, and all that they
/// seem to share is shared.
void check_before_push(const partial_job& job, footprint& reached, channel& bus, std::vector<address>& changed);

}  // namespace ferry::detail
