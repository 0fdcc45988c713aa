#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "support/storage.hpp"
#include "support/team.hpp"
#include "walk/record.hpp"

namespace ferry::detail {

/// Pointer-free host bytes, and their offset from the base of their list.
class piece {
 public:
  static constexpr std::size_t widest_padding = (std::size_t{1} << (64 - address_bits)) - 1;

  piece() = default;
  piece(address host, std::size_t padding, std::size_t offset, std::size_t bytes)
      : host_and_padding_(host | (padding << address_bits)),
        offset_and_bytes_(offset | (bytes << place::offset_bits)) {}

  [[nodiscard]] address host() const { return host_and_padding_ & address_mask; }
  [[nodiscard]] std::size_t offset() const { return offset_and_bytes_ & place::offset_mask; }
  [[nodiscard]] std::size_t bytes() const { return offset_and_bytes_ >> place::offset_bits; }

  /// Unused device bytes just before it, which may be sent along.
  [[nodiscard]] std::size_t padding() const { return host_and_padding_ >> address_bits; }

 private:
  std::uint64_t host_and_padding_;
  std::uint64_t offset_and_bytes_;
};

/// Pieces that are staged together, one after another with their padding.
struct piece_list {
  std::span<piece> pieces;
  std::size_t base;
  std::size_t staged_bytes;
  flow moves;
};

/// Where everything goes in the one allocation.
///
/// If no two arrays overlap or touch, they stay in visiting order, and `bases` says it all. Otherwise the layout is
/// merged: arrays that meet form regions, in the order of their host addresses, and each edge and slice has a place.
struct layout {
  /// The places of a null or skipped member, when its own description stands, and when the host's bytes do. A merged
  /// layout has no other use for this base, and leaves it at address 0.
  static constexpr place undisputed = place::at(base_of(0, placement::both), 0);
  static constexpr place hosts_bytes = undisputed + 1;

  /// Offsets in the allocation until `bind`, and device addresses after.
  std::vector<address> bases;

  std::size_t bytes = 0;
  std::size_t alignment = long_array_alignment;
  std::size_t arrays = 0;
  std::size_t zeroed_from = 0;  ///< All from here on starts as zeros.

  bool merged = false;
  bool disputed = false;  ///< Some slice overlaps something else.

  /// Unused bytes after each region. With links it is 1, so that no address is both an end and another region's start.
  std::size_t gap = 0;

  std::span<place> places;  ///< For each block: its edges', then its slices'.
  std::vector<std::size_t> first_place;
  std::vector<piece_list> payload;
  storage memory;

  address origin = 0;

  [[nodiscard]] interval device_bytes() const { return {origin, origin + bytes}; }

  void bind(address first) {
    origin = first;
    for (address& base : bases) base += origin;
    if (merged) bases[undisputed.base()] = 0;
  }

  [[nodiscard]] address resolve(place found) const { return bases[found.base()] + found.offset(); }

  /// Adds `size` bytes to the end of the allocation, and returns their offset.
  std::size_t append(std::size_t size, std::size_t least_alignment) {
    if (size == 0) return bytes;
    alignment = std::max(alignment, least_alignment);
    const std::size_t offset = align_up(bytes, least_alignment);
    bytes = offset + size;
    return offset;
  }
};

/// Throws a `fault` for a link to nothing, and for descriptions that disagree.
void lay_out(const record& walked, team& workers, layout& output);

/// Gives one section of every block its base, in the order of the blocks.
void append_in_visiting_order(const record& walked, placement section, layout& output);

}  // namespace ferry::detail
