#pragma once

// What `download` can find wrong with a structure.

#include <cstddef>

#include <ferry/detail/polymorphic.hpp>
#include <ferry/detail/visitor.hpp>

#include "describe/fault.hpp"
#include "support/address.hpp"

namespace ferry::detail::downloading {

/// `wanted` is not all in `allocation`, which is empty if not even its start is in one.
fault unreadable_array(const void* slot, location where, interval wanted, interval allocation);

fault endless_array(const void* slot, location where, address first);
fault depends_on_address();
fault member_of_parent(location where);
fault unreadable_pointer(address accessed);
fault stray_link(const void* slot, location where, address value);
fault foreign_vtable(const void* slot, location where, const hierarchy& candidates);

/// Throws `out_of_memory` if the host cannot hold this much, before the attempt gets the process killed.
void require_host_room(std::size_t bytes);

}  // namespace ferry::detail::downloading
