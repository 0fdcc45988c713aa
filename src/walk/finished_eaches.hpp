#pragma once

#include <cstddef>
#include <map>
#include <tuple>

#include <ferry/detail/visitor.hpp>

#include "support/address.hpp"
#include "support/interval_union.hpp"
#include "walk/each_digest.hpp"

namespace ferry::detail {

/// One thread's memory of the elements that a pure `each` has been through, so that shared tables and sliding windows
/// cost only what is new.
class finished_eaches {
 public:
  /// Going through a short table again costs less than remembering it. But an `each` inside others may be one of
  /// exponentially many ways to the same element.
  static bool is_worthwhile(const listing& call, std::size_t depth) {
    constexpr std::size_t long_table = 32;
    return is_pure(call) && (call.count >= long_table || depth >= 2);
  }

  /// Calls `run(interval)` for the parts of a pure listing's array that are new. They count as finished only
  /// afterwards, so that a cycle is still found to be endless.
  template <class Run>
  void run_new(const listing& call, interval bytes, const Run& run) {
    const each_call& each = *call.each;
    interval_union& finished = finished_[{reinterpret_cast<address>(each.describe), address_of(each.function),
                                          call.as->does == role::verb::rows ? call.extra : 0,
                                          each.takes_index ? bytes.begin : bytes.begin % call.as->type->size}];
    for (interval part = clip(finished.gap_from(bytes.begin), bytes); part.size() != 0;
         part = clip(finished.gap_from(part.end), bytes)) {
      run(part);
    }
    finished.add(bytes);
  }

 private:
  /// By the `each`, the length of rows, and what decides an element's bounds and index.
  std::map<std::tuple<address, address, std::ptrdiff_t, address>, interval_union> finished_;
};

}  // namespace ferry::detail
