#pragma once

// Trial initialisations of an aggregate, the only questions about its members that are never a hard error.

#pragma GCC system_header  // The trials would draw every warning about braces and missing initialisers.

#include <cstddef>
#include <type_traits>

#include <ferry/traits.hpp>

namespace ferry::detail::aggregate {

template <class U>
U make();

/// Initialisations of T that begin with the `Known` values. Each has its own braces, so that a C array takes one
/// whatever its length.
template <class T, class... Known>
struct trial {};

// These are not members of `trial`: there, nvcc mistakes the pack of braced lists.

/// The `Next` values, without braces, complete the trial.
template <class Trial, class... Next>
inline constexpr bool accepts = false;
template <class T, class... Known, class... Next>
inline constexpr bool accepts<trial<T, Known...>, Next...> =
    requires { T{{aggregate::make<Known>()}..., aggregate::make<Next>()...}; };

/// The next member is an array of several U. No constructor template of a single U can deduce from the inner braces.
template <class Trial, class U>
inline constexpr bool accepts_two = false;
template <class T, class... Known, class U>
inline constexpr bool accepts_two<trial<T, Known...>, U> =
    requires { T{{aggregate::make<Known>()}..., {{aggregate::make<U>()}, {aggregate::make<U>()}}}; };

template <class Trial>
inline constexpr bool accepts_empty_braces = false;
template <class T, class... Known>
inline constexpr bool accepts_empty_braces<trial<T, Known...>> = requires { T{{aggregate::make<Known>()}..., {}}; };

/// The only way for a type to leave a conversion function is as the result of a friend that the conversion defines.
/// This is where the `Nth` type offered in T's place `Index` goes. Arrays are counted apart.
template <class T, std::size_t Index, bool Array, std::size_t Nth>
struct slot {
  friend auto recall(slot);
};

template <class Slot, class U>
struct remember {
  friend auto recall(Slot) { return std::type_identity<U>{}; }
};

template <class Slot, class Occasion>
auto recalled(int) -> decltype(recall(Slot{}));
template <class Slot, class Occasion>
std::type_identity<void> recalled(long);

/// The type in a slot, or void. Answers are cached, so each `Occasion` asks anew.
template <class Slot, class Occasion>
using recalled_t = typename decltype(aggregate::recalled<Slot, Occasion>(0))::type;

template <class T, std::size_t Index, class U, std::size_t Nth = 0>
struct remember_next
    : std::conditional_t<std::is_void_v<recalled_t<slot<T, Index, std::is_array_v<U>, Nth>, U>>,
                         remember<slot<T, Index, std::is_array_v<U>, Nth>, U>, remember_next<T, Index, U, Nth + 1>> {};

/// Converts to anything, and remembers each type that it is offered to, even in a trial that fails later on.
/// It ties with a constructor template, so that the compiler instantiates none with it.
template <class T, std::size_t Index>
struct spy {
  template <class U, std::size_t = sizeof(remember_next<T, Index, std::remove_cv_t<U>>)>
  operator U() &&;
};

/// The same for a reference that no temporary can bind to. What it sees is remembered under `referring<T>`.
template <class T>
struct referring {};

template <class T, std::size_t Index>
struct reference_spy {
  template <class U, std::size_t = sizeof(remember_next<referring<T>, Index, U>)>
  operator U&() const;
};

/// What a spy saw, or void where it saw nothing. `Outcome`, its trial's, makes that trial run first.
template <class T, std::size_t Index, bool Outcome>
struct spied {
  template <std::size_t Nth, class Last>
  static auto last_from() {
    if constexpr (std::is_void_v<recalled_t<slot<T, Index, false, Nth>, spied>>) {
      return std::type_identity<Last>{};
    } else {
      return last_from<Nth + 1, recalled_t<slot<T, Index, false, Nth>, spied>>();
    }
  }

  /// The member's type, or its elements'. It is offered last: `std::optional<int>` first tries its constructors.
  using element = typename decltype(last_from<0, void>())::type;

  /// Only g++ offers an array before its element.
  using array = recalled_t<slot<T, Index, true, 0>, spied>;
};

template <class Base>
struct followed : Base {
  char next;
};

/// The bytes that a base takes: a derived class may use its tail padding.
template <class Base>
inline constexpr std::size_t size_as_base = __builtin_offsetof(followed<Base>, next);

}  // namespace ferry::detail::aggregate
