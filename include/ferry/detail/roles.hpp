#pragma once

#include <type_traits>

#include <ferry/detail/classify.hpp>
#include <ferry/detail/visitor.hpp>

namespace ferry::detail {

/// Const elements are never pulled.
template <class U>
inline constexpr flow flow_of = std::is_const_v<std::remove_all_extents_t<U>> ? flow::up : flow::both;

/// The role of a call whose elements go by their own description.
template <class U, role::verb Verb = role::verb::array, flow Moves = flow_of<U>>
inline constexpr role role_of = {.does = Verb, .moves = Moves, .type = &type_of<std::remove_cv_t<U>>};

/// The role of a call that brings an `each`.
template <class U, role::verb Verb = role::verb::array>
inline constexpr role role_with_each = {.does = Verb, .moves = flow_of<U>, .type = &outline_of<std::remove_cv_t<U>>};

template <class U>
inline constexpr role hidden_role = {.moves = flow::both, .type = &type_of<U>, .may_be_inline = true};

/// The role of a call that has no elements.
template <role::verb Verb>
inline constexpr role bare_role = {.does = Verb};

/// The role of a standard type's host-only state.
template <substitute InSnapshot>
inline constexpr role host_state_role = {
    .does = role::verb::skip, .stays_put = InSnapshot == substitute::weak_self, .in_snapshot = InSnapshot};

inline constexpr role lock_role = {.does = role::verb::skip, .stays_put = true};

}  // namespace ferry::detail
