#include "transfer/payload.hpp"

#include <algorithm>
#include <cstring>

namespace ferry::detail {
namespace {

bool may_list_base(const site& from) { return from.lists_payload() && from.lone_bytes != from.as->type->size; }

/// The rare kind of section: some of its arrays are one object, whose padding is not its own.
void unpack_with_lone_bases(const block_summary& in, std::span<const edge> edges, placement section, interval window,
                            const std::byte* staged) {
  address cursor = 0;
  for (const edge& listed : edges) {
    if (listed.how() != section) continue;
    const address first = take_room(cursor, listed, in.sites.data()).begin;
    const interval part = clip({first, first + in.own_bytes(listed)}, window);
    if (part.size() != 0)
      std::memcpy(bytes_at(listed.target() + (part.begin - first)), staged + (part.begin - window.begin), part.size());
  }
}

/// Calls `use(piece, bytes into it, its part of the window)` for those that travel this way.
template <class Use>
void for_each_piece_in(const piece_list& list, interval window, packing way, const Use& use) {
  const flow direction = way == packing::unpack ? flow::down : flow::up;
  std::size_t cursor = 0;
  for (const segment& piece : list.pieces) {
    if (cursor >= window.end) return;
    const std::size_t first = cursor + (piece.begin % array_alignment);
    cursor += piece_list::room_of(piece);
    const interval part = clip({first, first + piece.size()}, window);
    if (part.size() != 0 && includes(piece_list::flow_of(piece), direction)) use(piece, part.begin - first, part);
  }
}

}  // namespace

void move_section(const block_summary& in, std::span<const edge> edges, placement section, interval window,
                  std::byte* staged, packing way) {
  if (way == packing::unpack && in.has_site(may_list_base)) {
    unpack_with_lone_bases(in, edges, section, window, staged);
    return;
  }
  copy_arrays(way, staged, [=, sites = in.sites.data()](auto& copier) {
    const edge* const end = edges.data() + edges.size();
    const edge* at = edges.data();
    address cursor = 0;
    const auto copy_clipped = [&] {
      const interval room = take_room(cursor, *at, sites);
      const interval part = clip(room, window);
      if (part.size() != 0)
        copier.copy(at->target() + (part.begin - room.begin), staged + (part.begin - window.begin), part.size());
    };
    for (; at != end && cursor < window.begin; ++at) {
      if (at->how() == section) copy_clipped();
    }
    // Most arrays are short, and so far from the window's end that they need no clipping.
    std::byte* const origin = staged - window.begin;
    const address safe_end = window.end - std::min(window.end, long_array_bytes);

    const edge* const last_with_lookahead = end - std::min(edges.size(), prefetch_distance);
    for (; at != end; ++at) {
      const edge& ahead = at < last_with_lookahead ? at[prefetch_distance] : *at;
      // Prefetching a null or garbage pointer would cost a walk of the page tables.
      const address wanted = -static_cast<address>(ahead.how() == section);
      prefetch_array((ahead.target() & wanted) | (address_of(at) & ~wanted), ahead.low_bytes() & wanted);
      prefetch_line(address_of(at) + prefetch_bytes);
      const edge listed = *at;
      if (listed.how() != section) continue;
      if (listed.is_short() && cursor < safe_end) [[likely]] {
        copier.copy(listed.target(), origin + cursor, listed.low_bytes());
        cursor += listed.short_room();
      } else if (cursor < window.end) {
        copy_clipped();
      } else {
        break;
      }
    }
  });
}

void move_bundle(const tile& in, const bundle& arrays, interval window, std::byte* staged, packing way) {
  const interval wanted{window.begin - arrays.offsets.begin, window.end - arrays.offsets.begin};
  copy_arrays(way, staged, [=, first = in.first](auto& copier) {
    const segment* const last = &arrays.segments.back();
    const segment* at = arrays.segments.data();
    while (at != last && (at->base() != arrays.base || at->offset() + at->size() <= wanted.begin)) ++at;
    for (; at <= last; ++at) {
      const segment& ahead = *std::min(at + prefetch_distance, last);
      prefetch_array(first + ahead.begin, ahead.size());
      const segment one = *at;
      if (one.base() != arrays.base) continue;
      if (one.offset() >= wanted.end) break;
      const interval part = clip({one.offset(), one.offset() + one.size()}, wanted);
      if (part.size() != 0)
        copier.copy(first + one.begin + (part.begin - one.offset()), staged + (part.begin - wanted.begin), part.size());
    }
  });
}

void move_pieces(const tile& in, const piece_list& list, interval window, std::byte* staged, packing way) {
  copy_arrays(way, staged, [&](auto& copier) {
    for_each_piece_in(list, window, way, [&](const segment& piece, std::size_t passed, interval part) {
      const segment& ahead = *std::min(&piece + prefetch_distance, &list.pieces.back());
      prefetch_array(in.first + ahead.begin, ahead.size());
      copier.copy(in.first + piece.begin + passed, staged + (part.begin - window.begin), part.size());
    });
  });
}

void locate_pieces(const tile& in, const piece_list& list, interval window, std::size_t staged, address origin,
                   packing way, bool bridge, extent_list& extents) {
  for_each_piece_in(list, window, way, [&](const segment& piece, std::size_t passed, interval part) {
    extents.add(origin + in.to(piece) + passed, staged + (part.begin - window.begin), part.size(), bridge);
  });
}

}  // namespace ferry::detail
