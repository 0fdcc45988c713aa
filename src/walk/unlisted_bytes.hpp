#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "describe/anatomy.hpp"
#include "walk/replay.hpp"

namespace ferry::detail {

/// A mark for each byte of a slice: 0 if ferry can see what it is or a description has listed it, and otherwise
/// `mark_of(opaque_zone)`. What is known of a member that was described replaces what was guessed from its owner.
template <class MarkOf>
std::vector<std::uint8_t> mark_unlisted(const block& in, const slice& held, std::span<const detail_event> details,
                                        const MarkOf& mark_of) {
  std::vector<std::uint8_t> marks(held.bytes);
  const auto paint = [&](interval host, std::uint8_t mark) {
    const interval part = clip(host, held.host_bytes());
    if (part.size() != 0) std::ranges::fill(std::span(marks).subspan(part.begin - held.host, part.size()), mark);
  };
  for (const detail_event& event : details) {
    if (event.is != detail_event::nature::entered) continue;
    paint(event.host, 0);
    for (const opaque_zone& zone : anatomy_of(*event.type).zones)
      paint({event.host.begin + zone.bytes.begin, event.host.begin + zone.bytes.end}, mark_of(zone));
  }
  for (const detail_event& event : details) {
    if (event.is == detail_event::nature::kept) paint(event.host, 0);
  }
  for_each_slot(in, held, [&](const edge& /*listed*/, std::uint32_t offset, std::size_t bytes) {
    paint({held.host_of(offset), held.host_of(offset) + bytes}, 0);
  });
  return marks;
}

}  // namespace ferry::detail
