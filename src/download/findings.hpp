#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <vector>

#include <ferry/detail/element_type.hpp>

#include "support/address.hpp"
#include "support/byte_set.hpp"
#include "support/storage.hpp"

namespace ferry::detail::downloading {

/// Bytes that differ in the snapshot from what the device holds.
struct patch {
  enum class kind : std::uint8_t {
    word,           ///< It holds `value`.
    zeros,          ///< As many as `value`.
    unused,         ///< An end of an empty array at `value`: null, unless a link leads there too.
    control_block,  ///< The one that owns the snapshot's memory.
  };

  kind is;
  address at;
  address value;

  friend bool operator==(const patch&, const patch&) = default;
};

/// The allocations of other mirrors. A link into one stays a device address.
struct left_memory {
  std::vector<interval> others;
  std::vector<interval> own;  ///< One may start where another's ends.

  [[nodiscard]] bool holds(address place) const {
    return std::ranges::any_of(others, [&](interval one) { return place - one.begin <= one.size(); }) &&
           std::ranges::none_of(own, [&](interval one) { return one.contains(place); });
  }
};

/// All that a search learns of a structure, in the device's addresses. Any thread may add to the sets.
class findings {
 public:
  /// The bytes that the snapshot needs. Elements with a description of their own are kept apart by type, so that the
  /// set also tells which have been described. The rest are under null.
  byte_set& reached(const element_type* type) {
    const std::scoped_lock lock(mutex_);
    return reached_.try_emplace(type, memory).first->second;
  }

  [[nodiscard]] const std::map<const element_type*, byte_set>& all_reached() const { return reached_; }

  storage memory;
  left_memory left;

  /// The first byte of each pointer that must be translated.
  byte_set pointers{memory};

  /// Where the user's links lead.
  byte_set link_targets{memory};

  /// Lists from each thread. Substitutes are applied last, as a description may have skipped the same bytes.
  std::vector<std::vector<patch>> patches;
  std::vector<std::vector<patch>> substitutes;

  /// An each has met elements for a second time, so the same patches may come again and again.
  std::atomic<bool> repeats = false;

  /// The largest among the types reached.
  std::size_t alignment = 1;

  /// What leads to the first root; 0 if there is none.
  address root = 0;

 private:
  std::mutex mutex_;
  std::map<const element_type*, byte_set> reached_;
};

}  // namespace ferry::detail::downloading
