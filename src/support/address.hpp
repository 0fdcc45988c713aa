#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace ferry::detail {

/// Host and device addresses are compared, sorted and packed as numbers.
using address = std::uintptr_t;

/// User-space addresses fit in this many bits on x86-64 and AArch64.
inline constexpr int address_bits = 48;
inline constexpr address address_mask = (address{1} << address_bits) - 1;

inline address address_of(const void* pointer) { return reinterpret_cast<address>(pointer); }

inline std::byte* bytes_at(address place) { return reinterpret_cast<std::byte*>(place); }

/// Pointer members of packed structs may be unaligned.
inline address load_word(const void* slot) {
  address value = 0;
  std::memcpy(&value, slot, sizeof(value));
  return value;
}

inline std::uint32_t load_half(const void* slot) {
  std::uint32_t value = 0;
  std::memcpy(&value, slot, sizeof(value));
  return value;
}

inline void store_word(void* slot, address value) { std::memcpy(slot, &value, sizeof(value)); }

constexpr std::size_t align_up(std::size_t value, std::size_t alignment) {
  return (value + alignment - 1) & ~(alignment - 1);
}

constexpr std::size_t divide_up(std::size_t value, std::size_t divisor) { return (value + divisor - 1) / divisor; }

/// Divides addresses by multiplying, which is several times quicker.
class size_divisor {
 public:
  static constexpr bool serves(std::size_t size) { return size > 1 && size >> (64 - address_bits) == 0; }

  size_divisor() = default;
  explicit size_divisor(std::size_t size) : size_(size), reciprocal_((UINT64_MAX / size) + 1) {}

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t divide(address place) const {
    return static_cast<std::size_t>((static_cast<__uint128_t>(place) * reciprocal_) >> 64);
  }

 private:
  std::size_t size_ = 0;
  std::uint64_t reciprocal_ = 0;
};

/// The addresses from `begin` up to, but not including, `end`.
struct interval {
  address begin;
  address end;

  [[nodiscard]] std::size_t size() const { return end - begin; }
  [[nodiscard]] bool contains(address place) const { return place - begin < size(); }

  friend bool operator==(interval, interval) = default;
};

/// The part of `bytes` that lies in `window`; empty if there is none.
inline interval clip(interval bytes, interval window) {
  const address begin = std::max(bytes.begin, window.begin);
  return {begin, std::max(begin, std::min(bytes.end, window.end))};
}

}  // namespace ferry::detail
