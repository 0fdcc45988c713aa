#pragma once

// `members::growable`. Included by <ferry/members.hpp>, after the class.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include <ferry/detail/members_impl.hpp>
#include <ferry/detail/std/sequences.hpp>

namespace ferry {
namespace detail {

template <class U>
constexpr void require_growable_elements() {
  static_assert(pointer_free<std::remove_cv_t<U>>() && std::is_trivially_copyable_v<U> && !std::is_const_v<U>,
                "ferry: a growable takes pointer-free, trivially copyable elements that are not const. Refer to other "
                "data by index");
}

template <class Vector>
inline constexpr growth vector_growth = {
    .live = &vector_role<typename Vector::value_type>,
    .reserve =
        [](void* slot, std::size_t count) {
          reinterpret_cast<Vector*>(static_cast<std::byte*>(slot) - libstdcxx::layout<Vector>::state_bytes)
              ->reserve(count);
        },
    .reserves_in_parallel =
        std::is_same_v<typename Vector::allocator_type, std::allocator<typename Vector::value_type>>};

template <class U, std::size_t SizeBytes>
inline constexpr growth block_growth = {.live = &role_of<U>, .size_bytes = SizeBytes};

template <const growth& Grows>
inline constexpr role growable_role = {.does = role::verb::growable,
                                       .moves = flow::both,
                                       .type = Grows.live->type,
                                       .first_companion = Grows.live->first_companion,
                                       .second_companion = Grows.live->second_companion,
                                       .grows = &Grows};

}  // namespace detail

template <class Vector, class N>
void members::growable(Vector&& vector, const N& capacity, location where) {
  detail::require_member<Vector>();
  using V = std::remove_cvref_t<Vector>;
  static_assert(detail::instance_of<V, std::vector>,
                "ferry: m.growable(v, capacity) takes a std::vector. For a raw pointer, use "
                "m.growable(p, size, capacity)");
  if constexpr (detail::instance_of<V, std::vector>) {
    using U = typename V::value_type;
    detail::require_growable_elements<U>();
    static_assert(detail::libstdcxx::addressable<U>);
    std::size_t room = 0;
    if (!scope_.admit(__builtin_addressof(vector), sizeof(V), where) ||
        !detail::to_count(scope_, capacity, where, room))
      return;
    const auto& words = detail::open_container(*this, std::as_const(vector));
    const std::size_t size =
        (reinterpret_cast<std::uintptr_t>(words.end) - reinterpret_cast<std::uintptr_t>(words.begin)) / sizeof(U);
    scope_.listener().list_growable({.as = &detail::growable_role<detail::vector_growth<V>>,
                                     .slot = static_cast<const void*>(&words.begin),
                                     .target = words.begin,
                                     .count = size > room ? size : room,
                                     .where = where,
                                     .extra = offsetof(detail::libstdcxx::vector_words<void>, end),
                                     .owned = true},
                                    size);
  }
}

template <class P, class Size, class N>
  requires(!std::is_same_v<N, detail::location>)
void members::growable(P&& pointer, Size&& size, const N& capacity, location where) {
  using U = detail::element_t<P>;
  using S = std::remove_cvref_t<Size>;
  detail::require_growable_elements<U>();
  detail::require_member<Size>();
  static_assert(std::is_integral_v<S> && (sizeof(S) == sizeof(std::uint32_t) || sizeof(S) == sizeof(std::uint64_t)),
                "ferry: the size of a growable must be a 32- or 64-bit integer, which kernels can change atomically");
  const void* const slot = detail::slot_of(std::forward<P>(pointer));
  const auto* const size_word = static_cast<const std::byte*>(static_cast<const void*>(__builtin_addressof(size)));
  if (!scope_.admit(size_word, sizeof(S), where) || !scope_.admit_pointer(slot, where)) return;
  detail::listing room{.as = &detail::growable_role<detail::block_growth<U, sizeof(S)>>,
                       .slot = slot,
                       .target = detail::read_pointer(slot),
                       .count = 0,
                       .where = where,
                       .extra = size_word - static_cast<const std::byte*>(slot)};
  detail::watch_count(scope_, capacity);
  if (room.target != nullptr && !detail::to_count(scope_, capacity, where, room.count)) return;
  scope_.listener().list_growable(room, static_cast<std::make_unsigned_t<S>>(size));
}

}  // namespace ferry
