#pragma once

#include <atomic>
#include <cstddef>
#include <string>
#include <typeinfo>
#include <vector>

#include <ferry/detail/polymorphic.hpp>

#include "describe/fault.hpp"
#include "describe/host_vtable.hpp"
#include "support/address.hpp"

namespace ferry::detail {

/// Where the objects of one class keep vtable pointers, and what those hold on the host.
struct vtable_layout {
  struct pointer {
    std::size_t offset;
    address host;
  };

  /// The first is at offset 0.
  std::vector<pointer> pointers;

  /// Each shared library may have vtables of its own for the class.
  std::atomic<const vtable_layout*> next_copy = nullptr;
};

/// Null until a host object of the type has been described, or given to `learn_layout`, and after its library has gone.
const vtable_layout* known_layout(const std::type_info& type);

/// Throws a fault unless `object` is a live, complete host object of `type` with no virtual base.
const vtable_layout& learn_layout(const element_type& type, const void* object);

/// The fault for a pointer, at `slot`, to an object of a type that is not among the candidates.
fault unlisted_type(const std::string& name, const hierarchy& candidates, address slot, location where);

}  // namespace ferry::detail
