#pragma once

#include <cstddef>
#include <cstdint>

#include <ferry/detail/atomic_add.hpp>
#include <ferry/detail/config.hpp>

namespace ferry {
namespace detail {

/// They lie where the copy does.
struct arena_counters {
  unsigned long long asked;      ///< Bytes.
  unsigned long long overdrawn;  ///< Those of them that another thread had just taken.
  unsigned long long refused;    ///< Requests.
};

}  // namespace detail

/// What kernels have done with an arena since it was last freed.
struct arena_stats {
  std::size_t used = 0;     ///< Bytes that they have taken.
  std::size_t refused = 0;  ///< Requests that got null for lack of room.
};

/// A mirror's spare bytes, to pass to kernels by value. A whole `push` or `update` makes them all available again.
class arena {
 public:
  arena() = default;
  arena(detail::arena_counters* counters, std::byte* first, std::size_t capacity)
      : counters_(counters), first_(first), capacity_(capacity) {}

  /// Room for `count` elements, not initialised, or null if `count` is 0 or too little is left. Any thread may call it.
  template <class U>
  [[nodiscard]] FERRY_HOST_DEVICE U* allocate(std::size_t count) const {
    if (count == 0 || counters_ == nullptr) return nullptr;
    void* const taken = count <= capacity_ / sizeof(U) ? take(count * sizeof(U), alignof(U)) : nullptr;
    if (taken == nullptr) detail::atomic_add(&counters_->refused, 1ULL);
    return static_cast<U*>(taken);
  }

 private:
  /// The counter moves in these steps, so one atomic addition serves any ordinary alignment.
  static constexpr std::size_t step = 8;

  [[nodiscard]] FERRY_HOST_DEVICE void* take(std::size_t bytes, std::size_t alignment) const {
    const unsigned long long size = ((bytes + step - 1) / step * step) + (alignment > step ? alignment - step : 0);
    // Looking first lets a small request succeed after a large one was refused.
    if (detail::atomic_add(&counters_->asked, 0ULL) + size > capacity_) return nullptr;
    const unsigned long long offset = detail::atomic_add(&counters_->asked, size);
    if (offset + size > capacity_) {
      detail::atomic_add(&counters_->overdrawn, size);
      return nullptr;
    }
    std::byte* const place = first_ + offset;
    return place + (-reinterpret_cast<std::uintptr_t>(place) & (alignment - 1));
  }

  detail::arena_counters* counters_ = nullptr;
  std::byte* first_ = nullptr;
  std::size_t capacity_ = 0;
};

}  // namespace ferry
