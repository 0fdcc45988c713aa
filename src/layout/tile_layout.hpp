#pragma once

// One tile's share of the merged layout.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "layout/host_ranges.hpp"
#include "layout/layout.hpp"

namespace ferry::detail {

/// Host arrays that overlap or touch, and so keep their distances on the device.
struct region {
  interval host = {};
  address last_start = 0;  ///< Beyond `host.begin` if its arrays do not all start together.
  std::size_t alignment = array_alignment;
  std::uint64_t natures = 0;

  void add(const region& continuation) {
    host.end = continuation.host.end;
    last_start = std::max(last_start, continuation.last_start);
    alignment = std::max(alignment, continuation.alignment);
    natures |= continuation.natures;
  }

  /// One that mixes flows goes with the holders.
  [[nodiscard]] placement section() const {
    if (natures == host_range::both) return placement::both;
    if (natures == host_range::up) return placement::up;
    return natures == host_range::down ? placement::down : placement::holders;
  }

  /// The first offset from `cursor` on at which each of its arrays is aligned as promised.
  [[nodiscard]] std::size_t offset_from(std::size_t cursor) const {
    const bool alone = last_start <= host.begin;
    if (alone || (host.begin & (alignment - 1)) == 0) return align_up(cursor, alignment_for(alignment, host.size()));
    // No two regions share 16 bytes, so that an update can free one with its padding.
    cursor = align_up(cursor, array_alignment);
    return cursor + ((host.begin - cursor) & (alignment - 1));
  }
};

/// Regions inside the tile get offsets from a base for their section. One at either edge may go on in the next tile, so
/// it is placed later, and has a base of its own.
struct tile_layout {
  static constexpr std::uint32_t sections = section_of(placement::scratch);
  static constexpr std::uint32_t head_base = sections;
  static constexpr std::uint32_t tail_base = sections + 1;

  std::array<std::size_t, sections> section_bytes = {};
  std::size_t alignment = array_alignment;
  std::size_t inner_regions = 0;
  std::optional<region> head;  ///< It may fill the tile.
  std::optional<region> tail;

  piece_list mixed = {};
  bool mixes_outputs = false;

  /// Where a slice overlaps something else.
  std::vector<interval> overlapping;
};
static_assert(tile_layout::tail_base < tile::base_count);

/// One thread's buffers for laying tiles out.
class tile_planner {
 public:
  struct rules {
    /// Unused bytes after each region. With links it is 1, so that no address is both an end and another's start.
    std::size_t gap;
    /// Where the regions are already, if they are: addresses from `origin`.
    const address_lookup* fixed;
    address origin;
  };

  /// `ranges` are sorted. The pieces are kept in `memory`; the segments are good until the next call.
  tile_layout plan(address first, std::span<const host_range> ranges, const rules& given, storage& memory);
  [[nodiscard]] std::span<const segment> segments() const { return segments_.span(); }

 private:
  std::size_t place_lone(std::span<const host_range> ranges, std::size_t next, std::size_t gap);
  void place(const region& found, address device, std::span<const host_range> ranges, const rules& given);
  void add_pieces(std::span<const host_range> ranges, const segment& whole);
  void add_piece(std::uint32_t begin, std::uint32_t end, flow moves, const segment& whole);
  void find_overlaps(std::span<const host_range> ranges);

  address first_ = 0;
  tile_layout made_;
  growing_array<segment> segments_;
  growing_array<segment> pieces_;
};

}  // namespace ferry::detail
