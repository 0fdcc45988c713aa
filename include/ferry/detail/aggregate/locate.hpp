#pragma once

// Finds where an aggregate's pointers and classes lie, whether or not its members can be named.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>

#include <ferry/detail/aggregate/inspect.hpp>
#include <ferry/detail/parts.hpp>

namespace ferry::detail::aggregate {

/// Lays out members of the Whole one after another, as the ABI does when none is a bit-field or has `alignas`.
template <class Whole>
struct natural_layout {
  std::size_t end = 0;
  bool sized = true;  ///< Every member's size was known.

  template <class M>
  constexpr std::size_t place(std::type_identity<M> /*member*/, std::size_t size = sizeof(M)) {
    const std::size_t offset = round_up(end, alignof(M) < alignof(Whole) ? alignof(M) : alignof(Whole));
    end = offset + size;
    return offset;
  }
  template <class M>
  constexpr std::size_t place(std::type_identity<M&> /*member*/) {
    return place(std::type_identity<M*>{});
  }
  template <class Base>
  constexpr std::size_t place(std::type_identity<inherited<Base>> /*member*/) {
    return std::is_empty_v<Base> ? 0 : place(std::type_identity<Base>{}, size_as_base<Base>);
  }
  template <class Element>
  constexpr std::size_t place(std::type_identity<several<Element>> /*member*/) {
    sized = false;
    return end;
  }

  [[nodiscard]] constexpr bool fits() const { return sized && round_up(end, alignof(Whole)) == sizeof(Whole); }

  static constexpr std::size_t round_up(std::size_t offset, std::size_t unit) {
    return (offset + unit - 1) / unit * unit;
  }
};

template <class T, class... Found>
constexpr bool has_natural_layout(types<Found...> /*found*/) {
  natural_layout<T> layout;
  (layout.place(std::type_identity<Found>{}), ...);
  return probe<T>::end != ending::stuck && layout.fits();
}

/// Bit-fields may have moved a member without changing T's size, but not one that is aligned as strictly as T.
template <class T, class Collector, class M>
void add_at(Collector& collector, const T& /*object*/, std::type_identity<M> /*member*/, std::size_t offset) {
  if constexpr (!aggregate::unnamed<std::remove_all_extents_t<M>>()) {
    using stored = std::conditional_t<std::is_reference_v<M>, void*, M>;
    if (aggregate::has_natural_layout<T>(typename probe<T>::found{}) &&
        (alignof(stored) >= alignof(T) || offset == 0)) {
      collector.template add<M>(offset);
    } else {
      collector.template add_unplaced<M>();
    }
  }
}

template <class T, class Collector, class Element>
void add_at(Collector& collector, const T& /*object*/, std::type_identity<several<Element>> /*member*/,
            std::size_t /*offset*/) {
  if constexpr (!aggregate::unnamed<Element>()) collector.template add_unplaced<Element>();
}

template <class T, class Collector, class Base>
void add_at(Collector& collector, const T& object, std::type_identity<inherited<Base>> /*member*/,
            std::size_t /*offset*/) {
  if constexpr (std::is_convertible_v<const T*, const Base*>) {
    const Base& base = object;
    collector(__builtin_addressof(base));
  }
}

/// A reference has no address of its own. So it is read from a stand-in for its owner, in which each word says where
/// it is.
template <class Collector>
struct reference_finder {
  static constexpr std::uintptr_t step = 4096;

  template <class M>
  static constexpr bool wants = std::is_reference_v<M>;

  template <class M>
  void operator()(M* referent) const {
    collector.template add<int&>(((reinterpret_cast<std::uintptr_t>(referent) / step) - 1) * sizeof(void*));
  }

  Collector& collector;
};

template <class T, class Collector, class... Members>
void add_references([[maybe_unused]] Collector& collector, types<Members...> /*members*/) {
  if constexpr ((std::is_reference_v<Members> || ...) && alignof(T) >= alignof(void*)) {
    struct alignas(T) stand_in {
      std::uintptr_t words[sizeof(T) / sizeof(void*)];
    };
    const reference_finder<Collector> finder{collector};
    const auto numbered = std::make_unique<stand_in>();
    std::uintptr_t number = 0;
    for (std::uintptr_t& word : numbered->words) word = number += finder.step;
    asm volatile("" : : "r"(numbered.get()) : "memory");  // The words are about to be read as another type.
    aggregate::visit_members(*static_cast<const T*>(static_cast<const void*>(numbered.get())), finder);
  }
}

template <class T, class... Found>
part_list locate_parts(const void* address, types<Found...> /*found*/) {
  return cached_parts<T, sizeof...(Found)>(
      address, []([[maybe_unused]] auto& collector, [[maybe_unused]] const T& object) {
        if constexpr (inspection<T>::binds) {
          aggregate::visit_members(object, collector);
          aggregate::add_references<T>(collector, member_types<T>{});
        } else {
          [[maybe_unused]] natural_layout<T> layout;  // NOLINT(misc-const-correctness): unless nothing was found
          (aggregate::add_at(collector, object, std::type_identity<Found>{}, layout.place(std::type_identity<Found>{})),
           ...);
        }
      });
}

}  // namespace ferry::detail::aggregate
