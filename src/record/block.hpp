#pragma once

// A cache-sized share of what a walk found: some elements, and the members that their descriptions listed.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "record/compact_array.hpp"
#include "record/edge.hpp"
#include "support/address.hpp"

namespace ferry::detail {

struct slice_kind {
  const element_type* type;  ///< Null for the slice that stands for the caller's argument.
  bool pulled;

  friend bool operator==(const slice_kind&, const slice_kind&) = default;
};

/// Consecutive elements of one array, described in one block.
struct slice {
  address host;
  place origin;  ///< Its place in visiting order, which also tells which edge led to it.
  std::uint32_t strip;
  std::uint32_t bytes;
  std::uint32_t edges_end;
  std::uint16_t kind;
  std::uint16_t adjoins;  ///< 1 if in visiting order only padding parts it from the slice before, as in the strip.

  /// For `compact_array`.
  static constexpr bool comes_in_runs = true;
  /// Of the words of the next, from those of one: its origin, its strip and its edges follow on.
  static std::array<std::uint64_t, 4> forecast(const std::array<std::uint64_t, 4>& words) {
    const std::uint64_t size = words[2] >> 32;
    return {0, words[1] + size, (words[2] + size) & UINT32_MAX, words[3] & UINT32_MAX};
  }

  [[nodiscard]] interval host_bytes() const { return {host, host + bytes}; }
  [[nodiscard]] interval strip_bytes() const { return {strip, std::size_t{strip} + bytes}; }
  [[nodiscard]] address host_of(std::uint32_t strip_offset) const { return host + (strip_offset - strip); }
};

/// Those of a block's slices that meet a part of its strip.
inline std::span<const slice> slices_in(std::span<const slice> slices, interval window) {
  const auto first =
      std::ranges::upper_bound(slices, window.begin, {}, [](const slice& held) { return held.strip_bytes().end; });
  return {first, std::ranges::lower_bound(first, slices.end(), window.end, {}, &slice::strip)};
}

/// A slice that an edge's `each` described.
struct nested_slice {
  std::uint32_t edge_index;
  block_id in;
  std::uint32_t slice_index;
};

/// An edge whose `each` met elements that another had described. Those of which it said nothing new have no slice.
struct repeat {
  std::uint32_t edge_index;
  std::uint64_t digest;
};

/// A skipped member, in its block's strip.
struct hole {
  std::uint32_t begin;
  std::uint32_t end;
};

/// A block as the record keeps it. Its strip is its slices one after another, as they are staged.
struct block_summary {
  block_id id = 0;
  /// Itself; or, if an `each` described it, the outermost block, through which alone it can be described again.
  block_id owner = 0;

  compact_array<edge> compact_edges;
  compact_array<slice> compact_slices;
  std::span<site> sites;
  std::span<slice_kind> kinds;
  std::span<nested_slice> nested;
  std::span<repeat> repeats;
  std::span<hole> holes;        ///< In order, and apart.
  std::span<block_id> sources;  ///< The blocks whose edges led to its slices.

  interval strip = {};
  slice last_slice = {};
  std::array<std::size_t, section_count> section_bytes = {};
  std::size_t alignment = long_array_alignment;
  std::size_t arrays = 0;  ///< In a merged layout, only an upper bound.
  std::size_t scratch_arrays = 0;
  interval host_hull = {1, address_mask};  ///< No array of its edges lies outside.
  bool is_scattered = false;               ///< Its arrays lie in no order on the host.

  [[nodiscard]] const site& site_of(const edge& listed) const { return sites[listed.site_index()]; }
  [[nodiscard]] std::size_t bytes_of(const edge& listed) const { return listed.bytes(site_of(listed)); }
  [[nodiscard]] const slice_kind& kind_of(const slice& held) const { return kinds[held.kind]; }

  /// Whether `wanted(site)` holds for any call that its descriptions made.
  template <class Wanted>
  [[nodiscard]] bool has_site(const Wanted& wanted) const {
    return std::ranges::any_of(sites,
                               [&](const site& from) { return from.as != nullptr && std::invoke(wanted, from); });
  }

  /// It has no elements, but an address on the host.
  [[nodiscard]] bool is_empty_array(const edge& listed) const {
    return (listed.how() == placement::null || listed.how() == placement::lookup) && listed.is_empty() &&
           listed.target() != 0 && site_of(listed).as->does <= role::verb::rows;
  }

  [[nodiscard]] interval host_array(const edge& listed) const {
    return {listed.target(), listed.target() + bytes_of(listed)};
  }

  /// What `pull` may write of a pointer-free array, or of a slice. One object may be a base, and have a derived class's
  /// members in its padding.
  [[nodiscard]] std::size_t own_bytes(const edge& listed) const {
    const site& from = site_of(listed);
    return listed.bytes(from) == from.as->type->size ? from.lone_bytes : listed.bytes(from);
  }
  [[nodiscard]] std::size_t own_bytes(const slice& held) const {
    const element_type& type = *kind_of(held).type;
    return held.bytes == type.size ? type.data_size : held.bytes;
  }
};

/// A block with its edges and slices decoded.
struct block : block_summary {
  std::span<const edge> edges;
  std::span<const slice> slices;

  [[nodiscard]] std::size_t index_of(const edge& listed) const {
    return static_cast<std::size_t>(&listed - edges.data());
  }

  [[nodiscard]] std::span<const edge> edges_of(const slice& held) const {
    const std::size_t first = &held == slices.data() ? 0 : (&held - 1)->edges_end;
    return edges.subspan(first, held.edges_end - first);
  }

  [[nodiscard]] const slice& slice_of(const edge& listed) const {
    return *std::ranges::upper_bound(slices, index_of(listed), {}, &slice::edges_end);
  }

  /// A host address in the element that lists the edge.
  [[nodiscard]] address element_of(const edge& listed) const {
    const slice& held = slice_of(listed);
    return listed.slot == edge::no_slot ? held.host : held.host_of(listed.slot);
  }
};

/// Calls `use(offset, holds)` for the companions that apply to an edge.
template <class Use>
[[gnu::always_inline]] inline void for_each_companion(const edge& listed, const site& from, const Use& use) {
  if (from.companions[0].holds == companion::value::none || listed.how() == placement::self) return;
  for (const companion& beside : from.companions) {
    if (beside.holds != companion::value::none)
      use(listed.slot + static_cast<std::uint32_t>(beside.offset), beside.holds);
  }
}

/// Calls `use(edge, offset, bytes)` for each stretch of a slice that `pull` must not change.
template <class Use>
[[gnu::always_inline]] inline void for_each_slot(const block& in, const slice& held, const Use& use) {
  for (const edge& listed : in.edges_of(held)) {
    if ((listed.size & (edge::unusual_slot | edge::two_ends)) == 0) [[likely]] {
      use(listed, listed.slot, sizeof(address));
    } else if (listed.slot != edge::no_slot) {
      const site& from = in.site_of(listed);
      use(listed, listed.slot, listed.how() == placement::skip ? listed.bytes(from) : sizeof(address));
      for_each_companion(listed, from, [&](std::uint32_t offset, companion::value /*holds*/) {
        use(listed, offset, sizeof(address));
      });
    }
  }
}

/// What a pointer at `offset` in a block's strip must hold in a copy of its slice. One into its own element points into
/// the copy, so that a description finds it where it does on the host.
[[gnu::always_inline]] inline address in_copy(const block& in, const slice& held, std::uint32_t offset, address pointer,
                                              const std::byte* copy) {
  const std::size_t inside = pointer - held.host;
  if (inside > held.bytes) [[likely]]
    return pointer;
  const std::size_t size = in.kind_of(held).type->size;
  return inside / size == (offset - held.strip) / size ? address_of(copy) + inside : pointer;
}

}  // namespace ferry::detail
