#pragma once

#include <cstddef>

#include <ferry/arena.hpp>

#include "layout/layout.hpp"
#include "memory/channel.hpp"
#include "memory/device_block.hpp"
#include "support/team.hpp"

namespace ferry::detail {

/// A mirror's first block: the structure, any margin, and then the arena's counters and spare bytes.
class allocation {
 public:
  allocation(target& where, const layout& placed, std::size_t spare_bytes, std::size_t margin = 0);

  /// All of it.
  [[nodiscard]] interval addresses() const { return block_.addresses(); }

  [[nodiscard]] bool fits(const layout& placed) const { return origin_for(placed) + placed.bytes <= room_end_; }

  /// Where a layout's offsets count from.
  [[nodiscard]] address origin_for(const layout& placed) const { return align_up(addresses().begin, placed.alignment); }

  /// Says that it now holds this layout, and zeroes what starts so.
  void fill(const layout& placed, channel& bus);

  [[nodiscard]] interval filled() const { return filled_; }
  [[nodiscard]] interval unused() const { return {filled_.end, room_end_}; }

  [[nodiscard]] ferry::arena arena() const;
  [[nodiscard]] bool has_arena() const { return spare_bytes_ != 0; }
  void reset_arena(channel& bus) const;
  [[nodiscard]] ferry::arena_stats arena_stats(channel& bus, team& workers) const;

 private:
  std::size_t spare_bytes_;
  device_block block_;
  address room_end_;
  interval filled_ = {};
};

}  // namespace ferry::detail
