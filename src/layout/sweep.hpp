#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "layout/merge.hpp"
#include "layout/region.hpp"
#include "walk/empty_arrays.hpp"

namespace ferry::detail {

/// How far each kind of item so far extends.
struct reaches {
  address arrays = 0;
  address slices = 0;
  address payload = 0;
  address up = 0;
  address down = 0;

  void add(const range_item& item) {
    const auto extend = [end = item.end()](address& reach, bool applies) {
      reach = std::max(reach, applies ? end : 0);
    };
    const bool is_payload = item.is() == range_item::nature::payload;
    extend(arrays, item.is() < range_item::nature::slice);
    extend(slices, item.is() == range_item::nature::slice);
    extend(payload, is_payload);
    extend(up, is_payload && includes(item.moves(), flow::up));
    extend(down, is_payload && includes(item.moves(), flow::down));
  }

  void add(const reaches& other) {
    *this = {std::max(arrays, other.arrays), std::max(slices, other.slices), std::max(payload, other.payload),
             std::max(up, other.up), std::max(down, other.down)};
  }
};

/// One bucket's share of the merged layout. Regions that lie wholly inside get offsets from its own bases, one for each
/// section with host arrays. A region that crosses into it, or out of it, is placed later, and has a base of its own.
struct bucket_layout {
  static constexpr std::size_t sections = section_of(placement::scratch);
  static constexpr std::size_t head_base = sections;
  static constexpr std::size_t tail_base = sections + 1;
  static constexpr std::size_t base_count = sections + 2;

  // Given.
  std::size_t first_base = 0;
  reaches before;
  address next_start = UINTPTR_MAX;

  // Found.
  std::array<std::size_t, sections> section_bytes = {};
  std::size_t alignment = long_array_alignment;
  std::size_t regions = 0;
  std::optional<region> head;
  std::optional<region> tail;
  bool mixes_outputs = false;

  /// By section. Mixed regions, in the first, have lists that go up and, last here, lists that come down.
  std::array<std::vector<piece_list>, sections + 1> payload;

  /// Where a slice overlaps something else.
  std::vector<interval> disputed;
};

/// Where the next region may start, if a section is filled up to `end`.
constexpr std::size_t after_gap(std::size_t end, std::size_t gap) { return end == 0 ? 0 : end + gap; }

/// Forms regions from a bucket's sorted items, and gives the items their places. Throws a `bad_link` fault.
void sweep(const record& walked, std::span<const range_item> items, const empty_arrays& empties,
           const fixed_offsets& fixed, bucket_layout& bucket, layout& output);

}  // namespace ferry::detail
