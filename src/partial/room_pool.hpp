#pragma once

#include <cstddef>
#include <list>
#include <span>
#include <vector>

#include "memory/device_block.hpp"
#include "support/sorted_pairs.hpp"

namespace ferry::detail {

/// The device memory that a mirror has and does not use, in multiples of 16 bytes. It takes the smallest stretch that
/// fits, joins what comes back to its neighbours, and asks the resource for a further block when nothing fits.
class room_pool {
 public:
  /// `unused` is the end of the mirror's first block, of `first_bytes` in all.
  room_pool(target& where, interval unused, std::size_t first_bytes);

  /// What an array, or several that stay together, need: `bytes` from `phase` past a multiple of `alignment`.
  struct need {
    std::size_t bytes;
    std::size_t alignment;
    std::size_t phase = 0;

    [[nodiscard]] std::size_t most_bytes() const;
  };

  /// `to_come` is the most that this and the later needs of the same call can take.
  interval take(need wanted, std::size_t to_come);

  /// After `expect(n)`, the next n calls of `give` cannot fail. What they give is used again after `settle`.
  void expect(std::size_t gifts);
  void give(interval room);

  /// `used` are in order and apart. It counts as one gift more than there are of them.
  void give_rest_of(interval all, std::span<const interval> used);

  /// Takes back all that is neither free nor `used`, in the first block from `first` on. It must be settled.
  void reclaim(address first, std::vector<interval> used);

  /// Blocks that are then empty go back to the resource, but for a little `to_spare`. If it throws, call it again.
  void settle(bool to_spare = true);

  /// Besides the first.
  [[nodiscard]] const std::list<device_block>& blocks() const { return blocks_; }

 private:
  [[nodiscard]] std::optional<interval> find(need wanted) const;
  void add_block(std::size_t bytes);
  void join(interval room);
  void replace(std::initializer_list<interval> old, std::initializer_list<interval> fresh);
  void remove(interval free) noexcept;

  target* target_;
  address first_end_;  ///< Of the first block's whole multiples of 16 bytes.
  std::size_t total_bytes_;
  std::size_t free_bytes_ = 0;
  std::list<device_block> blocks_;

  sorted_pairs by_address_;  ///< Begin and end.
  sorted_pairs by_size_;     ///< Size and begin.
  std::vector<interval> given_;
};

}  // namespace ferry::detail
