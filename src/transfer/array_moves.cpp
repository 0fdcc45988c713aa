#include "transfer/array_moves.hpp"

#include <algorithm>
#include <mutex>

#include "support/prefetch.hpp"
#include "support/tuning.hpp"

namespace ferry::detail {
namespace {

/// In staging each is aligned as on the device, so that the gather kernel can move whole words.
interval stage(std::size_t& cursor, const array_move& move) {
  const std::size_t first = cursor + ((move.device - cursor) % array_alignment);
  cursor = first + move.bytes;
  return {first, cursor};
}

/// Calls `use(move, bytes into it, its part of the window)`.
template <class Use>
[[gnu::always_inline]] inline void for_each_in(std::span<const array_move> moves, interval window, const Use& use) {
  std::size_t cursor = 0;
  for (const array_move& move : moves) {
    if (cursor >= window.end) return;
    const interval room = stage(cursor, move);
    if (const interval part = clip(room, window); part.size() != 0) use(move, part.begin - room.begin, part);
  }
}

}  // namespace

void array_moves::add(std::span<const array_move> moves) {
  while (!moves.empty()) {
    const std::span<const array_move> group = moves.first(std::min(moves.size(), tuned.thread_edges / 2));
    moves = moves.subspan(group.size());
    std::size_t bytes = 0;
    for (const array_move& move : group) stage(bytes, move);
    const std::scoped_lock lock(mutex_);
    groups_.push_back(group);
    requests_.push_back({{0, bytes}, groups_.size() - 1, group.size(), request_kind});
    count_ += group.size();
  }
}

void array_moves::copy(const request& part, std::byte* staged, packing way) const {
  const std::span<const array_move> moves = groups_[part.index];
  copy_arrays(way, staged, [=, window = part.bytes](auto& copier) {
    for_each_in(moves, window, [&](const array_move& move, std::size_t passed, interval bytes) {
      const array_move& ahead = *std::min(&move + prefetch_distance, &moves.back());
      prefetch_array(ahead.host, ahead.bytes);
      copier.copy(move.host + passed, staged + (bytes.begin - window.begin), bytes.size());
    });
  });
}

void array_moves::locate(const request& part, std::size_t staged, extent_list& extents, workbench& /*own*/) const {
  for_each_in(groups_[part.index], part.bytes, [&](const array_move& move, std::size_t passed, interval bytes) {
    extents.add(move.device + passed, staged + (bytes.begin - part.bytes.begin), bytes.size());
  });
}

void array_moves::ship(packing way, channel& bus, team& workers) {
  way_ = way;
  (way == packing::unpack ? detail::fetch : detail::send)(bus, workers, requests_, *this,
                                                          {.effort = effort(), .scattered = true});
}

void fetch_bytes(array_move one, channel& bus, team& workers) {
  array_moves moves;
  moves.add({&one, 1});
  moves.fetch(bus, workers);
}

}  // namespace ferry::detail
