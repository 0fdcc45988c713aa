#pragma once

#include "record/record.hpp"
#include "support/growing_array.hpp"

namespace ferry::detail {

/// One pass over a full block's edges, while they are still in cache. It sizes the sections, and sums up where the host
/// arrays lie: a fresh heap gives a few hulls of ascending arrays, an aged one a single hull that proves nothing. False
/// if two arrays are seen to overlap or touch.
bool finish_block(block& walked, growing_array<array_hull>& hulls);

}  // namespace ferry::detail
