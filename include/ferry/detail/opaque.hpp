#pragma once

// Which bytes of a type might hold something that its `parts` do not show.

#include <atomic>
#include <cstddef>
#include <type_traits>

#include <ferry/detail/aggregate/inspect.hpp>
#include <ferry/detail/classify.hpp>
#include <ferry/traits.hpp>

namespace ferry::detail {

template <class T>
concept opaque =
    (plain<T> && (std::is_class_v<T> || std::is_union_v<T>)) || requires { requires builtin<T>::opaque(); };

template <class T>
concept sealed = requires { requires builtin<T>::sealed; };

/// The compiler refuses to look for the padding of a flexible array, which a union may hide, and a large object would
/// not fit on the stack.
template <class T>
concept has_known_padding = sizeof(T) <= 4096 && !std::is_abstract_v<T> && !std::is_union_v<T> &&
                            (!aggregate::inspectable<T> || aggregate::probe<T>::end == aggregate::ending::closed);

/// Room for a T that is never constructed.
template <class T>
union unconstructed {
  unconstructed() {}   // NOLINT(modernize-use-equals-default): that would be deleted
  ~unconstructed() {}  // NOLINT(modernize-use-equals-default)
  unconstructed(const unconstructed&) = delete;
  unconstructed& operator=(const unconstructed&) = delete;

  T object;
};

template <class T>
bool mark_opaque([[maybe_unused]] unsigned char* bytes) {
  if constexpr (opaque<T>) {
    constexpr std::size_t size = sizeof(T);
    __builtin_memset(bytes, 1, size);
#if __has_builtin(__builtin_clear_padding)
    if constexpr (has_known_padding<T>) {
      // Only for a variable does the builtin accept a type that is not trivially copyable.
      unconstructed<T> marks;
      __builtin_memset(static_cast<void*>(&marks), -1, size);
      __builtin_clear_padding(&marks);
      __builtin_memcpy(bytes, static_cast<void*>(&marks), size);
    }
#endif
  }
  return !sealed<T>;
}

template <class T>
constexpr bool hides_classes() {
  if constexpr (aggregate::inspectable<T>) {
    return !aggregate::inspection<T>::shows_classes;
  } else {
    return opaque<T> && !std::is_empty_v<T>;
  }
}

/// An atomic number cannot be moved either, but is a value like any other.
template <class T>
constexpr bool immovable() {
  if constexpr (opaque<T> && !plain<T> && !aggregate::inspectable<T> && !std::is_abstract_v<T>) {
    return !std::is_move_constructible_v<T> && !requires { T::is_always_lock_free; };
  } else {
    return false;
  }
}

template <class T>
type_facts facts_of() {
  static std::atomic<const anatomy*> known = nullptr;
  return {.described = user_described<T> && !plain<T>,
          .chooses = requires { requires builtin<T>::chooses; },
          .opaque = opaque<T>,
          .hides_classes = hides_classes<T>(),
          .pointer_free = pointer_free<T>(),
          .declared_plain = plain<T>,
          .aggregate = std::is_aggregate_v<T>,
          .simple = std::is_trivially_destructible_v<T> && !std::is_polymorphic_v<T>,
          .immovable = immovable<T>(),
          .has_vtable = std::is_polymorphic_v<T>,
          .known = &known};
}

}  // namespace ferry::detail
