#pragma once

#include <algorithm>
#include <cstddef>

#include "support/address.hpp"

namespace ferry::detail {

inline constexpr std::size_t cache_line = 64;

/// How many arrays ahead to prefetch, and how many bytes ahead within a long one.
inline constexpr std::size_t prefetch_distance = 32;
inline constexpr std::size_t prefetch_bytes = 2048;

/// Into the second-level cache, which can have more misses in flight than the first.
[[gnu::always_inline]] inline void prefetch_line(address place) { __builtin_prefetch(bytes_at(place), 0, 2); }

/// Also takes the line from the other cores. GCC would do that only for a named processor.
[[gnu::always_inline]] inline void prefetch_to_write(const void* place) {
#ifdef __x86_64__
  asm("prefetchw (%0)" : : "r"(place));
#else
  __builtin_prefetch(place, 1);
#endif
}

[[gnu::always_inline]] inline void prefetch_array(address host, std::size_t bytes) {
  const std::size_t last = std::min(bytes - static_cast<std::size_t>(bytes != 0), 3 * cache_line);
  prefetch_line(host);
  prefetch_line(host + (last / 2));
  prefetch_line(host + last);
}

}  // namespace ferry::detail
