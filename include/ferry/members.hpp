#pragma once

#include <cstddef>
#include <type_traits>

#include <ferry/detail/data_size.hpp>
#include <ferry/detail/scope.hpp>
#include <ferry/detail/visitor.hpp>

namespace ferry {

namespace detail {

struct access;

/// Any member, with the place of the call: a default argument cannot follow a parameter pack.
struct located_member {
  template <class X>
  located_member(X&& member, location call = location::here())  // NOLINT: implicit by design
      : address(__builtin_addressof(member)), bytes(data_size<std::remove_reference_t<X>>()), where(call) {
    static_assert(std::is_lvalue_reference_v<X>, "ferry: pass the member itself, not a temporary");
  }

  const volatile void* address;
  std::size_t bytes;
  location where;
};

}  // namespace detail

/// What a description talks to: `void describe(ferry::members& m, const T& x)` lists each member of x that holds a
/// pointer. Every call takes the member itself. A count is any integer.
///
/// An `each` is `each(members&, const U&)` or `each(members&, const U&, std::size_t index)`. It replaces the elements'
/// own description, may run on several threads, and has finished when the call returns.
class members {
  using location = detail::location;

 public:
  members(const members&) = delete;
  members& operator=(const members&) = delete;
  ~members() = default;

  /// `count` elements, each described in turn. Pointer-free elements in device memory are left where they are.
  template <class P, class N>
  void array(P&& pointer, const N& count, location where = location::here());
  template <class P, class N, class Each>
  void array(P&& pointer, const N& count, const Each& each, location where = location::here());

  /// As `array`, with the pointer (a `void*`, say) read as a pointer to U.
  template <class U, class P, class N>
  void array_as(P&& pointer, const N& count, location where = location::here());

  /// As `array`, but never pulled.
  template <class P, class N>
  void input(P&& pointer, const N& count, location where = location::here());

  /// `count` zeroed pointer-free elements. The host array is never read, and `pull` fills it.
  template <class P, class N>
  void output(P&& pointer, const N& count, location where = location::here());

  /// `count` zeroed pointer-free elements that exist only on the device, whatever the host pointer holds.
  template <class P, class N>
  void scratch(P&& pointer, const N& count, location where = location::here());

  /// A `std::vector` of pointer-free elements, with room on the device for `capacity` of them, or for its size if that
  /// is more. Kernels change its size through `ferry::grow`, and the size travels like any value.
  template <class Vector, class N>
  void growable(Vector&& vector, const N& capacity, location where = location::here());
  /// The same for a host block of `capacity` elements, of which the member `size` says how many are live.
  template <class P, class Size, class N>
    requires(!std::is_same_v<N, detail::location>)
  void growable(P&& pointer, Size&& size, const N& capacity, location where = location::here());

  /// A `U**`: `count` rows of `length` elements.
  template <class P, class N, class L>
  void rows(P&& pointer, const N& count, const L& length, location where = location::here());

  /// A `U**`: `count` pointers, each to one object.
  template <class P, class N>
  void objects(P&& pointer, const N& count, location where = location::here());

  /// The elements between two pointer members.
  template <class P, class Q>
  void range(P&& first, Q&& last, location where = location::here());
  template <class P, class Q, class Each>
  void range(P&& first, Q&& last, const Each& each, location where = location::here());

  /// One object. For a virtual class, the whole object of its dynamic type, which `ferry::derived` must name.
  template <class P>
  void object(P&& pointer, location where = location::here());
  template <class P, class Each>
  void object(P&& pointer, const Each& each, location where = location::here());

  /// A NUL-terminated string of any character type. It is never pulled, so it may be a literal.
  template <class P>
  void string(P&& pointer, location where = location::here());

  /// The elements through the first for which `is_last(element)` holds.
  template <class P, class IsLast>
  void until(P&& pointer, const IsLast& is_last, location where = location::here());

  /// A pointer into, or one past, memory that something else copies.
  template <class P>
  void link(P&& pointer, location where = location::here());

  /// A device address, left as it is.
  template <class P>
  void on_device(P&& pointer, location where = location::here());

  /// Not an address to follow (a sentinel, a handle): it travels like any value, unchecked.
  template <class X>
  void keep(X&& value, location where = location::here());

  /// Members that are all zero bytes on the device, and are never written on the host.
  template <class... More>
  void skip(detail::located_member first, More&&... more);

  /// Embedded structs, containers, or fixed arrays of them, each by its own description.
  template <class X>
  void member(X&& embedded, location where = location::here());
  template <class X, class Y, class... More>
    requires(!std::is_same_v<std::remove_cvref_t<Y>, detail::location>)
  void member(X&& first, Y&& second, More&&... more);

  /// The base class B of `whole`, by B's description.
  template <class B, class X>
  void base(X&& whole, location where = location::here());

  /// `owner` privately points at the `count` elements at `elements`: each of its words that points into them, or one
  /// past, is moved. The elements are pulled even if `elements` points to const.
  template <class X, class U, class N>
  void hidden(X&& owner, U* elements, const N& count, location where = location::here());

 private:
  friend struct detail::access;

  explicit members(const detail::scope& object) : scope_(object) {}

  detail::scope scope_;
};

}  // namespace ferry

#include <ferry/detail/growable.hpp>
#include <ferry/detail/members_impl.hpp>
#include <ferry/detail/std/locks.hpp>
#include <ferry/detail/std/maps.hpp>
#include <ferry/detail/std/pointers.hpp>
#include <ferry/detail/std/sequences.hpp>
#include <ferry/detail/std/unsupported.hpp>
#include <ferry/detail/std/values.hpp>
