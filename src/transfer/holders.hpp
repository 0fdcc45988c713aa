#pragma once

// Moves the elements that have descriptions, a block at a time. `window` is a part of the block's strip, and `staged`
// is where its first byte is.

#include <cstddef>

#include "layout/plan.hpp"

#include "transfer/staging_loop.hpp"

namespace ferry::detail {

/// Calls `use(interval)` for each part of a slice's strip that `pull` may write. It moves `holes`, which are the
/// block's, past those that end in the slice.
template <class Use>
[[gnu::always_inline]] inline void for_each_writable(const block_summary& in, const slice& held,
                                                     std::span<const hole>& holes, const Use& use) {
  interval rest{held.strip, held.strip + in.own_bytes(held)};
  for (; !holes.empty() && holes.front().begin < rest.end; holes = holes.subspan(1)) {
    if (rest.begin < holes.front().begin) use(interval{rest.begin, holes.front().begin});
    rest.begin = std::max<address>(rest.begin, holes.front().end);
    if (holes.front().end > rest.end) break;
  }
  if (rest.begin < rest.end) use(rest);
}

inline request holders_request(const block_summary& in) { return {in.strip, in.id, in.compact_slices.size()}; }
inline staging_hints hints_for(const plan& whole) {
  return {.reads = &whole.walked, .scattered = whole.placed.is_merged()};
}

/// Sorts requests whose indices are blocks. Threads made those by turns; in the device's order, neighbours go in one
/// copy.
void order_by_address(const plan& whole, std::span<request> requests);

/// `bridge`: the bytes between slices may be copied too.
void locate_holders(const plan& whole, block_id id, std::span<const slice> slices, interval window, std::size_t staged,
                    bool bridge, extent_list& extents);

/// Copies the host's elements, to the baseline too, and gives them their device pointers. With `scratch` it does
/// that there, and streams the result past the cache.
void pack_holders(const plan& whole, const block& in, interval window, std::byte* staged, std::byte* scratch);

enum class host_pointers : bool { keep, replace };

/// Writes the elements that are pulled, but for their skipped members. Changes `staged`.
void unpack_holders(const block& in, interval window, std::byte* staged, host_pointers pointers = host_pointers::keep);

}  // namespace ferry::detail
