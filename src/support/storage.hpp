#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <mutex>
#include <span>
#include <type_traits>
#include <vector>

#include "support/pages.hpp"
#include "support/spin_mutex.hpp"

namespace ferry::detail {

/// Arrays of trivial elements that are all freed together. Any thread may take one.
class storage {
 public:
  /// Not initialised.
  template <class T>
  std::span<T> take(std::size_t count, std::size_t alignment = alignof(T)) {
    static_assert(std::is_trivially_copyable_v<T>);
    return {count == 0 ? nullptr : static_cast<T*>(take_bytes(count * sizeof(T), alignment)), count};
  }

  template <class T>
  std::span<std::remove_const_t<T>> keep(std::span<T> values) {
    const auto kept = take<std::remove_const_t<T>>(values.size());
    copy(std::as_writable_bytes(kept), std::as_bytes(values));
    return kept;
  }

  /// All that it holds, used or not.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  /// For bytes that will not be read soon: many go past the cache.
  static void copy(std::span<std::byte> to, std::span<const std::byte> from);

 private:
  void* take_bytes(std::size_t bytes, std::size_t alignment);

  spin_mutex mutex_;
  std::vector<std::unique_ptr<std::byte[]>> small_;
  std::vector<pages> large_;

  /// A large storage fills several pages at once, so that threads do not all wait for one to be faulted in.
  std::array<std::span<std::byte>, 4> free_ = {};
  std::size_t turn_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace ferry::detail
