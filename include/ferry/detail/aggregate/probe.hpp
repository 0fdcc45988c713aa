#pragma once

// Finds an aggregate's bases and members, one at a time, by trial initialisation.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <ferry/detail/aggregate/trial.hpp>
#include <ferry/traits.hpp>

namespace ferry::detail::aggregate {

template <class Base>
struct inherited {};

/// An array whose length the compiler keeps to itself.
template <class Element>
struct several {};

enum class ending : std::uint8_t {
  not_yet,
  closed,  ///< Every base and member was found.
  open,    ///< A flexible or zero-length array comes next.
  stuck,   ///< An array of elements that have no default constructor is in the way, or something as odd.
};

/// The bases and then the members.
template <ending End, class Trial, class... Found>
struct findings {
  static constexpr ending end = End;
  using found = types<Found...>;
};

/// Something found earlier shows that a U in this place is a member, although U is also a base class.
template <class U, class Earlier>
inline constexpr bool rules_out_base = true;
template <class U, class Base>
inline constexpr bool rules_out_base<U, inherited<Base>> = std::is_base_of_v<U, Base>;

/// The trial so far fails, and no value continues it.
template <class T, class... Known, class... Found>
auto step_over_reference(findings<ending::not_yet, trial<T, Known...>, Found...> /*so_far*/) {
  constexpr bool outcome = accepts<trial<T, Known...>, reference_spy<T, sizeof...(Known)>>;
  using U = typename spied<referring<T>, sizeof...(Known), outcome>::element;
  if constexpr (std::is_void_v<U>) {
    return findings<ending::stuck, trial<T, Known...>, Found...>{};
  } else {
    return findings<ending::not_yet, trial<T, Known..., U&>, Found..., U&>{};
  }
}

/// The compiler accepts a trial's values so far: it is complete, or goes on to ask for the next.
template <class T, class... Known>
constexpr bool progresses() {
  using tried = trial<T, Known...>;
  return accepts<tried> || !std::is_void_v<typename spied<tried, 0, accepts<tried, spy<tried, 0>>>::element>;
}

/// g++ shows a spy the U of a `U&` too, and only then finds that no temporary will do.
template <class U, class T, class... Known>
constexpr bool needs_lvalue() {
  if constexpr (std::is_void_v<U> || accepts<trial<T, Known...>>) {
    return false;
  } else if constexpr (aggregate::progresses<T, Known..., U>()) {
    return false;
  } else {
    return aggregate::progresses<T, Known..., U&>();
  }
}

/// No type that is carried forward is spelled in terms of the earlier ones: nvcc remembers spellings, and would take
/// exponential time over them.
template <class T, class... Known, class... Found>
auto step([[maybe_unused]] findings<ending::not_yet, trial<T, Known...>, Found...> so_far) {
  using before = trial<T, Known...>;
  constexpr bool outcome = accepts<before, spy<T, sizeof...(Known)>>;
  using U = typename spied<T, sizeof...(Known), outcome>::element;
  using array = typename spied<T, sizeof...(Known), outcome>::array;

  if constexpr (std::is_void_v<U> && !accepts<before>) {
    return aggregate::step_over_reference(so_far);
  } else if constexpr (aggregate::needs_lvalue<U, T, Known...>()) {
    return findings<ending::not_yet, trial<T, Known..., U&>, Found..., U&>{};
  } else if constexpr (std::is_void_v<U> || (accepts<before> && !accepts<trial<T, Known..., U>>)) {
    constexpr bool open = !std::is_void_v<U> || std::is_array_v<array> || accepts_empty_braces<before>;
    return findings<(open ? ending::open : ending::closed), before, Found...>{};
  } else if constexpr (std::is_base_of_v<U, T> && !(rules_out_base<U, Found> || ...)) {
    return findings<ending::not_yet, trial<T, Known..., U>, Found..., inherited<U>>{};
  } else if constexpr (std::is_array_v<array>) {
    return findings<ending::not_yet, trial<T, Known..., U>, Found..., array>{};
  } else if constexpr (accepts_two<before, U>) {
    return findings<ending::not_yet, trial<T, Known..., U>, Found..., several<U>>{};
  } else {
    return findings<ending::not_yet, trial<T, Known..., U>, Found..., U>{};
  }
}

template <ending End, class Trial, class... Found>
  requires(End != ending::not_yet)
findings<End, Trial, Found...> step(findings<End, Trial, Found...> finished);

template <class Findings>
using stepped = decltype(aggregate::step(Findings{}));

/// Takes several steps at each level, as nvcc allows only 200 levels.
template <class Findings>
auto finish() {
  if constexpr (Findings::end == ending::not_yet) {
    return aggregate::finish<stepped<stepped<stepped<stepped<Findings>>>>>();
  } else {
    return Findings{};
  }
}

/// The `findings` of an aggregate class.
template <class T>
using probe = decltype(aggregate::finish<findings<ending::not_yet, trial<T>>>());

}  // namespace ferry::detail::aggregate
