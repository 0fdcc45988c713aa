#pragma once

// Words of standard types that mean nothing on the device, and that a snapshot must fill in again.

#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>

#include <ferry/detail/roles.hpp>
#include <ferry/detail/visitor.hpp>

namespace ferry::detail {

template <substitute InSnapshot>
void list_host_state(visitor& listener, const void* first, std::size_t bytes, std::ptrdiff_t extra = 0) {
  listener.list({&host_state_role<InSnapshot>, first, nullptr, bytes, location{}, extra});
}

template <class Self>
const Self* self_of(const std::enable_shared_from_this<Self>*);

template <class T>
concept knows_itself = std::is_convertible_v<const T*, decltype(detail::self_of(std::declval<const T*>()))>;

/// No description can list the private `weak_ptr` in a `std::enable_shared_from_this`.
template <class T>
[[gnu::always_inline]] inline void list_inherited_state([[maybe_unused]] visitor& listener,
                                                        [[maybe_unused]] const T& object) {
  if constexpr (knows_itself<T>) {
    using self_type = std::remove_cvref_t<decltype(*detail::self_of(std::declval<const T*>()))>;
    const self_type& self = object;
    const std::enable_shared_from_this<self_type>& base = object;
    const auto offset = reinterpret_cast<const std::byte*>(__builtin_addressof(self)) -
                        reinterpret_cast<const std::byte*>(__builtin_addressof(base));
    detail::list_host_state<substitute::weak_self>(listener, __builtin_addressof(base), sizeof(base), offset);
  }
}

}  // namespace ferry::detail
