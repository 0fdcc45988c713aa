#pragma once

// The sections of the device allocation, and positions in them.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <ferry/detail/visitor.hpp>

namespace ferry::detail {

/// What becomes of a listed member. The first five are the sections of the device allocation, in their order.
enum class placement : std::uint8_t {
  holders,  ///< An array whose elements have a description.
  both,     ///< A pointer-free array that goes up and comes back,
  up,       ///< one that only goes up,
  down,     ///< one that only comes back,
  scratch,  ///< and one that does neither, or the room of a growable.
  null,
  lookup,  ///< A pointer into an array that another edge placed.
  self,    ///< A pointer into its own slice.
  as_is,   ///< A device address.
  skip,
  vtable,
};

inline constexpr std::size_t section_count = 5;

constexpr std::size_t section_of(placement how) { return static_cast<std::size_t>(how); }
constexpr unsigned bit_of(placement how) { return 1U << static_cast<unsigned>(how); }
inline constexpr unsigned payload_bits = bit_of(placement::both) | bit_of(placement::up) | bit_of(placement::down);

constexpr bool takes_room(placement how) { return how <= placement::scratch; }
constexpr bool has_host_array(placement how) { return how <= placement::down; }
constexpr bool leads_to_host(placement how) {
  constexpr unsigned all = bit_of(placement::holders) | payload_bits | bit_of(placement::lookup);
  return ((all >> static_cast<unsigned>(how)) & 1) != 0;
}
constexpr bool is_payload(placement how) { return how != placement::holders && has_host_array(how); }

constexpr placement payload_placement(flow moves) {
  if (moves == flow::both) return placement::both;
  return moves == flow::up ? placement::up : placement::down;
}

constexpr bool includes(flow moves, flow way) {
  return (static_cast<unsigned>(moves) & static_cast<unsigned>(way)) != 0;
}

inline constexpr std::size_t array_alignment = 16;
inline constexpr std::size_t long_array_alignment = 256;
inline constexpr std::size_t long_array_bytes = 4096;

/// From this size on, it costs nothing to ask whether an array can be real.
inline constexpr std::size_t large_array_bytes = std::size_t{16} << 20;

/// No single array is larger: 256 GiB.
inline constexpr int array_size_bits = 38;

/// The alignment of an array that stands alone. `least` is at least `array_alignment`.
constexpr std::size_t alignment_for(std::size_t least, std::size_t bytes) {
  return bytes >= long_array_bytes ? std::max(least, long_array_alignment) : least;
}

/// A position on the device, as an offset from one of the layout's bases. Threads hand out places at once, each from
/// bases of its own, and the bases get their values afterwards.
///
///     | 24: which base | 40: offset |
struct place {
  static constexpr int offset_bits = 40;
  static constexpr std::uint64_t offset_mask = (std::uint64_t{1} << offset_bits) - 1;

  std::uint64_t bits;

  static constexpr place at(std::size_t base, std::size_t offset) {
    return {(base << offset_bits) | (offset & offset_mask)};
  }
  [[nodiscard]] constexpr std::size_t base() const { return bits >> offset_bits; }
  [[nodiscard]] constexpr std::size_t offset() const { return bits & offset_mask; }
  constexpr place operator+(std::size_t bytes) const { return {bits + bytes}; }
  friend constexpr bool operator==(place, place) = default;
};

using block_id = std::uint32_t;

constexpr std::size_t base_of(block_id id, placement section) { return (id * section_count) + section_of(section); }
constexpr block_id block_of(place found) { return static_cast<block_id>(found.base() / section_count); }

}  // namespace ferry::detail
