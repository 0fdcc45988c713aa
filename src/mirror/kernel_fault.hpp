#pragma once

#include <ferry/detail/root.hpp>
#include <ferry/error.hpp>

#include "layout/plan.hpp"

namespace ferry::detail {

/// A kernel that faults on an address may have followed a host pointer that no description lists. If `failure` is such
/// a fault, and the host still has the structure, this adds the pointers that `audit` finds there.
error with_forgotten_pointers(const error& failure, const plan* whole, root& roots, int threads);

}  // namespace ferry::detail
