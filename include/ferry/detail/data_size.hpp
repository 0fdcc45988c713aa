#pragma once

#pragma GCC system_header  // The offset is asked of a class that is not standard-layout.

#include <cstddef>
#include <type_traits>

#include <ferry/detail/aggregate/inspect.hpp>

namespace ferry::detail {

template <class T>
struct with_neighbour {
  [[no_unique_address]] T object;
  char neighbour;
};

/// No neighbour is ever put into a C struct's padding; nor after a flexible array, where the compiler would refuse one.
template <class T>
constexpr bool lends_padding() {
  if constexpr (aggregate::inspectable<T>) {
    return aggregate::inspection<T>::end == aggregate::ending::closed &&
           (!std::is_trivial_v<T> || aggregate::inspection<T>::inherits);
  } else {
    return std::is_class_v<T> && !std::is_polymorphic_v<T>;
  }
}

/// The bytes that are a T's own. The padding after them may hold a member of a derived class, or a neighbour of a
/// `[[no_unique_address]]` member.
template <class T>
constexpr std::size_t data_size() {
  using bare = std::remove_cv_t<T>;
  if constexpr (std::is_empty_v<bare>) {
    return 0;
  } else if constexpr (detail::lends_padding<bare>()) {
    return __builtin_offsetof(with_neighbour<bare>, neighbour);
  } else {
    return sizeof(T);
  }
}

}  // namespace ferry::detail
