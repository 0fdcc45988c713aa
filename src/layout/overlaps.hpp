#pragma once

#include <vector>

#include "layout/layout.hpp"

namespace ferry::detail {

/// Where several descriptions cover the same host bytes, makes them all write the same device bytes: a pointer that one
/// follows and another leaves null or skips is followed. Throws a `bad_pointer` fault if only some see a pointer there.
void reconcile_overlaps(const record& walked, std::vector<interval> overlapping, team& workers, layout& output);

}  // namespace ferry::detail
