#pragma once

// How one listed member is written down.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "record/place.hpp"
#include "support/address.hpp"

namespace ferry::detail {

/// What many edges have in common: one call in a description.
struct site {
  static constexpr int index_bits = 12;

  /// The bits of an array's size that an edge has no room for.
  static constexpr std::size_t high_bits = ~((std::size_t{1} << 29) - 1);

  const role* as;
  location where;

  /// The quick way to an edge: for fewer than `quick_count` elements, its head is one of these and the target.
  std::size_t quick_count;
  std::size_t replay_count;  ///< With fewer elements, its size is in the edge.
  std::uint64_t array_head;
  std::uint64_t null_head;
  size_divisor by_size;  ///< For `quick_object`.
  std::uint32_t element_bytes;
  std::uint32_t size_flags;

  std::uint16_t index;
  std::uint16_t alternative;  ///< The site that last came when this one was expected.
  bool quick_object;          ///< One element is a short array of holders.
  bool owned;
  bool lists_holders;
  std::size_t follower_offset;  ///< From this site, in bytes, to the one that first came after it.

  std::size_t high_bytes;
  std::size_t lone_bytes;  ///< What is pulled of an array of one element.
  std::size_t alignment;
  std::ptrdiff_t extra;
  std::ptrdiff_t delta;  ///< From the array's start to where the slot points.
  std::array<companion, 2> companions;
  address device_vtable;  ///< 0 where the host's serves.

  /// Its edges may lead to pointer-free arrays on the host.
  [[nodiscard]] bool lists_payload() const { return as->does <= role::verb::rows && !lists_holders; }

  [[nodiscard]] bool lists_growables() const { return as->grows != nullptr; }
};

/// One listed member of one element.
///
///     head  | 4: placement | 12: site | 48: target                   |
///     size  | unusual_room | unusual_slot | two_ends | 29: low bytes |
struct edge {
  /// For the roots, and for an array that no word points at.
  static constexpr std::uint32_t no_slot = UINT32_MAX;

  /// Flags in `size`. With none of them, as most edges are, the site need not be looked at.
  static constexpr std::uint32_t two_ends = 1U << 29;      ///< The next two words hold its end, as in a vector.
  static constexpr std::uint32_t unusual_slot = 1U << 30;  ///< The slot is missing, or is not simply the array's start.
  static constexpr std::uint32_t unusual_room = 1U << 31;  ///< Its alignment, or the rest of its size, is in the site.

  static constexpr int kind_shift = address_bits + site::index_bits;

  std::uint64_t head;  ///< The target, the site's index and the placement.
  std::uint32_t slot;  ///< In the block's strip.
  std::uint32_t size;

  static constexpr std::uint64_t head_for(placement how, std::size_t site_index) {
    return (static_cast<std::uint64_t>(how) << kind_shift) | (site_index << address_bits);
  }

  /// For `compact_array`.
  static constexpr bool comes_in_runs = false;
  /// Of the words of the next, from those of one: its slot is near.
  static std::array<std::uint64_t, 2> forecast(const std::array<std::uint64_t, 2>& words) {
    return {0, words[1] & UINT32_MAX};
  }

  [[nodiscard]] address target() const { return head & address_mask; }
  [[nodiscard]] std::size_t site_index() const { return (head >> address_bits) & ((1U << site::index_bits) - 1); }
  [[nodiscard]] placement how() const { return static_cast<placement>(head >> kind_shift); }
  [[nodiscard]] std::uint32_t low_bytes() const { return size & (two_ends - 1); }
  [[nodiscard]] std::size_t bytes(const site& from) const { return from.high_bytes | low_bytes(); }
  [[nodiscard]] bool is_empty() const { return (size & ~(two_ends | unusual_slot)) == 0; }

  /// Its `low_bytes` are all its bytes, and it has the least alignment.
  [[nodiscard]] bool is_short() const { return (size & ~(two_ends | unusual_slot)) < long_array_bytes; }

  /// What a short array takes, with the padding after it.
  [[nodiscard]] std::size_t short_room() const {
    return (size + std::uint32_t{array_alignment - 1}) & (two_ends - array_alignment);
  }
};

static_assert(sizeof(edge) == 16);

/// Where an array goes if its section is filled up to `cursor`, which moves on and stays aligned for short arrays.
[[gnu::always_inline]] inline interval take_room(address& cursor, const edge& listed, const site* sites) {
  interval taken{cursor, cursor + listed.low_bytes()};
  if (!listed.is_short()) [[unlikely]] {
    const site& from = sites[listed.site_index()];
    const std::size_t bytes = listed.bytes(from);
    taken.begin = align_up(cursor, alignment_for(from.alignment, bytes));
    taken.end = taken.begin + bytes;
  }
  cursor = align_up(taken.end, array_alignment);
  return taken;
}

/// Gives arrays their offsets in visiting order: each follows the one before in its section.
class section_cursors {
 public:
  explicit section_cursors(const site* sites) : sites_(sites) {}
  section_cursors(const site* sites, std::span<const address, section_count> starts) : sites_(sites) {
    std::ranges::copy(starts, next_.begin());
  }

  /// For an edge that takes room; or a null one, which gets 0 without a branch.
  [[gnu::always_inline]] interval advance(const edge& listed) {
    return take_room(next_[section_of(listed.how())], listed, sites_);
  }

  [[nodiscard]] address& operator[](placement section) { return next_[section_of(section)]; }

  [[nodiscard]] std::span<const address, section_count> ends() const { return std::span(next_).first<section_count>(); }

 private:
  const site* sites_;
  std::array<address, section_count + 1> next_ = {};
};

}  // namespace ferry::detail
