#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "layout/address_map.hpp"
#include "record/record.hpp"

namespace ferry::detail {

/// The offsets that a merged layout's map gives for each edge and slice, in 4 bytes each. Reading them is quicker than
/// looking them up, so a mirror that moves values more than once keeps them.
class lookup_cache {
 public:
  static constexpr std::uint32_t null = UINT32_MAX;

  /// It stays empty if the offsets, of which there are `bytes`, are too long.
  void fill(const record& walked, const address_map& map, std::size_t bytes, team& workers);

  /// Null while it is empty.
  [[nodiscard]] const std::uint32_t* of_edges(block_id id) const {
    return blocks_.empty() ? nullptr : blocks_[id].edges;
  }
  [[nodiscard]] const std::uint32_t* of_slices(block_id id) const {
    return blocks_.empty() ? nullptr : blocks_[id].slices;
  }

  [[nodiscard]] std::size_t bytes() const { return memory_.bytes(); }

 private:
  struct offsets {
    const std::uint32_t* edges;
    const std::uint32_t* slices;
  };

  std::vector<offsets> blocks_;
  storage memory_;
};

/// The host address to look up for an edge or a slice; 0 if there is none.
inline constexpr struct {
  address operator()(const edge& listed) const { return leads_to_host(listed.how()) ? listed.target() : 0; }
  address operator()(const slice& held) const { return held.host; }
} place_to_look_up;

/// Gives `devices` the addresses of up to a batch of edges or slices. `cached` is for the first, if it is not null.
template <class Item>
void look_up(std::span<const Item> items, const std::uint32_t* cached, const address_map& map, address origin,
             address* devices) {
  if (cached == nullptr) {
    map.translate(items, place_to_look_up, origin, devices);
    // A link to nothing in the map has a ruling instead.
    assert(std::ranges::equal(items, std::span(devices, items.size()), [&](const Item& one, address found) {
      const address expected = map.translate(place_to_look_up(one), origin);
      return found == expected || expected == 0;
    }));
    return;
  }
  for (std::size_t at = 0; at < items.size(); at += cache_line / sizeof(*cached))
    prefetch_line(address_of(cached + at) + prefetch_bytes);
  for (std::size_t i = 0; i != items.size(); ++i)
    devices[i] = (origin + cached[i]) & -static_cast<address>(cached[i] != lookup_cache::null);
}

}  // namespace ferry::detail
