#pragma once

#include <array>
#include <span>
#include <utility>

#include "layout/baseline.hpp"
#include "layout/growables.hpp"
#include "layout/layout.hpp"
#include "layout/lookup_cache.hpp"
#include "record/record.hpp"

namespace ferry::detail {

/// A structure and its place on the device: all that a transfer needs. The record and the layout say nothing of where
/// the allocation is, and do not change once they are made.
struct plan {
  record walked;
  layout placed;
  baseline_strips baseline;

  lookup_cache lookups;

  growable_list growables;

  /// The allocation's address; 0 if the layout is spread.
  address origin = 0;

  [[nodiscard]] address device_of(const slice& held) const {
    if (placed.map) return placed.map->translate(held.host, origin);
    return origin + placed.bases[held.origin.base()] + held.origin.offset();
  }

  [[nodiscard]] address base(block_id id, placement section) const {
    return origin + placed.bases[base_of(id, section)];
  }
};

/// From the host's addresses to the device's, for either layout.
address_map map_to_device(const plan& whole, team& workers);

/// Calls `use(slice, its device address)` for those of a block's slices that have bytes in `window` of its strip.
template <class Use>
void for_each_placed(const plan& whole, block_id id, std::span<const slice> all, interval window, const Use& use) {
  std::array<address, address_map::batch> devices;
  const std::uint32_t* const cached = whole.lookups.of_slices(id);
  for (std::span<const slice> slices = slices_in(all, window); !slices.empty();) {
    const std::size_t count = std::min(slices.size(), devices.size());
    if (whole.placed.map) {
      look_up(slices.first(count), cached != nullptr ? cached + (slices.data() - all.data()) : nullptr,
              *whole.placed.map, whole.origin, devices.data());
    } else {
      std::ranges::transform(slices.first(count), devices.begin(),
                             [&](const slice& held) { return whole.device_of(held); });
    }
    for (std::size_t i = 0; i != count; ++i) {
      if (slices[i].bytes != 0) use(slices[i], devices[i]);
    }
    slices = slices.subspan(count);
  }
}

/// The device addresses of one block's arrays, in either layout.
class block_addresses {
 public:
  block_addresses(const plan& whole, const block& in)
      : whole_(&whole), in_(&in), rulings_(whole.placed.rulings_in(in.id)), cursors_(in.sites.data()) {
    for (std::size_t i = 0; i != section_count; ++i)
      cursors_[static_cast<placement>(i)] = whole.base(in.id, static_cast<placement>(i));
  }

  [[nodiscard]] ruling ruling_on(const edge& listed) const {
    return rulings_.empty() ? ruling::none : rulings_[in_->index_of(listed)];
  }

  /// For each edge in turn that takes room, or is null or a lookup; a section may be passed over as a whole.
  [[gnu::always_inline]] address next(const edge& listed) {
    if (!whole_->placed.map) return cursors_.advance(listed).begin;
    if (const ruling ruled = ruling_on(listed); ruled != ruling::none) return address_by(ruled, whole_->origin);
    if (leads_to_host(listed.how())) return whole_->placed.map->translate(listed.target(), whole_->origin);
    return cursors_.advance(listed).begin;
  }

  /// For an edge into its own slice, or one past it.
  [[nodiscard]] address in_own_slice(const slice& held, const edge& listed) const {
    const ruling ruled = ruling_on(listed);
    return ruled != ruling::none ? address_by(ruled, whole_->origin)
                                 : whole_->device_of(held) + (listed.target() - held.host);
  }

  /// As `next`, for a short array in visiting order.
  [[gnu::always_inline]] address next_short(const edge& listed) {
    address& cursor = cursors_[listed.how()];
    return std::exchange(cursor, cursor + listed.short_room());
  }

 private:
  const plan* whole_;
  const block* in_;
  std::span<const ruling> rulings_;
  section_cursors cursors_;
};

}  // namespace ferry::detail
