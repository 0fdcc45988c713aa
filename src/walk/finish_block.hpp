#pragma once

#include "record/record.hpp"
#include "support/growing_array.hpp"
#include "walk/residence_cache.hpp"

namespace ferry::detail {

/// One pass over a full block's `edges`, while they are still in cache. It leaves device memory where it is, sizes the
/// sections and, if the arrays `may_be_apart`, sums up where they lie on the host: a fresh heap gives a few hulls of
/// ascending arrays, an aged one a single hull that proves nothing. False if two arrays are seen to overlap or touch.
bool finish_block(block& walked, std::span<edge> edges, residence_cache& residences, bool may_be_apart,
                  growing_array<array_hull>& hulls);

}  // namespace ferry::detail
