#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "support/address.hpp"
#include "support/page_table.hpp"
#include "support/storage.hpp"

namespace ferry::detail::downloading {

/// The bytes that one word of a bitmap stands for.
inline constexpr std::size_t line_size = 64;
inline constexpr std::size_t page_lines = page_size / line_size;

/// A bit for each byte of a page.
using page_bitmap = std::array<std::uint64_t, page_lines>;

inline bool has_byte(const page_bitmap& bits, address place) {
  return (bits[place % page_size / line_size] >> (place % line_size) & 1) != 0;
}

/// Calls `use(address)` for each byte in the bitmap of the page at `first`.
template <class Use>
void for_each_byte(const page_bitmap& bits, address first, const Use& use) {
  for (std::size_t line = 0; line != page_lines; ++line) {
    for (std::uint64_t left = bits[line]; left != 0; left &= left - 1) {
      use(first + (line * line_size) + static_cast<address>(std::countr_zero(left)));
    }
  }
}

/// Calls `use(interval)` for each run of adjacent bytes in the bitmap of the page at `first`.
template <class Use>
void for_each_run(const page_bitmap& bits, address first, const Use& use) {
  bool inside = false;
  address begin = 0;
  for (std::size_t line = 0; line != page_lines; ++line) {
    for (std::uint64_t edges = bits[line] ^ (bits[line] << 1 | (inside ? 1 : 0)); edges != 0; edges &= edges - 1) {
      const address edge = first + (line * line_size) + static_cast<address>(std::countr_zero(edges));
      if (inside) use(interval{begin, edge});
      begin = edge;
      inside = !inside;
    }
  }
  if (inside) use(interval{begin, first + page_size});
}

/// Whether other threads may be adding to a set. A thread on its own is spared the atomic instructions.
enum class company : std::uint8_t { alone, shared };

/// A set of device addresses. Overlaps and cycles need no special care: a byte is in it or is not.
class byte_set {
 public:
  explicit byte_set(storage& memory) : memory_(&memory), pages_(memory) {}

  /// The page that one thread added to last.
  struct recent_page {
    address first = 0;
    page_bitmap* bits = nullptr;
  };

  /// Returns the shortest run of whole lines, cut to `bytes`, that holds every byte that was new. `bytes` is not empty.
  [[gnu::always_inline]] interval add(interval bytes, company threads, recent_page& recent) {
    const address second_line = (bytes.begin | (line_size - 1)) + 1;
    if (bytes.end > second_line + line_size || page_of(bytes.begin) != page_of(bytes.end - 1))
      return add_lines(bytes, threads);
    if (recent.bits == nullptr || page_of(bytes.begin) != recent.first) {
      page_bitmap* const found = pages_.find(bytes.begin);
      recent = {page_of(bytes.begin), found != nullptr ? found : &make_page(bytes.begin)};
    }
    if (bytes.end <= second_line) return add_in_line(*recent.bits, bytes, threads) ? bytes : interval{};
    return {add_in_line(*recent.bits, {bytes.begin, second_line}, threads) ? bytes.begin : second_line,
            add_in_line(*recent.bits, {second_line, bytes.end}, threads) ? bytes.end : second_line};
  }

  interval add(interval bytes, company threads) {
    recent_page none;
    return add(bytes, threads, none);
  }

  void add(address place, company threads) { add({place, place + 1}, threads); }

  [[nodiscard]] bool contains(interval bytes) const;

  /// Not while others add.
  [[nodiscard]] const page_table<page_bitmap>& pages() const { return pages_; }

 private:
  static std::uint64_t mask_in_line(interval bytes) {
    return ~std::uint64_t{0} >> (line_size - bytes.size()) << (bytes.begin % line_size);
  }

  [[gnu::always_inline]] static bool add_in_line(page_bitmap& bits, interval bytes, company threads) {
    const std::uint64_t mask = mask_in_line(bytes);
    const std::atomic_ref line(bits[bytes.begin % page_size / line_size]);
    const std::uint64_t before = line.load(std::memory_order_relaxed);
    if ((before & mask) == mask) return false;
    // Two threads may both find the bytes new. That costs a repeated description and no more.
    if (threads == company::alone || bytes.size() == line_size) {
      line.store(before | mask, std::memory_order_release);
    } else {
      line.fetch_or(mask, std::memory_order_release);
    }
    return true;
  }

  interval add_lines(interval bytes, company threads);
  page_bitmap& make_page(address place);

  storage* memory_;
  page_table<page_bitmap> pages_;
};

}  // namespace ferry::detail::downloading
