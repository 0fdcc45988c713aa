#pragma once

// unique_ptr, shared_ptr and weak_ptr. Reference counts stay on the host.

#include <type_traits>

#include <ferry/detail/std/container.hpp>

namespace ferry::detail {

template <class T>
[[gnu::always_inline]] inline void list_pointee([[maybe_unused]] members& m,
                                                [[maybe_unused]] std::remove_extent_t<T>* const& pointer) {
  if constexpr (std::is_array_v<T> || std::is_void_v<T>) {
    static_assert(never<T>,
                  "ferry: a smart pointer to an array, or to void, does not know its length. Use std::vector, or "
                  "list it in its owner's description with m.hidden(x.pointer, x.pointer.get(), x.count)");
  } else {
    detail::list_one<T>(m, pointer);
  }
}

template <class T>
void list_control_block(members& m, const libstdcxx::shared_words<T>& words) {
  detail::list_host_state<substitute::control_block>(access::scope_of(m).listener(),
                                                     static_cast<const void*>(&words.control), sizeof(words.control));
}

template <class T, class Deleter>
struct builtin<std::unique_ptr<T, Deleter>> : owning_type {
  [[gnu::always_inline]] static void describe(members& m, const std::unique_ptr<T, Deleter>& pointer) {
    detail::list_pointee<T>(m, detail::open_container(m, pointer).object);
  }
};

template <class T>
struct builtin<std::shared_ptr<T>> : owning_type {
  static void describe(members& m, const std::shared_ptr<T>& pointer) {
    const auto& words = detail::open_container(m, pointer);
    detail::list_pointee<T>(m, words.object);
    detail::list_control_block(m, words);
  }
};

template <class T>
struct builtin<std::weak_ptr<T>> : owning_type {
  static void describe(members& m, const std::weak_ptr<T>& pointer) {
    const auto& words = detail::open_container(m, pointer);
    // A copy from the device has no control block. Its pointer is null if it had expired.
    if (words.control != nullptr && pointer.expired()) {
      m.skip({words.object, location{}}, words.control);
    } else {
      m.link(words.object, location{});
      detail::list_control_block(m, words);
    }
  }
};

}  // namespace ferry::detail
