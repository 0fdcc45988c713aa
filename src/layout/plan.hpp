#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "layout/baseline.hpp"
#include "layout/layout.hpp"
#include "walk/record.hpp"

namespace ferry::detail {

/// A structure and its place on the device: all that a transfer needs.
struct plan {
  record walked;
  layout placed;
  baseline_images baseline;
};

/// The device addresses of one block's slices and arrays, in either layout.
class block_addresses {
 public:
  block_addresses(const plan& whole, block_id id)
      : placed_(&whole.placed),
        in_(&whole.walked.blocks[id]),
        edges_(in_->edges.data()),
        places_(whole.placed.merged ? whole.placed.places.data() + whole.placed.first_place[id] : nullptr),
        cursors_(in_->sites.data(),
                 std::span(whole.placed.bases).subspan(base_of(id, placement::holders)).first<section_count>()) {}

  /// What the merge decided for an edge.
  [[nodiscard]] place decided(const edge& listed) const {
    return places_ != nullptr ? places_[&listed - edges_] : layout::undisputed;
  }

  [[nodiscard]] address of(const slice& held) const {
    return placed_->resolve(places_ != nullptr
                                ? places_[in_->edges.size() + static_cast<std::size_t>(&held - in_->slices.data())]
                                : held.origin);
  }

  /// For each edge in turn that takes room, or is null or a lookup; a section may be passed over as a whole.
  [[gnu::always_inline]] address next(const edge& listed) {
    if (places_ == nullptr) return cursors_.advance(listed).begin;
    return placed_->resolve(places_[&listed - edges_]);
  }

  /// The same, for a short array in visiting order.
  [[gnu::always_inline]] address next_short(const edge& listed) {
    address& cursor = cursors_[listed.how()];
    return std::exchange(cursor, cursor + listed.short_room());
  }

 private:
  const layout* placed_;
  const block* in_;
  const edge* edges_;
  const place* places_;
  section_cursors cursors_;
};

}  // namespace ferry::detail
