#include "mirror/allocation.hpp"

#include <algorithm>
#include <cstdint>

#include "transfer/array_moves.hpp"

namespace ferry::detail {
namespace {

constexpr std::size_t unit = device_block::alignment;

std::size_t arena_bytes(std::size_t spare_bytes) {
  return spare_bytes == 0 ? 0 : unit + std::min<std::size_t>(spare_bytes, PTRDIFF_MAX);
}

std::size_t bytes_for(const layout& placed, std::size_t spare_bytes) {
  const std::size_t used = spare_bytes == 0 ? placed.bytes : align_up(placed.bytes, unit) + arena_bytes(spare_bytes);
  return used == 0 ? 0 : used + placed.alignment - unit;
}

}  // namespace

allocation::allocation(target& where, const layout& placed, std::size_t spare_bytes, std::size_t margin)
    : spare_bytes_(spare_bytes),
      block_(where, bytes_for(placed, spare_bytes), align_up(margin, unit)),
      room_end_(addresses().end - arena_bytes(spare_bytes)) {}

void allocation::fill(const layout& placed, channel& bus) {
  filled_ = {origin_for(placed), origin_for(placed) + placed.bytes};
  if (placed.zeroed_from != placed.bytes)
    bus.zero(filled_.begin + placed.zeroed_from, placed.bytes - placed.zeroed_from);
  reset_arena(bus);
}

ferry::arena allocation::arena() const {
  if (!has_arena()) return {};
  return {reinterpret_cast<arena_counters*>(room_end_), bytes_at(room_end_ + unit), spare_bytes_};
}

void allocation::reset_arena(channel& bus) const {
  if (has_arena()) bus.zero(room_end_, sizeof(arena_counters));
}

ferry::arena_stats allocation::arena_stats(channel& bus, team& workers) const {
  arena_counters counted{};
  if (has_arena()) fetch_bytes({address_of(&counted), room_end_, sizeof(counted)}, bus, workers);
  return {.used = counted.asked - counted.overdrawn, .refused = counted.refused};
}

}  // namespace ferry::detail
