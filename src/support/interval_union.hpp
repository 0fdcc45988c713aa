#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>

#include "support/address.hpp"
#include "support/intervals.hpp"

namespace ferry::detail {

/// The union of some intervals, at a cost that does not depend on their lengths.
class interval_union {
 public:
  /// Adds `bytes`, which are not empty, and calls `fresh(interval)` for each part that is new. That may not add more.
  template <class Fresh>
  void add(interval bytes, const Fresh& fresh) {
    if (covers(last_, bytes)) return;
    const auto first = begins_.lower_bound(bytes.begin);
    auto next = first;
    address done = bytes.begin;
    for (; next != begins_.end() && next->second <= bytes.end; ++next) {
      if (done < next->second) fresh(interval{done, next->second});
      done = next->first;
    }
    if (done < bytes.end) fresh(interval{done, bytes.end});

    last_ = {first != next ? std::min(first->second, bytes.begin) : bytes.begin, std::max(done, bytes.end)};
    if (first != next && first->first == last_.end) {
      first->second = last_.begin;
    } else {
      begins_.emplace_hint(begins_.erase(first, next), last_.end, last_.begin);
    }
  }

  void add(interval bytes) {
    add(bytes, [](interval /*fresh*/) {});
  }

  /// The joined interval that holds `place`; empty if there is none.
  [[nodiscard]] interval around(address place) const {
    const auto next = begins_.upper_bound(place);
    return next != begins_.end() && next->second <= place ? interval{next->second, next->first} : interval{};
  }

  /// The first stretch, from `place` on, that is not in the union.
  [[nodiscard]] interval gap_from(address place) const {
    auto next = begins_.upper_bound(place);
    if (next != begins_.end() && next->second <= place) place = (next++)->first;
    return {place, next != begins_.end() ? next->second : UINTPTR_MAX};
  }

 private:
  /// By their ends. No two touch.
  std::map<address, address> begins_;
  interval last_ = {};
};

}  // namespace ferry::detail
