#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include "support/pages.hpp"

namespace ferry::detail {

/// A vector of trivial elements that never initialises them, and that moves to pooled pages once it is large.
template <class T>
class growing_array {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  growing_array() = default;
  growing_array(const growing_array&) = delete;
  growing_array& operator=(const growing_array&) = delete;
  ~growing_array() = default;

  [[nodiscard]] T* begin() const { return begin_; }
  [[nodiscard]] T* end() const { return end_; }
  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(end_ - begin_); }
  [[nodiscard]] bool empty() const { return end_ == begin_; }
  [[nodiscard]] bool has_room() const { return end_ != limit_; }
  [[nodiscard]] T& operator[](std::size_t index) const { return begin_[index]; }
  [[nodiscard]] T& back() const { return end_[-1]; }
  [[nodiscard]] std::span<T> span() const { return {begin_, end_}; }

  [[gnu::always_inline]] void push_back(const T& value) {
    if (end_ == limit_) [[unlikely]]
      grow(size() + 1);
    *end_++ = value;
  }

  void append(std::span<const T> values) {
    const std::size_t before = size();
    resize(before + values.size());
    std::ranges::copy(values, begin_ + before);
  }

  void resize(std::size_t count) {
    reserve(count);
    end_ = begin_ + count;
  }

  void reserve(std::size_t count) {
    if (count > static_cast<std::size_t>(limit_ - begin_)) grow(count);
  }

  void clear() { end_ = begin_; }

 private:
  static constexpr std::size_t smallest_bytes = 960;
  static constexpr std::size_t largest_heap_bytes = std::size_t{64} * 1024;

  [[gnu::noinline]] void grow(std::size_t count) {
    const std::size_t used = size();
    std::size_t bytes = std::max({count * sizeof(T), used * sizeof(T) * 4, smallest_bytes});
    std::unique_ptr<std::byte[]> heap;
    pages large;
    if (bytes <= largest_heap_bytes) {
      heap = std::make_unique_for_overwrite<std::byte[]>(bytes);
    } else {
      large = pages(std::max(count, used * 2) * sizeof(T));
      bytes = large.size();
    }
    T* const first = reinterpret_cast<T*>(heap ? heap.get() : large.data());
    std::copy_n(begin_, used, first);
    heap_ = std::move(heap);
    large_ = std::move(large);
    begin_ = first;
    end_ = first + used;
    limit_ = first + (bytes / sizeof(T));
  }

  T* begin_ = nullptr;
  T* end_ = nullptr;
  T* limit_ = nullptr;
  std::unique_ptr<std::byte[]> heap_;
  pages large_;
};

}  // namespace ferry::detail
