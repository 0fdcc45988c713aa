#pragma once

#include <cstddef>
#include <span>

#include <ferry/detail/root.hpp>

#include "layout/plan.hpp"
#include "support/team.hpp"

namespace ferry::detail {

/// The host may have changed members that no description lists, in elements that the old shape did not pull. This
/// fills the new plan's baseline so that those changes still show, and throws a `shape_changed` fault if the new shape
/// would undo one that is to more than a number. The host has the new shape, and `strips` are to be written over it.
void carry_unpulled_changes(const plan& before, const plan& after, std::span<std::byte* const> strips, root& roots,
                            team& workers);

}  // namespace ferry::detail
