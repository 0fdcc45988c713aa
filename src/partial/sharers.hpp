#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "describe/fault.hpp"
#include "partial/footprint.hpp"
#include "partial/partial_job.hpp"

namespace ferry::detail {

/// An address that chosen roots have in common with others means sharing only if those others still have it. This reads
/// the roots that reached the `doubtful` arrays, and returns the arrays that all of them have let go of.
///
/// If only some have, or any has come to share it in a new way, it throws a `shape_changed` fault at the `element_with`
/// the array. `sent` are the host bytes that the chosen roots reach, in order: what those hold is about to be known
/// anew.
std::vector<entry_id> find_stale(const partial_job& job, const footprint& chosen, std::span<const entry_id> doubtful,
                                 const std::vector<interval>& sent,
                                 const std::function<address(entry_id)>& element_with);

/// For memory at `element` whose other owners have changed.
fault explain_changed_sharers(const inventory& known, const footprint& chosen, entry_id array, address element);

/// For an update that would move, free or reshape it.
fault explain_moving_shared(const inventory& known, const footprint& chosen, entry_id array, address element);

/// Such as "root 3" or "roots 3, 41, 70 to 79".
std::string name_roots(std::span<const interval> positions);

}  // namespace ferry::detail
