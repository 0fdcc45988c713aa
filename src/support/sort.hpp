#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "support/growing_array.hpp"

namespace ferry::detail {

template <class Item>
concept keyed = requires(const Item& item) {
  { item.key() } -> std::same_as<std::uint64_t>;
};

/// As a projection, this is inlined where a pointer to the member is not.
inline constexpr auto key_of_item = [](const keyed auto& item) { return item.key(); };

/// Sorts by key. That takes two passes if the keys differ only in 22 adjacent bits, as those in one tile do.
template <keyed Item>
void sort_by_key(std::span<Item> items, growing_array<Item>& scratch) {
  constexpr int widest_digit = 11;
  constexpr std::size_t few = 64;
  if (std::ranges::is_sorted(items, {}, key_of_item)) return;
  std::uint64_t varying = 0;
  for (const Item& item : items) varying |= item.key() ^ items.front().key();
  const int low_shift = std::countr_zero(varying);
  const int bits = std::max(static_cast<int>(std::bit_width(varying)) - low_shift + 1, 0) / 2;
  if (items.size() <= few || bits > widest_digit || items.size() > UINT32_MAX) {
    std::ranges::sort(items, {}, key_of_item);
    return;
  }

  const std::size_t digits = std::size_t{1} << bits;
  const auto low = [=](const Item& item) { return (item.key() >> low_shift) & (digits - 1); };
  const auto high = [=](const Item& item) { return (item.key() >> (low_shift + bits)) & (digits - 1); };
  std::array<std::uint32_t, std::size_t{2} << widest_digit> table;
  std::uint32_t* const by_low = table.data();
  std::uint32_t* const by_high = by_low + digits;
  std::fill_n(by_low, 2 * digits, 0);
  for (const Item& item : items) {
    ++by_low[low(item)];
    ++by_high[high(item)];
  }
  for (std::uint32_t digit = 0, lows = 0, highs = 0; digit != digits; ++digit) {
    lows += std::exchange(by_low[digit], lows);
    highs += std::exchange(by_high[digit], highs);
  }
  scratch.clear();
  scratch.resize(items.size());
  Item* const between = scratch.begin();
  for (const Item item : items) between[by_low[low(item)]++] = item;
  for (const Item item : scratch.span()) items[by_high[high(item)]++] = item;
}

}  // namespace ferry::detail
