#pragma once

// The vtables of a GPU. Each call takes a lock, so ask once for a class, not once for an object.
// The target's context must be current. The first call for a class launches a kernel, on a stream of its own.

#include <cstddef>
#include <optional>

#include <ferry/detail/element_type.hpp>

#include "describe/polymorphic.hpp"
#include "memory/target.hpp"
#include "support/address.hpp"

namespace ferry::detail {

/// What the vtable pointer `offset` bytes into an object of `type` holds on the device, for the kernels of `unit`.
/// Throws `ferry::error`.
address device_vtable(const element_type& type, std::size_t offset, const void* unit, const target& where);

/// How far into an object of `type` the device keeps the vtable pointer `word`, whichever unit built the object.
std::optional<std::size_t> find_device_vtable(const element_type& type, address word, const target& where);

/// The host's vtable pointers for `type`. If no host object was ever described, they come from a prototype.
const vtable_layout& host_vtables(const element_type& type);

}  // namespace ferry::detail
