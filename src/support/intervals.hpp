#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <utility>
#include <vector>

#include "support/address.hpp"

namespace ferry::detail {

inline bool covers(interval outer, interval inner) { return outer.begin <= inner.begin && inner.end <= outer.end; }

/// Moves both ends outwards to multiples of `unit`, a power of two.
inline interval round_out(interval bytes, std::size_t unit) {
  return {bytes.begin & ~(unit - 1), align_up(bytes.end, unit)};
}

/// Calls `use(interval)` for each piece of `bytes`, cut at the multiples of `unit`, a power of two.
template <class Use>
void for_each_piece(interval bytes, std::size_t unit, const Use& use) {
  while (bytes.begin != bytes.end) {
    const address cut = std::min(bytes.end, (bytes.begin | (unit - 1)) + 1);
    use(interval{bytes.begin, cut});
    bytes.begin = cut;
  }
}

/// Sorts items by `family` and by their interval `bytes`, and joins those of one family that overlap or touch.
template <class Item, class Bytes, class Family>
void join_meeting(std::vector<Item>& items, Bytes bytes, Family family) {
  const auto order = [&](const Item& one) {
    return std::pair(std::invoke(family, one), std::invoke(bytes, one).begin);
  };
  if (!std::ranges::is_sorted(items, {}, order)) std::ranges::sort(items, {}, order);
  std::size_t kept = 0;
  for (const Item& one : items) {
    interval* const last = kept == 0 ? nullptr : &std::invoke(bytes, items[kept - 1]);
    if (last != nullptr && order(items[kept - 1]).first == order(one).first && order(one).second <= last->end) {
      last->end = std::max(last->end, std::invoke(bytes, one).end);
    } else {
      items[kept++] = one;
    }
  }
  items.resize(kept);
}

inline void join_meeting(std::vector<interval>& all) {
  join_meeting(all, std::identity{}, [](interval /*one*/) { return 0; });
}

/// Whether any of the intervals, which are in order and apart, has a byte in common with `bytes`.
inline bool any_meets(const std::vector<interval>& all, interval bytes) {
  const auto next = std::ranges::upper_bound(all, bytes.begin, {}, &interval::end);
  return next != all.end() && next->begin < bytes.end;
}

}  // namespace ferry::detail
