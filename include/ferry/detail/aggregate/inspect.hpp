#pragma once

// What can be said of an aggregate class at compile time.

#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

#include <ferry/detail/aggregate/bind.hpp>
#include <ferry/detail/aggregate/probe.hpp>
#include <ferry/detail/classify.hpp>

namespace ferry::detail::aggregate {

template <class T>
concept inspectable = std::is_class_v<T> && std::is_aggregate_v<T>;

/// The type of an anonymous union or struct has no name, and only its spelling shows that.
template <class U>
constexpr bool unnamed() {
  if constexpr (std::is_class_v<U> || std::is_union_v<U>) {
    const std::string_view spelling = __PRETTY_FUNCTION__;
    return spelling.ends_with(")]") || spelling.ends_with("<unnamed>]") || spelling.ends_with("<unnamed struct>]") ||
           spelling.ends_with("<unnamed union>]") || spelling.ends_with("<unnamed class>]");
  } else {
    return false;
  }
}

template <class Found>
inline constexpr bool is_base = false;
template <class Base>
inline constexpr bool is_base<inherited<Base>> = true;

template <class Found>
inline constexpr bool brings_members = false;
template <class Base>
inline constexpr bool brings_members<inherited<Base>> = !std::is_empty_v<Base>;

template <class T, class Found = typename probe<T>::found>
struct inspection;

template <class T, class... Found>
struct inspection<T, types<Found...>> {
  static constexpr ending end = probe<T>::end;
  static constexpr std::size_t own_members = (std::size_t{!is_base<Found>} + ... + 0);
  static constexpr bool inherits = (brings_members<Found> || ...);
  static constexpr bool has_union = ((std::is_union_v<Found> && !plain<Found> && !user_described<Found>) || ...);

  /// Bindings would go through `get`, not to the members.
  static constexpr bool tuple_like = requires { sizeof(std::tuple_size<T>); };

  /// Bindings work, unless something of unnamed type turns out to be an anonymous member.
  static constexpr bool likely_binds =
      end == ending::closed && !inherits && !tuple_like && own_members != 0 && own_members <= most_members;

  static constexpr bool binds = likely_binds && !aggregate::unnamed<T>() && !(aggregate::unnamed<Found>() || ...);

  /// Each member of class type is among the parts, if not always with its place.
  static constexpr bool shows_classes =
      binds || (end != ending::stuck && !(aggregate::unnamed<std::remove_all_extents_t<Found>>() || ...));
};

/// Calls `visit(&member)` for each member whose type `Visit::wants`. Returns the members' declared types.
template <class T, class Visit>
[[gnu::always_inline]] inline auto visit_members(const T& object, Visit& visit) {
  return aggregate::bind(object, visit, member_count<inspection<T>::own_members>{});
}

struct ignore_members {
  template <class>
  static constexpr bool wants = false;
};

template <class T>
using member_types = decltype(aggregate::visit_members(std::declval<const T&>(), std::declval<ignore_members&>()));

template <class M>
constexpr bool member_is_pointer_free(std::type_identity<M> /*member*/) {
  if constexpr (std::is_reference_v<M>) {
    return false;
  } else {
    return pointer_free<M>();
  }
}
template <class Element>
constexpr bool member_is_pointer_free(std::type_identity<several<Element>> /*member*/) {
  return pointer_free<Element>();
}
template <class Base>
constexpr bool member_is_pointer_free(std::type_identity<inherited<Base>> /*member*/) {
  return std::is_empty_v<Base>;
}

template <class... Members>
constexpr bool all_pointer_free(types<Members...> /*members*/) {
  return (aggregate::member_is_pointer_free(std::type_identity<Members>{}) && ...);
}

template <class T>
constexpr bool is_pointer_free() {
  if constexpr (inspection<T>::binds) {
    return aggregate::all_pointer_free(member_types<T>{});
  } else {
    // Probing takes a `const U&` for a U, but a class with a reference has neither of these properties.
    constexpr bool no_references = std::is_standard_layout_v<T> || std::is_trivially_copy_assignable_v<T>;
    return inspection<T>::end == ending::closed && no_references &&
           aggregate::all_pointer_free(typename probe<T>::found{});
  }
}

}  // namespace ferry::detail::aggregate
