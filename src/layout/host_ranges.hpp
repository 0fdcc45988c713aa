#pragma once

#include <atomic>
#include <bit>
#include <cassert>
#include <cstdint>
#include <span>
#include <vector>

#include "record/record.hpp"
#include "support/tile_bins.hpp"

namespace ferry::detail {

/// The part of an array, or of a slice, that lies in one tile.
///
///     | 20: begin | 21: end | 11: unused | 5: log2 of the alignment | is_echo | is_start | 5: nature |
struct host_range {
  /// Each has one of these. A region has those of all its ranges.
  static constexpr std::uint64_t both = 1;
  static constexpr std::uint64_t up = 2;
  static constexpr std::uint64_t down = 4;
  static constexpr std::uint64_t holders = 8;
  static constexpr std::uint64_t slice = 16;
  static constexpr std::uint64_t payload = both | up | down;
  static constexpr std::uint64_t natures = payload | holders | slice;

  /// An array starts with it.
  static constexpr std::uint64_t is_start = 32;
  /// It is a second range for the same array.
  static constexpr std::uint64_t is_echo = 64;

  static constexpr int alignment_shift = 7;
  static constexpr int end_shift = 23;
  static constexpr int begin_shift = 44;

  std::uint64_t bits;

  static constexpr std::uint64_t aligned_to(std::size_t alignment) {
    return static_cast<std::uint64_t>(std::countr_zero(alignment)) << alignment_shift;
  }
  static host_range make(std::size_t begin, std::size_t end, std::uint64_t traits) {
    assert(begin < end && end <= std::size_t{1} << (64 - begin_shift) && traits >> end_shift == 0);
    return {(begin << begin_shift) | (end << end_shift) | traits};
  }

  [[nodiscard]] std::uint32_t begin() const { return static_cast<std::uint32_t>(bits >> begin_shift); }
  [[nodiscard]] std::uint32_t end() const { return (bits >> end_shift) & ((1U << (begin_shift - end_shift)) - 1); }
  [[nodiscard]] std::size_t alignment() const { return std::size_t{1} << ((bits >> alignment_shift) & 31); }
  [[nodiscard]] bool has(std::uint64_t traits) const { return (bits & traits) != 0; }
  [[nodiscard]] std::uint64_t key() const { return begin(); }
};

/// Where a record's arrays lie on the host, tile by tile.
class host_ranges {
 public:
  host_ranges(const record& walked, team& workers)
      : walked_(&walked), workers_(&workers), has_arrays_of_(walked.blocks.size()) {}

  /// Adds the arrays under these hulls, and says whether no two of them overlap or touch.
  bool are_apart(std::span<const array_hull> hulls);

  /// Adds the slices, and the arrays that are still missing.
  std::vector<tile_bins<host_range>::bin> all();

  /// How many are worth waking to go through them.
  [[nodiscard]] std::size_t threads() const;

 private:
  const record* walked_;
  team* workers_;
  tile_bins<host_range> bins_;
  std::vector<std::uint8_t> has_arrays_of_;  ///< By block.
};

}  // namespace ferry::detail
