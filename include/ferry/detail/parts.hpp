#pragma once

// Gathers the `part_list` of a type.

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include <ferry/detail/classify.hpp>
#include <ferry/detail/element_type.hpp>

namespace ferry::detail {

/// Deduction sees through `__restrict`, which the standard traits do not.
template <class U>
std::type_identity<U> pointee(U*);
std::type_identity<std::nullptr_t> pointee(...);

template <class P>
using pointee_t = typename decltype(detail::pointee(std::declval<P>()))::type;

template <class M>
concept raw_pointer = !std::is_class_v<M> && !std::is_union_v<M> && !std::is_array_v<M> && !std::is_reference_v<M> &&
                      !std::is_null_pointer_v<pointee_t<M>>;

/// A standard type that must be listed as a whole, as its parts do not show its pointers.
template <class M>
concept sealed_container = requires { requires builtin<M>::sealed; } && !pointer_free<M>();

template <class M>
concept host_lock = requires { requires builtin<M>::lock; } && !plain<M> && !user_described<M>;

template <class M>
inline constexpr std::size_t element_count = 1;
template <class M, std::size_t N>
inline constexpr std::size_t element_count<M[N]> = N * element_count<M>;

/// Holds up to `Capacity` parts of an Owner.
template <class Owner, std::size_t Capacity>
class part_collector {
 public:
  template <class M>
  static constexpr bool wants = [] {
    using U = std::remove_cv_t<std::remove_all_extents_t<M>>;
    constexpr bool has_elements = !std::is_array_v<M> || std::extent_v<M> != 0;
    if constexpr (has_elements && (std::is_class_v<U> || std::is_union_v<U>)) {
      // Inside a plain type, nothing is a pointer to follow.
      if constexpr (plain<Owner>) return pointer_free<U>();
      return true;
    } else if constexpr (has_elements && (raw_pointer<U> || std::is_member_function_pointer_v<U>)) {
      return !plain<Owner> && !plain<U>;
    } else {
      return false;
    }
  }();

  explicit part_collector(const void* object) : object_(object) {}

  template <class M>
  void operator()(M* member) {
    add<M>(reinterpret_cast<std::uintptr_t>(member) - reinterpret_cast<std::uintptr_t>(object_));
  }

  template <class M>
  void add([[maybe_unused]] std::size_t offset) {
    using U = std::remove_cv_t<std::remove_all_extents_t<M>>;
    if constexpr (std::is_reference_v<M>) {
      if constexpr (!plain<Owner>) add_as<void*>(part::nature::reference, offset);
    } else if constexpr (wants<M> && raw_pointer<U>) {
      add_as<pointee_t<U>*>(part::nature::pointer, offset, element_count<M>);
    } else if constexpr (wants<M>) {
      add_as<U>(nature_of<U>(), offset, element_count<M>);
    }
  }

  template <class M>
  void add_unplaced() {
    using U = std::remove_cv_t<std::remove_all_extents_t<M>>;
    if constexpr (wants<M> && (std::is_class_v<U> || std::is_union_v<U>)) add_as<U>(part::nature::unplaced, 0, 0);
  }

  template <class U>
  void add_as(part::nature is, std::size_t offset, std::size_t count = 1) {
    parts_[count_++] = {is, &outline_of<std::remove_cv_t<U>>, offset, count};
  }

  [[nodiscard]] part_list list() const { return {parts_, count_}; }

  /// A global that points into an array makes that count as read.
  void forget_object() { object_ = nullptr; }

 private:
  template <class U>
  static constexpr part::nature nature_of() {
    if (std::is_member_function_pointer_v<U>) return part::nature::pointer;
    if (host_lock<U>) return part::nature::lock;
    return sealed_container<U> ? part::nature::container : part::nature::object;
  }

  const void* object_;
  part parts_[Capacity + 1] = {};
  std::size_t count_ = 0;
};

/// The parts that `collect(collector, owner)` finds, which it is asked for only once.
template <class Owner, std::size_t Capacity, class Collect>
part_list cached_parts(const void* object, const Collect& collect) {
  static const auto collected = [&] {
    part_collector<Owner, Capacity> collector(object);
    collect(collector, *static_cast<const Owner*>(object));
    collector.forget_object();
    return collector;
  }();
  return collected.list();
}

}  // namespace ferry::detail
