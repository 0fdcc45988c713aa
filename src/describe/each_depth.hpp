#pragma once

#include <cstddef>

#include <ferry/detail/visitor.hpp>

#include "describe/fault.hpp"

namespace ferry::detail {

/// An `each` runs on the stack of the description that gives it. Call this before running one, with the number that
/// are running already: it throws a fault at `element` rather than overflow.
void require_stack_for_each(std::size_t depth, address element, location where);

fault explain_endless_each(address element, location where);

}  // namespace ferry::detail
