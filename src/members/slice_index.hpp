#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "record/record.hpp"
#include "support/tile_bins.hpp"

namespace ferry::detail {

/// Finds a record's slices by host address.
class slice_index {
 public:
  slice_index(const record& walked, team& workers) {
    const auto produce = [&](std::size_t id, std::nullptr_t /*unused*/, tile_bins<entry>::filler& entries) {
      std::uint32_t number = 0;
      for (const slice& held : walked.decoded()[id].slices)
        entries.add(held.host, {held.host, held.host + held.bytes, static_cast<block_id>(id), number++});
    };
    std::vector<entry> inner;
    for (std::span<entry> rest =
             sorted_by_address<entry, std::nullptr_t>(walked.blocks.size(), workers, memory_, produce);
         !rest.empty();) {
      inner.clear();
      std::size_t kept = 0;
      for (const entry& one : rest) {
        if (kept != 0 && one.end < rest[kept - 1].end) {
          inner.push_back(one);
        } else {
          rest[kept++] = one;
        }
      }
      layers_.emplace_back(rest.first(kept));
      rest = rest.subspan(kept);
      std::ranges::copy(inner, rest.begin());
    }
  }

  /// Calls `use(block_id, slice index)` for each slice with a byte in `host`.
  template <class Use>
  void for_each_meeting(interval host, const Use& use) const {
    for (const std::span<const entry> layer : layers_) {
      for (auto at = std::ranges::upper_bound(layer, host.begin, {}, &entry::end);
           at != layer.end() && at->begin < host.end; ++at) {
        use(at->in, std::size_t{at->number});
      }
    }
  }

 private:
  struct entry {
    address begin;
    address end;
    block_id in;
    std::uint32_t number;

    [[nodiscard]] std::uint64_t key() const { return begin; }
  };

  storage memory_;

  /// In each, both the starts and the ends ascend. A slice that lies inside another is in a later one.
  std::vector<std::span<const entry>> layers_;
};

}  // namespace ferry::detail
