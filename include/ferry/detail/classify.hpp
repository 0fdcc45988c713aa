#pragma once

#include <type_traits>

#include <ferry/detail/element_type.hpp>
#include <ferry/traits.hpp>

namespace ferry {
class members;
}

namespace ferry::detail {

/// Runs a `noexcept` description of `object`.
template <class T, class Description>
void run_noexcept(members& m, const T& object, const Description& description);

namespace lookup {

struct no_description {};

/// Beats any description that needs a conversion, so that a description serves only its exact type. Any other template
/// is more specialised.
template <class Members, class T>
no_description describe(Members&, const T&);

template <class T>
concept described_as =
    requires(members& m, T& object) { requires !std::is_same_v<decltype(describe(m, object)), no_description>; };

template <class T>
void call_description(members& m, const T& object) {
  if constexpr (noexcept(describe(m, object))) {
    detail::run_noexcept(m, object, [&](members& inner) { describe(inner, object); });
  } else {
    describe(m, object);
  }
}

}  // namespace lookup

/// T has a description that the user wrote.
template <class T>
concept user_described = lookup::described_as<const std::remove_cv_t<T>>;

/// What ferry knows of a type by itself. Specialisations give:
///   `static constexpr bool pointer_free()`: its bytes are all there is to it;
///   `static void describe(members&, const T&)`: instantiated only if it is not pointer-free and has no description
///       of the user's, and so the place for a `static_assert`;
///   `static part_list parts(const void* object)`;
///   `static constexpr bool sealed`, if it holds pointers that its parts do not show;
///   `static constexpr bool owns_memory`, if it is a container;
///   `static constexpr bool chooses`, if its value decides what it holds; and `lock`, if it is one.
template <class T>
struct builtin;

/// T's bytes can be copied without looking at them.
template <class T>
constexpr bool pointer_free() {
  using bare = std::remove_cv_t<T>;
  if constexpr (plain<bare> || std::is_arithmetic_v<bare> || std::is_enum_v<bare>) {
    return !std::is_polymorphic_v<bare>;
  } else if constexpr (user_described<bare>) {
    return false;
  } else {
    return builtin<bare>::pointer_free();
  }
}

template <class T>
void describe_elements(visitor& listener, const void* first, std::size_t count, const void* context, std::size_t index);

template <class T>
bool mark_opaque(unsigned char* bytes);

template <class T>
type_facts facts_of();

template <class T>
constexpr std::size_t data_size();

template <class T>
part_list parts_of(const void* object) {
  if constexpr (std::is_scalar_v<T>) {
    return {};
  } else {
    return builtin<T>::parts(object);
  }
}

template <class T>
constexpr describe_function describer() {
  if constexpr (pointer_free<T>()) {
    return nullptr;
  } else {
    return &describe_elements<T>;
  }
}

template <class T>
constexpr element_type make_descriptor(describe_function describe) {
  return {&typeid(T), sizeof(T), alignof(T), data_size<T>(), describe, &parts_of<T>, &mark_opaque<T>, &facts_of<T>};
}

/// The descriptor of a type whose description is never run, and so need not exist.
template <class T>
inline constexpr element_type outline_of = make_descriptor<T>(nullptr);

/// The descriptor of a type without `const`.
template <class T>
inline constexpr element_type type_of = make_descriptor<T>(describer<T>());

}  // namespace ferry::detail
