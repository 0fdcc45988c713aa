#pragma once

// An empty array is null on the device, and so has no place for a link to lead to. Yet an empty queue's cursor points
// at it.

#include <span>

#include "record/record.hpp"

namespace ferry::detail {

/// Where an element has a link equal to its pointer to an empty array, treats the pointer as a link too. They then stay
/// equal, even if something else is copied at that address.
void tie_empty_arrays_to_links(const block& walked, std::span<edge> edges);

}  // namespace ferry::detail
