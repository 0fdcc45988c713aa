#pragma once

// `ferry::grow` changes the size of what `m.growable` lists, in a kernel or on the host. It never allocates.

#include <cstddef>
#include <cstring>
#include <new>
#include <type_traits>

#include <ferry/detail/atomic_add.hpp>
#include <ferry/detail/config.hpp>
#include <ferry/detail/std/libstdcxx.hpp>

namespace ferry {

/// `Size` is the member that says how many elements are live: an integer, or a pointer to their end.
template <class T, class Size>
class grower {
  static_assert(std::is_trivially_copyable_v<T> && !std::is_const_v<T>,
                "ferry: grow takes trivially copyable elements that are not const");
  static constexpr bool by_end = std::is_pointer_v<Size>;
  using word = std::conditional_t<sizeof(Size) == sizeof(unsigned), unsigned, unsigned long long>;
  static constexpr word step = by_end ? sizeof(T) : 1;

 public:
  /// `room` is in elements for an integer, and in bytes for a pointer, so that appending never divides.
  FERRY_HOST_DEVICE grower(T* first, Size& size, std::size_t room) : first_(first), size_(&size), room_(room) {}

  /// False if it is full. Many threads may call it at once, while none reads the size or the elements.
  [[nodiscard]] FERRY_HOST_DEVICE bool try_push_back(const T& value) const {
    auto* const counter = reinterpret_cast<word*>(size_);
    const std::size_t taken = detail::atomic_add(counter, step) - (by_end ? reinterpret_cast<std::size_t>(first_) : 0);
    if (taken >= room_) {
      // Only a thread that finds it full steps back, so the size never again falls below the capacity.
      detail::atomic_add(counter, word{0} - step);
      return false;
    }
    ::new (static_cast<void*>(reinterpret_cast<char*>(first_) + (taken * (sizeof(T) / step)))) T(value);
    return true;
  }

  /// The rest are for one thread at a time. An empty one stays empty.
  FERRY_HOST_DEVICE void pop_back() const {
    if (size() != 0) --*size_;
  }

  FERRY_HOST_DEVICE void clear() const { set_size(0); }

  /// New elements are all zero bytes. False, with nothing changed, if there is no room.
  FERRY_HOST_DEVICE bool try_resize(std::size_t count) const {  // NOLINT(modernize-use-nodiscard): shrinking succeeds
    if (count > capacity()) return false;
    if (count > size()) memset(static_cast<void*>(first_ + size()), 0, (count - size()) * sizeof(T));
    set_size(count);
    return true;
  }

  [[nodiscard]] FERRY_HOST_DEVICE std::size_t size() const {
    if constexpr (by_end) {
      return static_cast<std::size_t>(*size_ - first_);
    } else {
      return static_cast<std::size_t>(*size_);
    }
  }

  [[nodiscard]] FERRY_HOST_DEVICE std::size_t capacity() const { return room_ / step; }

 private:
  FERRY_HOST_DEVICE void set_size(std::size_t count) const {
    if constexpr (by_end) {
      *size_ = first_ + count;
    } else {
      *size_ = static_cast<Size>(count);
    }
  }

  T* first_;
  Size* size_;
  std::size_t room_;
};

/// An ordinary host vector's room is its `capacity()`.
template <class T, class Allocator>
[[nodiscard]] FERRY_HOST_DEVICE grower<T, T*> grow(std::vector<T, Allocator>& vector) {
  static_assert(detail::libstdcxx::addressable<T>);
  auto& words = const_cast<detail::libstdcxx::vector_words<T>&>(detail::libstdcxx::words_of(vector));
  return {words.begin, words.end,
          reinterpret_cast<std::size_t>(words.capacity_end) - reinterpret_cast<std::size_t>(words.begin)};
}

/// A null pointer has no room.
template <class T, class Size, class N>
[[nodiscard]] FERRY_HOST_DEVICE grower<T, Size> grow(T* first, Size& size, N capacity) {
  static_assert(std::is_integral_v<Size> && !std::is_const_v<Size> &&
                    (sizeof(Size) == sizeof(unsigned) || sizeof(Size) == sizeof(unsigned long long)),
                "ferry: the size of a growable must be a 32- or 64-bit integer, which kernels can change atomically");
  return {first, size, first != nullptr && capacity > 0 ? static_cast<std::size_t>(capacity) : 0};
}

}  // namespace ferry
