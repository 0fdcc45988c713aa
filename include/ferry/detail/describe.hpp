#pragma once

// Runs descriptions. Included by <ferry/members.hpp>, after the class.

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <ferry/detail/builtin.hpp>
#include <ferry/detail/classify.hpp>
#include <ferry/detail/host_state.hpp>
#include <ferry/detail/opaque.hpp>
#include <ferry/detail/polymorphic.hpp>
#include <ferry/detail/scope.hpp>
#include <ferry/members.hpp>

namespace ferry::detail {

struct access {
  static members make(const scope& object) { return members(object); }
  static scope& scope_of(members& m) { return m.scope_; }
};

template <class T>
concept container = !user_described<T> && requires { requires builtin<T>::owns_memory; };

/// A bit for each word of a T where a pointer or container starts. All are set until the first T has been looked at.
template <class T>
inline std::atomic<std::uint64_t> required_words = UINT64_MAX;

/// Runs `description(members&)` with `object` as its scope. If `Checked`, reports what it leaves out.
template <bool Checked, class T, class Description>
[[gnu::always_inline]] inline void within(visitor& listener, const T& object, bool owned,
                                          const Description& description) {
  const void* const start = __builtin_addressof(object);
  if (listener.wants_details()) [[unlikely]]
    listener.enter(start, outline_of<T>);
  const auto run = [&](scope::ledger* large) {
    members m = access::make(scope(listener, start, outline_of<T>, large, owned));
    description(m);
    if constexpr (Checked) {
      scope& described = access::scope_of(m);
      if (described.may_be_incomplete(required_words<T>.load(std::memory_order_relaxed))) [[unlikely]]
        described.check_complete(required_words<T>);
    }
  };
  if constexpr (sizeof(T) > scope::mask_bytes) {
    scope::ledger large;
    run(&large);
  } else {
    run(nullptr);
  }
}

/// Describes `object` but for its vtable pointers, which belong to the complete object.
template <class T>
[[gnu::always_inline]] inline void describe_members(visitor& listener, const T& object, bool owned) {
  if constexpr (plain<T> || pointer_free<T>()) {
    if (listener.wants_details()) [[unlikely]]
      listener.enter(__builtin_addressof(object), outline_of<T>);
  } else if constexpr (user_described<T>) {
    if constexpr (std::is_class_v<T>) refuse_virtual_bases<T>(typename visible_bases<T>::type{});
    within<true>(listener, object, owned, [&](members& m) { lookup::call_description(m, object); });
  } else {
    within<false>(listener, object, owned || container<T>, [&](members& m) { builtin<T>::describe(m, object); });
  }
}

template <class T>
[[gnu::always_inline]] inline void describe_object(visitor& listener, const T& object, bool owned) {
  if constexpr (std::is_polymorphic_v<T>) list_vtables(listener, object);
  detail::list_inherited_state(listener, object);
  describe_members(listener, object, owned);
}

/// The processor's own prefetching stops at the end of each page.
template <class T>
[[gnu::always_inline]] inline void prefetch_beyond(const T& element) {
  constexpr std::size_t distance = 3072;
  constexpr std::size_t line = 64;
  if constexpr (sizeof(T) <= scope::mask_bytes) {
    for (std::size_t at = 0; at < sizeof(T); at += line) {
      __builtin_prefetch(
          reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(__builtin_addressof(element)) + distance + at),
          0, 2);
    }
  }
}

template <class T>
void describe_elements(visitor& listener, const void* first, std::size_t count, const void* /*context*/,
                       std::size_t /*index*/) {
  const T* const elements = static_cast<const T*>(first);
  for (std::size_t i = 0; i != count; ++i) {
    if (count > 1) prefetch_beyond(elements[i]);
    describe_object<T>(listener, elements[i], false);
  }
}

template <class T, class Each>
void describe_with_each(visitor& listener, const void* first, std::size_t count, const void* context,
                        std::size_t index) {
  const Each& each = *static_cast<const Each*>(context);
  const T* const elements = static_cast<const T*>(first);
  for (std::size_t i = 0; i != count; ++i) {
    prefetch_beyond(elements[i]);
    if constexpr (std::is_polymorphic_v<T>) list_vtables(listener, elements[i]);
    detail::list_inherited_state(listener, elements[i]);
    within<true, T>(listener, elements[i], false, [&](members& m) {
      if constexpr (std::is_invocable_v<const Each&, members&, const T&, std::size_t>) {
        each(m, elements[i], index + i);
      } else if constexpr (std::is_invocable_v<const Each&, members&, const T&>) {
        each(m, elements[i]);
      } else {
        static_assert(never<Each>,
                      "ferry: an each must be callable, without changing itself, as each(ferry::members&, const U&) or "
                      "each(ferry::members&, const U&, std::size_t index)");
      }
    });
  }
}

}  // namespace ferry::detail
