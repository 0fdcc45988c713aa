#pragma once

// Standard types that hold their elements in place: array, pair, tuple, optional, variant and complex.

#include <cstddef>
#include <type_traits>
#include <utility>

#include <ferry/detail/parts.hpp>
#include <ferry/detail/std/container.hpp>

namespace ferry::detail {

template <class T>
struct builtin<std::complex<T>> {
  static constexpr bool pointer_free() { return true; }
  static part_list parts(const void* /*object*/) { return {}; }
};

template <class T, std::size_t N>
struct builtin<std::array<T, N>> {
  static constexpr bool pointer_free() { return N == 0 || detail::pointer_free<T>(); }

  static void describe(members& m, const std::array<T, N>& elements) {
    for (const T& element : elements) detail::list_inside(m, element);
  }

  static part_list parts(const void* object) {
    return cached_parts<std::array<T, N>, 1>(object, []([[maybe_unused]] auto& collector, auto& /*array*/) {
      if constexpr (N != 0) collector.template add<T[N]>(0);
    });
  }
};

template <class Tuple, class... Ts>
struct tuple_type {
  static constexpr bool pointer_free() { return aggregate::all_pointer_free(types<Ts...>{}); }

  static void describe(members& m, const Tuple& tuple) {
    static_assert(!(std::is_reference_v<Ts> || ...),
                  "ferry: a pair or tuple of references cannot be moved to the device. Hold the values themselves");
    std::apply([&](const auto&... elements) { (detail::list_inside(m, elements), ...); }, tuple);
  }

  static part_list parts(const void* object) {
    return cached_parts<Tuple, sizeof...(Ts)>(object, [](auto& collector, const Tuple& tuple) {
      if constexpr (!(std::is_reference_v<Ts> || ...)) {
        std::apply([&](const auto&... elements) { (collector(__builtin_addressof(elements)), ...); }, tuple);
      }
    });
  }
};

template <class A, class B>
struct builtin<std::pair<A, B>> : tuple_type<std::pair<A, B>, A, B> {};

template <class... Ts>
struct builtin<std::tuple<Ts...>> : tuple_type<std::tuple<Ts...>, Ts...> {};

/// Tells the visitors that want details that the bytes of `whole` from `unused` on may hold what is left of an earlier
/// value.
template <class Whole>
void list_leftovers(members& m, const Whole& whole, const void* unused) {
  if (!access::scope_of(m).listener().wants_details()) [[likely]]
    return;
  const auto bytes =
      reinterpret_cast<const std::byte*>(__builtin_addressof(whole) + 1) - static_cast<const std::byte*>(unused);
  detail::list_bytes<role::verb::keep>(m, unused, static_cast<std::size_t>(bytes));
}

/// Lists the value that a variant holds. Even a pointer-free one is announced to the visitors that want details.
template <class Whole, class T>
void list_alternative(members& m, const Whole& whole, const T& value) {
  m.member(value, location{});
  detail::list_leftovers(m, whole, __builtin_addressof(value) + 1);
}

template <class T, class Collector>
void add_alternative([[maybe_unused]] Collector& collector) {
  if constexpr (std::is_class_v<T> || std::is_union_v<T>)
    collector.template add_as<T>(part::nature::alternative, libstdcxx::value_offset);
}

template <class T>
struct builtin<std::optional<T>> : sealed_type {
  static constexpr bool chooses = true;
  static constexpr bool pointer_free() { return detail::pointer_free<T>(); }

  static void describe(members& m, const std::optional<T>& optional) {
    if (optional.has_value()) {
      m.member(*optional, location{});
    } else {
      detail::list_leftovers(m, optional, __builtin_addressof(optional));
    }
  }

  /// A pointer-free value is never described, so this is how a member transfer finds it.
  static part_list parts(const void* object) {
    return cached_parts<std::optional<T>, 2>(object, []([[maybe_unused]] auto& collector, auto& /*optional*/) {
      if constexpr (std::is_class_v<T> && pointer_free() && FERRY_KNOWN_LIBRARY) {
        collector.template add<T>(libstdcxx::value_offset);
        collector.template add_as<bool>(part::nature::flag, libstdcxx::flag_offset<T>);
      } else {
        detail::add_alternative<T>(collector);
      }
    });
  }
};

template <class... Ts>
struct builtin<std::variant<Ts...>> : sealed_type {
  static constexpr bool chooses = true;
  static constexpr bool pointer_free() { return (detail::pointer_free<Ts>() && ...); }

  static void describe(members& m, const std::variant<Ts...>& variant) {
    describe_held(m, variant, std::index_sequence_for<Ts...>{});
  }

  static part_list parts(const void* object) {
    return cached_parts<std::variant<Ts...>, sizeof...(Ts)>(
        object, [](auto& collector, auto& /*variant*/) { (detail::add_alternative<Ts>(collector), ...); });
  }

 private:
  template <std::size_t... I>
  static void describe_held(members& m, const std::variant<Ts...>& variant, std::index_sequence<I...> /*all*/) {
    using std::get;
    ((variant.index() == I ? detail::list_alternative(m, variant, get<I>(variant)) : void()), ...);
  }
};

}  // namespace ferry::detail
