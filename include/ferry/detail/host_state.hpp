#pragma once

// Words of standard types that mean nothing on the device, and that a snapshot must fill in again.

#include <cstddef>
#include <memory>

#include <ferry/detail/roles.hpp>
#include <ferry/detail/visitor.hpp>

namespace ferry::detail {

template <substitute InSnapshot>
void list_host_state(visitor& listener, const void* first, std::size_t bytes, std::ptrdiff_t extra = 0) {
  listener.list({&host_state_role<InSnapshot>, first, nullptr, bytes, location{}, extra});
}

template <class Self>
void list_weak_self(visitor& listener, const std::enable_shared_from_this<Self>* base) {
  if constexpr (requires { static_cast<const Self*>(base); }) {
    const auto* const self = reinterpret_cast<const std::byte*>(static_cast<const Self*>(base));
    detail::list_host_state<substitute::weak_self>(listener, base, sizeof(*base),
                                                   self - reinterpret_cast<const std::byte*>(base));
  }
}

/// No description can list the private `weak_ptr` in a `std::enable_shared_from_this`.
template <class T>
[[gnu::always_inline]] inline void list_inherited_state([[maybe_unused]] visitor& listener,
                                                        [[maybe_unused]] const T& object) {
  if constexpr (requires { detail::list_weak_self(listener, __builtin_addressof(object)); })
    detail::list_weak_self(listener, __builtin_addressof(object));
}

}  // namespace ferry::detail
