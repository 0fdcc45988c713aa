#include "partial/room_pool.hpp"

#include <algorithm>
#include <cassert>

#include "record/place.hpp"
#include "support/intervals.hpp"

namespace ferry::detail {
namespace {

/// A further block keeps its ends unused, since no copy may run on into an allocation that adjoins it.
constexpr std::size_t fence_bytes = 128;

interval usable_part(const device_block& block) {
  return {block.addresses().begin + fence_bytes, block.addresses().end - fence_bytes};
}

interval cut_from(interval free, room_pool::need wanted) {
  const address begin = free.begin + ((wanted.phase - free.begin) & (wanted.alignment - 1));
  return {begin, begin + wanted.bytes};
}

}  // namespace

std::size_t room_pool::need::most_bytes() const { return bytes + alignment - array_alignment; }

room_pool::room_pool(target& where, interval unused, std::size_t first_bytes)
    : target_(&where), first_end_(unused.end & ~(array_alignment - 1)), total_bytes_(first_bytes) {
  const interval whole{align_up(unused.begin, array_alignment), first_end_};
  if (whole.begin < whole.end) replace({}, {whole});
}

std::optional<interval> room_pool::find(need wanted) const {
  for (const std::size_t least : {wanted.bytes, wanted.most_bytes()}) {
    interval free{};
    const auto take_first = [&](sorted_pairs::pair one) {
      free = {one.second, one.second + one.first};
      return true;
    };
    if (by_size_.any_in(least, UINT64_MAX, take_first) && cut_from(free, wanted).end <= free.end) return free;
  }
  return std::nullopt;
}

interval room_pool::take(need wanted, std::size_t to_come) {
  std::optional<interval> found = find(wanted);
  if (!found) add_block(to_come);
  const interval free = found ? *found : usable_part(blocks_.back());
  const interval taken = cut_from(free, wanted);
  replace({free}, {{free.begin, taken.begin}, {taken.end, free.end}});
  return taken;
}

/// Blocks grow with the mirror, so that there are few.
void room_pool::add_block(std::size_t bytes) {
  const std::size_t least = align_up(bytes + (2 * fence_bytes), device_block::alignment);
  const std::size_t usual = align_up(total_bytes_ / 8, device_block::alignment);
  std::list<device_block> added;
  added.emplace_back(*target_, least, usual - std::min(usual, least));
  replace({}, {usable_part(added.front())});
  total_bytes_ += added.front().addresses().size();
  blocks_.splice(blocks_.end(), added);
}

void room_pool::expect(std::size_t gifts) {
  if (given_.size() + gifts > given_.capacity()) given_.reserve((2 * given_.size()) + gifts);
}

/// The first block may end with its last array, and so within that array's padding.
void room_pool::give(interval room) {
  if (room.contains(first_end_)) room.end = first_end_;
  if (room.size() != 0) given_.push_back(room);
}

void room_pool::give_rest_of(interval all, std::span<const interval> used) {
  auto next = std::ranges::upper_bound(used, all.begin, {}, &interval::end);
  for (; next != used.end() && next->begin < all.end; all.begin = next++->end) {
    if (all.begin < next->begin) give({all.begin, next->begin});
  }
  if (all.begin < all.end) give(all);
}

void room_pool::reclaim(address first, std::vector<interval> used) {
  by_address_.any_in(0, UINT64_MAX, [&](sorted_pairs::pair free) {
    used.push_back({free.first, free.second});
    return false;
  });
  join_meeting(used);
  expect(used.size() + blocks_.size() + 1);
  give_rest_of({first, first_end_}, used);
  for (const device_block& block : blocks_) give_rest_of(usable_part(block), used);
}

void room_pool::settle(bool to_spare) {
  for (; !given_.empty(); given_.pop_back()) join(given_.back());

  blocks_.remove_if([&](const device_block& block) {
    const interval all = usable_part(block);
    if (all.size() > free_bytes_ || by_address_.last_below(all.begin + 1) != sorted_pairs::pair{all.begin, all.end})
      return false;
    if (to_spare && 4 * all.size() <= total_bytes_ && 2 * free_bytes_ < 3 * all.size()) return false;
    remove(all);
    total_bytes_ -= block.addresses().size();
    return true;
  });
}

void room_pool::join(interval room) {
  interval before{room.begin, room.begin};
  interval after{room.end, room.end};
  const auto note = [&](sorted_pairs::pair one) {
    assert(one.second <= room.begin || one.first >= room.end);
    if (one.second == room.begin) before.begin = one.first;
    if (one.first == room.end) after.end = one.second;
    return false;
  };
  by_address_.any_in(room.begin, room.end + 1, note, true);
  replace({before, after}, {{before.begin, after.end}});
}

/// Empty ones are passed over. If it throws, nothing has changed.
void room_pool::replace(std::initializer_list<interval> old, std::initializer_list<interval> fresh) {
  const interval* next = fresh.begin();
  bool is_half_added = false;
  try {
    for (; next != fresh.end(); ++next) {
      if (next->size() == 0) continue;
      by_address_.insert({next->begin, next->end});
      is_half_added = true;
      by_size_.insert({next->size(), next->begin});
      is_half_added = false;
      free_bytes_ += next->size();
    }
  } catch (...) {
    if (is_half_added) by_address_.erase({next->begin, next->end});
    std::for_each(fresh.begin(), next, [&](interval added) { remove(added); });
    throw;
  }
  for (const interval one : old) remove(one);
}

void room_pool::remove(interval free) noexcept {
  if (free.size() == 0) return;
  by_address_.erase({free.begin, free.end});
  by_size_.erase({free.size(), free.begin});
  free_bytes_ -= free.size();
}

}  // namespace ferry::detail
