#pragma once

// How the language's own types describe themselves: C arrays and aggregates do, and the rest say what to write.
// Included after the class `members`.

#include <cstddef>
#include <type_traits>

#include <ferry/detail/aggregate/inspect.hpp>
#include <ferry/detail/aggregate/locate.hpp>
#include <ferry/detail/classify.hpp>
#include <ferry/detail/config.hpp>
#include <ferry/detail/cuda_types.hpp>
#include <ferry/detail/parts.hpp>

#define FERRY_WRITE_A_DESCRIPTION                                                    \
  "Write void describe(ferry::members& m, const T& x) in T's namespace, or declare " \
  "template <> inline constexpr bool ferry::plain<T> = true; to have its bytes copied"

namespace ferry::detail {

/// Lists, by its own description, each member that it is shown.
struct member_lister {
  template <class M>
  static constexpr bool wants = !aggregate::member_is_pointer_free(std::type_identity<M>{});

  template <class M>
  [[gnu::always_inline]] void operator()(const M* member) const {
    m.member(*member, location{});
  }

  members& m;
};

template <class M>
concept undescribed_pointer = raw_pointer<M> && !plain<M> && !user_described<M>;

template <class M>
concept function_pointer = std::is_member_function_pointer_v<M> || (raw_pointer<M> && std::is_function_v<pointee_t<M>>);

template <class M>
concept undescribed_function = function_pointer<M> && !plain<M> && !user_described<M>;

template <class T, class... Members>
[[gnu::always_inline]] inline void describe_each_member(members& m, const T& object, types<Members...> /*members*/) {
  if constexpr ((std::is_reference_v<Members> || ...)) {
    static_assert(never<T>,
                  "ferry: T holds a reference, which cannot be moved to the device. Make the member a pointer, and "
                  "list it in void describe(ferry::members& m, const T& x)");
  } else if constexpr ((undescribed_function<std::remove_cv_t<std::remove_all_extents_t<Members>>> || ...)) {
    static_assert(never<T>,
                  "ferry: T holds a function pointer, which a kernel cannot call. Write "
                  "void describe(ferry::members& m, const T& x) with m.skip(x.f)");
  } else if constexpr ((undescribed_pointer<std::remove_cv_t<std::remove_all_extents_t<Members>>> || ...)) {
    static_assert(never<T>,
                  "ferry: T holds a raw pointer, and only you know how much it points at. Write, in T's namespace, "
                  "void describe(ferry::members& m, const T& x) { m.array(x.pointer, x.count); }");
  } else {
    const member_lister lister{m};
    aggregate::visit_members(object, lister);
  }
}

template <class T>
[[gnu::always_inline]] inline void describe_aggregate(members& m, const T& object) {
  using seen = aggregate::inspection<T>;
  if constexpr (seen::inherits) {
    static_assert(never<T>,
                  "ferry: T inherits members, so it does not describe itself. Write "
                  "void describe(ferry::members& m, const T& x) { m.base<Base>(x); } and list its own members there "
                  "too, or, if it holds no pointer, template <> inline constexpr bool ferry::plain<T> = true;");
  } else if constexpr (seen::has_union) {
    static_assert(never<T>,
                  "ferry: T holds a union, and only you know which member is live. " FERRY_WRITE_A_DESCRIPTION);
  } else if constexpr (seen::end == aggregate::ending::open) {
    static_assert(never<T>,
                  "ferry: T ends in a flexible array, which sizeof(T) leaves out. List the pointer to it as bytes, "
                  "with m.array_as<std::byte>(p, size), or declare "
                  "template <> inline constexpr bool ferry::plain<T> = true; to copy T without the array");
  } else if constexpr (seen::end == aggregate::ending::stuck) {
    static_assert(never<T>,
                  "ferry: T holds an array of elements that have no default constructor, so it cannot be "
                  "inspected. " FERRY_WRITE_A_DESCRIPTION);
  } else if constexpr (!seen::likely_binds) {
    static_assert(
        never<T>,
        "ferry: T has more than 64 members, or is tuple-like, and may hold pointers. " FERRY_WRITE_A_DESCRIPTION);
  } else {
    detail::describe_each_member(m, object, aggregate::member_types<T>{});
  }
}

template <class T>
struct builtin {
  static constexpr bool pointer_free() {
    if constexpr (std::is_empty_v<T> || cuda_number<T>) {
      return true;
    } else if constexpr (aggregate::inspectable<T>) {
      return aggregate::is_pointer_free<T>();
    } else {
      // What is left of the scalars: extended and SIMD numbers, and pointers to data members, which are offsets.
      return !std::is_class_v<T> && !std::is_union_v<T> && !raw_pointer<T> && !function_pointer<T>;
    }
  }

  /// Its parts may miss a pointer in T itself, so `audit` looks at its bytes.
  static constexpr bool opaque() {
    if constexpr (std::is_empty_v<T> || !aggregate::inspectable<T>) {
      return !pointer_free() && !function_pointer<T>;
    } else {
      return !aggregate::inspection<T>::binds && !pointer_free();
    }
  }

  [[gnu::always_inline]] static void describe([[maybe_unused]] members& m, [[maybe_unused]] const T& object) {
    if constexpr (lookup::described_as<T>) {
      static_assert(never<T>,
                    "ferry: a description only reads, so it must take the object by const reference: "
                    "void describe(ferry::members& m, const T& x)");
    } else if constexpr (aggregate::inspectable<T>) {
      detail::describe_aggregate(m, object);
    } else if constexpr (std::is_union_v<T>) {
      static_assert(never<T>,
                    "ferry: T is a union, and only you know which member is live. " FERRY_WRITE_A_DESCRIPTION);
    } else if constexpr (std::is_class_v<T>) {
      static_assert(never<T>,
                    "ferry: T has constructors, private members or virtual functions, so it cannot be "
                    "inspected. " FERRY_WRITE_A_DESCRIPTION);
    } else if constexpr (function_pointer<T>) {
      static_assert(never<T>,
                    "ferry: T is a function pointer, which a kernel cannot call. List what holds it with m.skip(x)");
    } else {
      static_assert(never<T>,
                    "ferry: T is a raw pointer, and only you know how much it points at. For a U** use m.rows, "
                    "m.objects or an each; for a container of U*, write "
                    "void describe(ferry::members& m, U* const& p) { m.object(p); } in U's namespace");
    }
  }

  static part_list parts([[maybe_unused]] const void* object) {
    if constexpr (aggregate::inspectable<T> && !std::is_empty_v<T>) {
      return aggregate::locate_parts<T>(object, typename aggregate::probe<T>::found{});
    } else {
      return {};
    }
  }
};

template <class T, std::size_t N>
struct builtin<T[N]> {
  static constexpr bool pointer_free() { return detail::pointer_free<T>(); }

  static void describe(members& m, const T (&elements)[N]) {
    for (const T& element : elements) m.member(element, location{});
  }

  static part_list parts(const void* object) {
    return cached_parts<T[N], 1>(object, [](auto& collector, auto& /*array*/) { collector.template add<T[N]>(0); });
  }
};

}  // namespace ferry::detail

#undef FERRY_WRITE_A_DESCRIPTION
