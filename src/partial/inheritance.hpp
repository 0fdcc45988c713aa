#pragma once

#include "partial/footprint.hpp"
#include "partial/new_shape.hpp"

namespace ferry::detail {

/// Outputs and scratch arrays of unchanged length keep their values, and growables their room. This sets what each
/// `inherits`: the array of the same pointer on the host, or else of the one that the same way from a root led to.
void find_inheritances(const inventory& known, const footprint& old, new_shape& shape);

}  // namespace ferry::detail
