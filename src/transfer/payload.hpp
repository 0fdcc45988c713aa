#pragma once

// Moves pointer-free arrays between the host and staging. `window` is the part that moves, and `staged` is where its
// first byte is.

#include <cstddef>
#include <span>

#include "layout/layout.hpp"
#include "transfer/copier.hpp"
#include "transfer/staging_loop.hpp"

namespace ferry::detail {

/// One section of a block, in visiting order. The window is in offsets from its base.
void move_section(const block_summary& in, std::span<const edge> edges, placement section, interval window,
                  std::byte* staged, packing way);

/// The window is in offsets from the allocation's start.
void move_bundle(const tile& in, const bundle& arrays, interval window, std::byte* staged, packing way);

/// The window is in the list's `staged_bytes`. Only the pieces that travel this way move.
void move_pieces(const tile& in, const piece_list& list, interval window, std::byte* staged, packing way);
void locate_pieces(const tile& in, const piece_list& list, interval window, std::size_t staged, address origin,
                   packing way, bool bridge, extent_list& extents);

}  // namespace ferry::detail
