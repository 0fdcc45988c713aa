#pragma once

// The calls of `ferry::members`: each checks its arguments and hands one listing to the visitor.

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>

#include <ferry/detail/describe.hpp>
#include <ferry/detail/noexcept_adapter.hpp>
#include <ferry/detail/parts.hpp>
#include <ferry/detail/roles.hpp>
#include <ferry/detail/std/declarations.hpp>
#include <ferry/members.hpp>

namespace ferry {
namespace detail {

template <class X>
constexpr void require_member() {
  static_assert(std::is_lvalue_reference_v<X>,
                "ferry: pass the member itself, not a temporary. To read a pointer as another type, use "
                "m.array_as<U>(p, n); for a pointer that a class keeps private, use m.hidden(x, p, n)");
}

template <class P>
const void* slot_of(P&& pointer) {
  require_member<P>();
  static_assert(!std::is_array_v<std::remove_reference_t<P>>,
                "ferry: a fixed array is copied with the struct that holds it. If it holds pointers, list each of "
                "them; if it holds structs, use m.member(x)");
  static_assert(!std::is_null_pointer_v<pointee_t<P>>,
                "ferry: this call takes a raw pointer member. For a container or a smart pointer, use m.member(x)");
  return const_cast<const void*>((const volatile void*)__builtin_addressof(pointer));  // NOLINT: drops __restrict
}

template <class U>
struct unrestricted : std::type_identity<U> {};
template <class U>
struct unrestricted<U* __restrict> : std::type_identity<U*> {};
template <class U>
struct unrestricted<U* const __restrict> : std::type_identity<U* const> {};

template <class P>
struct elements {
  using type = typename unrestricted<pointee_t<P>>::type;
  static_assert(!std::is_void_v<type>, "ferry: a void* has no element type: use m.array_as<U>(p, n)");
};

/// What the pointer member P points at.
template <class P>
using element_t = typename elements<P>::type;

/// Converts a user's count. False, after a report, if it cannot be one.
template <class N>
[[gnu::always_inline]] inline bool to_count(const scope& object, const N& given, location where, std::size_t& count) {
  if constexpr (std::is_enum_v<N>) {
    return to_count(object, static_cast<std::underlying_type_t<N>>(given), where, count);
  } else if constexpr (std::is_class_v<N> && requires { +given; }) {
    return to_count(object, +given, where, count);
  } else {
    static_assert(std::is_integral_v<N>, "ferry: a count must be an integer");
    if constexpr (std::is_signed_v<N>) {
      if (given < 0) [[unlikely]] {
        object.report(mistake::cause::negative_count, where, static_cast<long long>(given));
        return false;
      }
    }
    count = static_cast<std::size_t>(+given);
    if constexpr (sizeof(N) > sizeof(std::size_t)) {
      if (given != static_cast<N>(count)) {
        object.report(mistake::cause::huge_count, where);
        return false;
      }
    }
    return true;
  }
}

/// Shows the visitors that ask where a description keeps a length that is not in its element.
template <class N>
[[gnu::always_inline]] inline void watch_count(const scope& object, const N& count) {
  if constexpr (std::is_arithmetic_v<N> && !std::is_volatile_v<N>) {
    if (__builtin_constant_p(count)) return;
  }
  if (!object.holds(__builtin_addressof(count)) && object.listener().watches_counts()) [[unlikely]]
    object.listener().read_count(const_cast<const std::remove_cv_t<N>*>(__builtin_addressof(count)), sizeof(N));
}

/// Lists a member that is only so many bytes, to `skip` or `keep`. Naming a reference gives what it refers to, which
/// here stands for the reference itself.
template <role::verb Verb>
[[gnu::always_inline]] inline void list_whole_member(scope& object, const located_member& member) {
  const auto list = [&](const volatile void* first, std::size_t bytes) {
    const bool heard = Verb == role::verb::skip || object.listener().wants_details();
    if (object.admit(first, bytes, member.where) && heard && bytes != 0)
      object.listener().list({&bare_role<Verb>, const_cast<const void*>(first), nullptr, bytes, member.where});
  };
  std::size_t references = 0;
  if (!object.holds(member.address)) [[unlikely]] {
    for (; const void* const slot = object.reference_to(member.address, references); ++references)
      list(slot, scope::word);
  }
  if (references == 0) list(member.address, member.bytes);
}

/// Lists the pointer at `slot`, which leads to `count` elements.
template <class N>
[[gnu::always_inline]] inline void list_pointer(scope& object, const role& as, const void* slot, const N& count,
                                                location where, const each_call* each = nullptr,
                                                std::ptrdiff_t extra = 0) {
  if (!object.admit_pointer(slot, where)) return;
  listing call{&as, slot, read_pointer(slot), 0, where, extra, each, object.owned()};
  const bool counted = call.target != nullptr || as.does == role::verb::scratch;
  if (counted && !to_count(object, count, where, call.count)) return;
  if (as.does == role::verb::array && each == nullptr) {
    object.listener().list_array(slot, call.count, as, {where.file, where.line, call.owned});
  } else {
    object.listener().list(listing(call));
  }
}

/// Calls `use(const each_call*)`, with `each` as the description of U.
template <class U, class Each, class Use>
void with_each(const Each& each, const Use& use) {
  if constexpr (std::is_function_v<Each>) {
    with_each<U>(&each, use);
  } else if constexpr (noexcept_each<Each, U>) {
    with_each<U>(adapted_each<std::remove_cv_t<U>, Each>{__builtin_addressof(each)}, use);
  } else {
    const void* function = nullptr;  // NOLINT(misc-const-correctness): unless it is a pointer
    if constexpr (std::is_pointer_v<Each>) function = reinterpret_cast<const void*>(each);
    const each_call call{.describe = &describe_with_each<std::remove_cv_t<U>, Each>,
                         .context = __builtin_addressof(each),
                         .stateless = std::is_empty_v<Each> || std::is_pointer_v<Each>,
                         .function = function,
                         .takes_index = std::is_invocable_v<const Each&, members&, const U&, std::size_t>};
    use(&call);
  }
}

/// What a parent's `members` describes while an `each` runs: it has no members, so a call on it is reported.
struct waiting_parent {};

/// Calls `use(scope&, const each_call*)` to list the parent's pointer at `slot`, with `each` as the description of U.
template <class U, class Each, class Use>
void list_with_each(scope& parent, const void* slot, const Each& each, const Use& use) {
  scope listing_scope = parent;
  parent = scope(parent.listener(), slot, outline_of<waiting_parent>, nullptr, false);
  with_each<U>(each, [&](const each_call* call) { use(listing_scope, call); });
  parent = listing_scope;
}

template <class P, class Q>
void list_range(scope& object, const role& as, P&& first, Q&& last, location where, const each_call* each) {
  static_assert(std::is_same_v<const element_t<P>, const element_t<Q>>,
                "ferry: both ends of a range must point to the same type");
  const void* const first_slot = slot_of(std::forward<P>(first));
  const void* const last_slot = slot_of(std::forward<Q>(last));
  if (!object.admit(last_slot, scope::word, where)) return;
  const auto bytes = [&] {
    return reinterpret_cast<std::uintptr_t>(read_pointer(last_slot)) -
           reinterpret_cast<std::uintptr_t>(read_pointer(first_slot));
  };
  const auto is_sound = [&] { return static_cast<std::intptr_t>(bytes()) >= 0 && bytes() % sizeof(element_t<P>) == 0; };
  if (read_pointer(first_slot) != nullptr && !is_sound()) [[unlikely]] {
    object.listener().mend_range(first_slot, last_slot);
    if (!is_sound()) {
      if (object.admit(first_slot, scope::word, where)) object.report(mistake::cause::backward_range, where);
      return;
    }
  }
  list_pointer(object, as, first_slot, bytes() / sizeof(element_t<P>), where, each,
               static_cast<const std::byte*>(last_slot) - static_cast<const std::byte*>(first_slot));
}

template <class U, class IsLast>
void list_until(scope& object, const role& as, const void* slot, const IsLast& is_last, location where) {
  if (!object.admit_pointer(slot, where)) return;
  constexpr bool stateless = std::is_empty_v<IsLast> && std::is_default_constructible_v<IsLast>;
  const auto find = [](const void* first, std::size_t limit, [[maybe_unused]] const void* context) {
    const auto search = [&](const IsLast& test) {
      const auto* const elements = static_cast<const U*>(first);
      std::size_t i = 0;
      while (i != limit && !test(elements[i])) ++i;
      return i;
    };
    if constexpr (stateless) {
      return search(IsLast{});
    } else {
      return search(*static_cast<const IsLast*>(context));
    }
  };
  const void* const context = stateless ? nullptr : __builtin_addressof(is_last);
  listing call{&as, slot, read_pointer(slot), 0, where};
  if (call.target != nullptr) call.count = object.listener().measure(slot, {as.type, find, context}, where);
  object.listener().list(call);
}

/// Lists the pointer at `slot` as one object of static type U.
template <class U>
[[gnu::always_inline]] inline void list_object(scope& object, const void* slot, location where) {
  if constexpr (std::is_polymorphic_v<U>) {
    if (object.admit_pointer(slot, where)) list_polymorphic<U>(object.listener(), slot, where, object.owned());
  } else {
    list_pointer(object, role_of<U>, slot, 1, where);
  }
}

/// False, with nothing listed, if no word of `owner` points at elements that are not `attached` to the object.
bool list_hidden(visitor& listener, const void* owner, std::size_t owner_bytes, const listing& elements, bool attached);

/// An element of what `m.objects` lists. Having a description of its own, a shared table is walked only once.
template <class U>
struct object_pointer {
  U* pointer;

  friend void describe(members& m, const object_pointer& entry) { m.object(entry.pointer); }
};

template <class U>
constexpr void require_pointer_free() {
  static_assert(pointer_free<U>(),
                "ferry: output and scratch take pointer-free elements. Use m.array, or declare "
                "template <> inline constexpr bool ferry::plain<T> = true;");
}

}  // namespace detail

template <class P, class N>
[[gnu::always_inline]] inline void members::array(P&& pointer, const N& count, location where) {
  array_as<detail::element_t<P>>(std::forward<P>(pointer), count, where);
}

template <class P, class N, class Each>
void members::array(P&& pointer, const N& count, const Each& each, location where) {
  using U = detail::element_t<P>;
  const void* const slot = detail::slot_of(std::forward<P>(pointer));
  detail::watch_count(scope_, count);
  detail::list_with_each<U>(scope_, slot, each, [&](detail::scope& object, const detail::each_call* call) {
    detail::list_pointer(object, detail::role_with_each<U>, slot, count, where, call);
  });
}

template <class U, class P, class N>
[[gnu::always_inline]] inline void members::array_as(P&& pointer, const N& count, location where) {
  using element = std::conditional_t<std::is_const_v<detail::pointee_t<P>>, const U, U>;
  detail::watch_count(scope_, count);
  detail::list_pointer(scope_, detail::role_of<element>, detail::slot_of(std::forward<P>(pointer)), count, where);
}

template <class P, class N>
[[gnu::always_inline]] inline void members::input(P&& pointer, const N& count, location where) {
  array_as<const detail::element_t<P>>(std::forward<P>(pointer), count, where);
}

template <class P, class N>
[[gnu::always_inline]] inline void members::output(P&& pointer, const N& count, location where) {
  using U = detail::element_t<P>;
  detail::require_pointer_free<U>();
  static_assert(!std::is_const_v<U>, "ferry: pull fills an output, so its elements cannot be const");
  detail::watch_count(scope_, count);
  detail::list_pointer(scope_, detail::role_of<U, detail::role::verb::array, detail::flow::down>,
                       detail::slot_of(std::forward<P>(pointer)), count, where);
}

template <class P, class N>
[[gnu::always_inline]] inline void members::scratch(P&& pointer, const N& count, location where) {
  using U = detail::element_t<P>;
  detail::require_pointer_free<U>();
  detail::watch_count(scope_, count);
  detail::list_pointer(scope_, detail::role_of<U, detail::role::verb::scratch, detail::flow::none>,
                       detail::slot_of(std::forward<P>(pointer)), count, where);
}

template <class P, class N, class L>
void members::rows(P&& pointer, const N& count, const L& length, location where) {
  using row = detail::element_t<P>;
  static_assert(!std::is_array_v<row>, "ferry: m.rows takes a U**. For a pointer to fixed arrays, use m.array(p, n)");
  detail::watch_count(scope_, count);
  detail::watch_count(scope_, length);
  const auto each = [&](members& m, const row& elements) {
    if constexpr (!std::is_array_v<row>) m.array(elements, length, where);
  };
  detail::with_each<row>(each, [&](const detail::each_call* call) {
    detail::list_pointer(scope_, detail::role_with_each<row, detail::role::verb::rows>,
                         detail::slot_of(std::forward<P>(pointer)), count, where, call,
                         static_cast<std::ptrdiff_t>(length));
  });
}

template <class P, class N>
void members::objects(P&& pointer, const N& count, location where) {
  array_as<detail::object_pointer<detail::element_t<detail::element_t<P>>>>(std::forward<P>(pointer), count, where);
}

template <class P, class Q>
void members::range(P&& first, Q&& last, location where) {
  detail::list_range(scope_, detail::role_of<detail::element_t<P>, detail::role::verb::range>, std::forward<P>(first),
                     std::forward<Q>(last), where, nullptr);
}

template <class P, class Q, class Each>
void members::range(P&& first, Q&& last, const Each& each, location where) {
  using U = detail::element_t<P>;
  const void* const slot = detail::slot_of(first);
  detail::list_with_each<U>(scope_, slot, each, [&](detail::scope& object, const detail::each_call* call) {
    detail::list_range(object, detail::role_with_each<U, detail::role::verb::range>, std::forward<P>(first),
                       std::forward<Q>(last), where, call);
  });
}

template <class P>
[[gnu::always_inline]] inline void members::object(P&& pointer, location where) {
  detail::list_object<detail::element_t<P>>(scope_, detail::slot_of(std::forward<P>(pointer)), where);
}

template <class P, class Each>
void members::object(P&& pointer, const Each& each, location where) {
  array(std::forward<P>(pointer), 1, each, where);
}

template <class P>
void members::string(P&& pointer, location where) {
  using U = std::remove_cv_t<detail::element_t<P>>;
  static_assert(std::is_integral_v<U>,
                "ferry: m.string takes a pointer to characters. For a char**, give m.array an "
                "each that calls m.string");
  if constexpr (std::is_integral_v<U>) {
    detail::list_until<U>(
        scope_, detail::role_of<const U>, detail::slot_of(std::forward<P>(pointer)),
        [](U character) { return character == U{}; }, where);
  }
}

template <class P, class IsLast>
void members::until(P&& pointer, const IsLast& is_last, location where) {
  using U = detail::element_t<P>;
  const void* const slot = detail::slot_of(std::forward<P>(pointer));
  if constexpr (std::is_class_v<IsLast>) {
    detail::list_until<U>(scope_, detail::role_of<U>, slot, is_last, where);
  } else {
    detail::list_until<U>(
        scope_, detail::role_of<U>, slot, [&](const U& element) -> bool { return is_last(element); }, where);
  }
}

template <class P>
[[gnu::always_inline]] inline void members::link(P&& pointer, location where) {
  detail::list_pointer(scope_, detail::bare_role<detail::role::verb::link>, detail::slot_of(std::forward<P>(pointer)),
                       0, where);
}

template <class P>
void members::on_device(P&& pointer, location where) {
  detail::list_pointer(scope_, detail::bare_role<detail::role::verb::on_device>,
                       detail::slot_of(std::forward<P>(pointer)), 0, where);
}

template <class X>
void members::keep(X&& value, location where) {
  detail::list_whole_member<detail::role::verb::keep>(scope_, {std::forward<X>(value), where});
}

template <class... More>
void members::skip(detail::located_member first, More&&... more) {
  detail::list_whole_member<detail::role::verb::skip>(scope_, first);
  (skip({std::forward<More>(more), first.where}), ...);
}

template <class X>
[[gnu::always_inline]] inline void members::member(X&& embedded, location where) {
  detail::require_member<X>();
  if (scope_.admit(__builtin_addressof(embedded), sizeof(embedded), where)) {
    detail::describe_object<std::remove_cvref_t<X>>(scope_.listener(), embedded, scope_.owned());
  }
}

template <class X, class Y, class... More>
  requires(!std::is_same_v<std::remove_cvref_t<Y>, detail::location>)
void members::member(X&& first, Y&& second, More&&... more) {
  member(std::forward<X>(first), location{});
  member(std::forward<Y>(second), location{});
  (member(std::forward<More>(more), location{}), ...);
}

template <class B, class X>
void members::base(X&& whole, location where) {
  detail::require_member<X>();
  using derived_type = std::remove_cvref_t<X>;
  static_assert(std::is_base_of_v<B, derived_type>, "ferry: m.base<B>(x) needs B to be a base class of x");
  static_assert(
      !detail::virtual_base_of<B, derived_type>,
      "ferry: a virtual base cannot be copied to the device. Inherit without `virtual`, or hold it as a member");
  const B& part = (const B&)whole;  // NOLINT: only this cast reaches a private base
  if (scope_.admit(__builtin_addressof(part), std::is_empty_v<B> ? 0 : sizeof(B), where)) {
    detail::describe_members<B>(scope_.listener(), part, scope_.owned());
  }
}

template <class X, class U, class N>
void members::hidden(X&& owner, U* elements, const N& count, location where) {
  const detail::located_member hiding(std::forward<X>(owner), where);
  if (!scope_.admit(hiding.address, hiding.bytes, where)) return;
  if constexpr (detail::instance_of<std::remove_reference_t<X>, std::shared_ptr>) {
    const auto* const words = static_cast<const std::byte*>(const_cast<const void*>(hiding.address));
    detail::list_host_state<detail::substitute::control_block>(scope_.listener(), words + sizeof(void*), sizeof(void*));
  }
  if (elements == nullptr) return;
  detail::listing call{.as = &detail::hidden_role<std::remove_cv_t<U>>,
                       .slot = nullptr,
                       .target = elements,
                       .count = 0,
                       .where = where,
                       .owned = true};
  detail::watch_count(scope_, count);
  if (!detail::to_count(scope_, count, where, call.count)) return;
  const bool attached = call.count == 0 || scope_.runs_on_to(elements);
  if (!detail::list_hidden(scope_.listener(), const_cast<const void*>(hiding.address), hiding.bytes, call, attached)) {
    scope_.report(detail::mistake::cause::hides_nothing, where);
  }
}

}  // namespace ferry
