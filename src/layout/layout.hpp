#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "layout/address_map.hpp"
#include "record/record.hpp"
#include "support/storage.hpp"

namespace ferry::detail {

/// Regions of one tile that follow each other in a payload section, and so cross the link in one copy.
struct bundle {
  std::uint32_t in_tile;
  std::uint32_t base;                 ///< Its segments are those with this base,
  std::span<const segment> segments;  ///< among these.
  interval offsets;
};

/// The pointer-free bytes of one tile's regions that also hold something else. Each has a flow, and its own copy.
struct piece_list {
  std::uint32_t in_tile;
  std::span<const segment> pieces;
  std::size_t staged_bytes;

  /// What a piece takes in staging, where it is aligned as on the host.
  static std::size_t room_of(const segment& piece) {
    return align_up((piece.begin % array_alignment) + piece.size(), array_alignment);
  }
  static flow flow_of(const segment& piece) { return static_cast<flow>(piece.to >> flow_shift); }
  static constexpr int flow_shift = 62;
};

/// What a member holds on the device where that is not what its own listing says: an offset, an `absolute` address, or
/// one of these.
enum class ruling : std::uint64_t { none = UINT64_MAX, null = UINT64_MAX - 1, hosts_bytes = UINT64_MAX - 2 };

inline constexpr std::uint64_t absolute_bit = std::uint64_t{1} << 62;

constexpr ruling absolute(address device) { return device == 0 ? ruling::null : ruling{device | absolute_bit}; }

/// For one that is not `none`.
constexpr address address_by(ruling ruled, address origin) {
  if (ruled >= ruling::hosts_bytes) return 0;
  const auto value = static_cast<address>(ruled);
  return (value & absolute_bit) != 0 ? value & address_mask : origin + value;
}

/// From a host address to the device's, or the other way; 0 for one that it does not know.
using address_lookup = std::function<address(address)>;

/// Where everything goes in the one allocation, as offsets from its start.
///
/// If no two arrays overlap or touch, they stay in visiting order, and `bases` says it all. Otherwise the layout is
/// merged: arrays that meet form regions, in the order of their host addresses, and `map` has their offsets.
struct layout {
  std::vector<std::size_t> bases;  ///< For each section of each block.
  std::size_t bytes = 0;
  std::size_t alignment = long_array_alignment;
  std::size_t arrays = 0;
  std::size_t zeroed_from = 0;  ///< All from here on starts as zeros.
  std::size_t gap = 0;          ///< Unused bytes after each region.

  /// Its arrays lie wherever updates found room, in several allocations, so its offsets are addresses.
  bool is_spread = false;

  std::unique_ptr<address_map> map;
  std::array<std::vector<bundle>, section_of(placement::scratch)> bundles;  ///< By section, in order.
  std::vector<piece_list> pieces;
  bool overlapping = false;  ///< Some slice overlaps something else.

  /// By block and edge. Nearly all blocks have none.
  std::vector<std::span<ruling>> rulings;
  storage memory;

  [[nodiscard]] bool is_merged() const { return map != nullptr; }

  [[nodiscard]] std::span<const ruling> rulings_in(block_id id) const {
    return rulings.empty() ? std::span<ruling>() : rulings[id];
  }

  /// For a merged layout. Threads may rule on different blocks at once.
  ruling& ruling_on(const block& in, const edge& listed);

  /// Adds `size` bytes to the end of the allocation, and returns their offset.
  std::size_t append(std::size_t size, std::size_t least_alignment) {
    if (size == 0) return bytes;
    alignment = std::max(alignment, least_alignment);
    const std::size_t offset = align_up(bytes, least_alignment);
    bytes = offset + size;
    return offset;
  }

  [[nodiscard]] std::size_t host_bytes() const {
    return memory.bytes() + (bases.size() * sizeof(std::size_t)) + (map ? map->bytes() : 0);
  }
};

/// `hulls` are from the walk, and links may lead `outside`. Throws a `fault` for a link to nothing, for a pointer into
/// a growable, and for descriptions that disagree.
void lay_out(const record& walked, std::span<const array_hull> hulls, const address_lookup& outside, team& workers,
             layout& output);

/// Gives one section of every block its base, in the order of the blocks.
void append_in_visiting_order(const record& walked, placement section, layout& output);

}  // namespace ferry::detail
