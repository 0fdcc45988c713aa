#pragma once

// What the descriptions of standard containers share. They also run on byte copies, whose pointers may lead to the
// device and may change as they are listed. So they read their words first, and never follow one.

#include <cstddef>

#include <ferry/detail/members_impl.hpp>
#include <ferry/detail/std/libstdcxx.hpp>

namespace ferry::detail {

/// The `builtin` of a standard type whose pointers only its own description can find.
struct sealed_type {
  static constexpr bool sealed = true;
  static constexpr bool pointer_free() { return false; }
  static part_list parts(const void* /*object*/) { return {}; }
};

struct owning_type : sealed_type {
  static constexpr bool owns_memory = true;
};

/// Lists `bytes` at `first` with a verb that needs no more than that: `skip` or `keep`.
template <role::verb Verb>
void list_bytes(members& m, const void* first, std::size_t bytes) {
  access::scope_of(m).listener().list({&bare_role<Verb>, first, nullptr, bytes, location{}});
}

template <class T>
concept pmr_container = instance_of<typename T::allocator_type, std::pmr::polymorphic_allocator>;

/// The words of a container. Its allocator or deleter means nothing on the device, and is skipped.
template <class T>
[[gnu::always_inline]] inline const auto& open_container([[maybe_unused]] members& m, const T& container) {
  using words = libstdcxx::layout<T>;
  if constexpr (words::state_bytes != 0) {
    constexpr substitute in_snapshot = pmr_container<T> ? substitute::memory_resource : substitute::zeros;
    detail::list_host_state<in_snapshot>(access::scope_of(m).listener(), __builtin_addressof(container),
                                         words::state_bytes);
  }
  return libstdcxx::verified_words(container);
}

/// Lists a pointer as one U, whatever its declared type.
template <class U, class P>
[[gnu::always_inline]] inline void list_one(members& m, P* const& pointer) {
  detail::list_object<U>(access::scope_of(m), static_cast<const void*>(&pointer), location{});
}

template <class P, class N>
[[gnu::always_inline]] inline void list_elements(members& m, const role& as, P* const& pointer, N count) {
  detail::list_pointer(access::scope_of(m), as, static_cast<const void*>(&pointer), count, location{});
}

/// As `m.member`, at no cost if there is nothing to list.
template <class T>
[[gnu::always_inline]] inline void list_inside([[maybe_unused]] members& m, [[maybe_unused]] const T& value) {
  if constexpr (!pointer_free<T>()) m.member(value, location{});
}

}  // namespace ferry::detail
