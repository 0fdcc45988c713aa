#pragma once

#include "record/record.hpp"
#include "walk/claims.hpp"

namespace ferry::detail {

/// Proves that no two arrays overlap or touch, if nearly all are lone nodes of one kind, as in a list or a tree. Their
/// claims show that for 64 of them at a time, without a look at their edges. False if it cannot tell.
bool nodes_are_apart(const record& walked, const claims& claimed);

}  // namespace ferry::detail
