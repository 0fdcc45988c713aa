#include "partial/inventory.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace ferry::detail {
namespace {

/// Arrays that are further apart on the host share no padding.
constexpr std::size_t padding_reach = 2 * array_alignment;

interval widened(interval host) { return {host.begin - std::min(host.begin, padding_reach), host.end + padding_reach}; }

template <class T>
[[gnu::always_inline]] inline void prefetch_object(const T& object) {
  __builtin_prefetch(&object);
  __builtin_prefetch(bytes_at(address_of(&object + 1) - 1));
}

/// Whether one must be thought of when the other is freed or moved.
bool meet(const known_array& one, const known_array& other) {
  if (one.shift() != other.shift() || one.kind == array_kind::growable || other.kind == array_kind::growable)
    return false;
  if (one.kind == array_kind::link) return one.host.begin - other.host.begin <= other.host.size();
  return other.kind == array_kind::link ? meet(other, one) : clip(one.room(), other.room()).size() != 0;
}

}  // namespace

void inventory::for_each_of(std::span<const interval> device,
                            const std::function<void(std::size_t, std::span<const entry_id>)>& use) const {
  constexpr std::size_t batch = 24;
  std::array<std::size_t, batch> leaves;
  std::array<std::size_t, batch + 1> ends = {};
  std::vector<entry_id> found;
  for (std::size_t done = 0; done < device.size(); done += batch) {
    const std::span<const interval> some = device.subspan(done, std::min(batch, device.size() - done));
    found.clear();
    for (std::size_t i = 0; i != some.size() && !by_slot_.empty(); ++i) leaves[i] = by_slot_.leaf_for(some[i].begin);
    for (std::size_t i = 0; i != some.size() && !by_slot_.empty(); ++i) {
      by_slot_.any_from(leaves[i], some[i].begin, some[i].end, [&](sorted_pairs::pair one) {
        found.push_back(static_cast<entry_id>(one.second));
        prefetch_object(pointers_[found.back()]);
        return false;
      });
      ends[i + 1] = found.size();
    }
    for (const entry_id id : found) {
      if (pointers_[id].array != no_entry) prefetch_object(arrays_[pointers_[id].array]);
    }
    for (std::size_t i = 0; i != some.size(); ++i)
      use(done + i, std::span(found).subspan(ends[i], ends[i + 1] - ends[i]));
  }
}

address inventory::device_of(address host) const {
  if (arrays_[roots].host.contains(host)) return host + arrays_[roots].shift();
  address found = 0;
  any_array_at({host, host + 1}, [&](entry_id id) {
    const known_array& one = arrays_[id];
    if (is_copied(one.kind) && !one.is_stale) found = host + one.shift();
    return found != 0;
  });
  return found;
}

std::vector<address_map::region> inventory::regions() const {
  std::vector<address_map::region> all;
  for_each_array([&](const known_array& one, const element_type& /*type*/) {
    if (is_copied(one.kind) && !one.is_stale) all.push_back({one.host, one.device.begin});
  });
  join_meeting(all, &address_map::region::from, [](const address_map::region& one) { return one.to - one.from.begin; });
  return all;
}

std::vector<interval> inventory::rooms(bool with_gaps) const {
  std::vector<interval> all;
  for_each_array([&](known_array one, const element_type& /*type*/) {
    one.has_gap = one.has_gap || (with_gaps && is_copied(one.kind));
    if (one.device.size() != 0) all.push_back(one.room());
  });
  return all;
}

std::vector<interval> inventory::roots_that_reach(std::vector<place> places) const {
  const known_array& all = arrays_[roots];
  std::vector<interval> found;
  std::unordered_set<entry_id> visited;
  while (!places.empty()) {
    const place next = places.back();
    places.pop_back();
    if (all.device.contains(next.device)) {
      const std::size_t position = (next.device - all.device.begin) / root_bytes();
      found.push_back({position, position + 1});
      continue;
    }
    for_each_array_at({next.host, next.host + 1}, [&](entry_id id) {
      const known_array& holder = arrays_[id];
      if (holder.kind != array_kind::holders || holder.shift() != next.device - next.host) return;
      if (!visited.insert(id).second) return;
      for_each_pointer_to(
          id, [&](entry_id from) { places.push_back({pointers_[from].host_slot, pointers_[from].device_slot}); });
    });
  }
  join_meeting(found);
  return found;
}

void inventory::take_from(const plan& some) noexcept {
  baseline_.take_from(some);
  try {
    for (const std::span<growable> in_block : some.growables.by_block()) {
      for (growable& one : in_block) {
        if (!one.has_moved) continue;
        for_each_pointer_in({one.device_slot, one.device_slot + 1}, [&](entry_id id) {
          if (pointers_[id].as == one.from->as)
            unsettled_.moved_on_host.push_back({pointers_[id].array, one.host_block});
        });
        one.has_moved = false;
      }
    }
    settle(nullptr);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the next call goes on from here
  }
}

void inventory::expect(const revision& changes, room_pool& room) {
  released_.reserve(changes.removed.size());
  room.expect(changes.removed.size() + changes.replaced.size());
}

void inventory::commit(revision changes, room_pool& room, const plan& sent) noexcept {
  baseline_.take_from(sent);
  for (const entry_id id : changes.stale) arrays_[id].is_stale = true;
  unsettled_ = std::move(changes);
  try {
    settle(&room);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next call goes on from here
  }
}

void inventory::settle(room_pool* room) {
  const auto work_off = [](auto& steps, const auto& take) {
    for (; !steps.empty(); steps.pop_back()) take(steps.back());
  };
  work_off(unsettled_.added_first, [&](const placed_pointer& one) { add(one); });
  work_off(unsettled_.removed, [&](entry_id id) { remove(id, *room); });
  for (const revision::replacement& next : unsettled_.replaced) vacate(next, *room);
  work_off(unsettled_.replaced, [&](const revision::replacement& next) { replace(next); });
  work_off(unsettled_.moved_on_host, [&](revision::new_home moved) { move_on_host(moved); });
  work_off(unsettled_.added_last, [&](const placed_pointer& one) { add(one); });
  unsettled_ = {};
  if (room == nullptr) return;
  free_shared_room(*room);
  room->settle();
}

entry_id inventory::find_same(const placed_pointer& added) const {
  const known_array& wanted = added.array;
  entry_id found = no_entry;
  if (!is_copied(wanted.kind) && wanted.kind != array_kind::link) {
    // Several descriptions of one element share the room.
    for_each_pointer_in({added.pointer.device_slot, added.pointer.device_slot + 1}, [&](entry_id id) {
      const entry_id array = pointers_[id].array;
      if (array != no_entry && arrays_[array].kind == wanted.kind && arrays_[array].device.begin == wanted.device.begin)
        found = array;
    });
    return found;
  }
  // Any number may start together. A twin that is missed is just one more array that overlaps.
  constexpr std::size_t most_tried = 32;
  std::size_t tried = 0;
  const auto is_same = [&](sorted_pairs::pair one) {
    const known_array& other = arrays_[static_cast<entry_id>(one.second)];
    if (other.device == wanted.device && other.kind == wanted.kind && !other.is_stale)
      found = static_cast<entry_id>(one.second);
    return found != no_entry || ++tried == most_tried;
  };
  const std::size_t level = level_of(wanted.host);
  const std::uint64_t key = key_of(level, wanted.host.begin);
  if (!apart_.any_in(wanted.host.begin, wanted.host.begin + 1, is_same) && level_counts_[level] != 0)
    overlapping_.any_in(key, key + 1, is_same);
  return found;
}

void inventory::add(const placed_pointer& added) {
  const entry_id id = pointers_.next_id();
  entry_id array = added.pointer.array;
  if (array == no_entry && added.array.kind != array_kind::none) array = find_same(added);
  by_slot_.insert({added.pointer.device_slot, id});
  if (array != no_entry) {
    arrays_[array].device.end = std::max(arrays_[array].device.end, added.array.device.end);
  } else if (added.array.kind != array_kind::none) {
    known_array fresh = added.array;
    try {
      array = arrays_.next_id();
      index(fresh, array);
    } catch (...) {
      by_slot_.erase({added.pointer.device_slot, id});
      throw;
    }
    arrays_.add(fresh);
  }
  pointers_.add(added.pointer);
  if (array != no_entry) attach(id, array);
}

void inventory::attach(entry_id pointer, entry_id array) noexcept {
  known_pointer& one = pointers_[pointer];
  one.array = array;
  one.previous = no_entry;
  one.next = std::exchange(arrays_[array].first_pointer, pointer);
  if (one.next != no_entry) pointers_[one.next].previous = pointer;
  ++arrays_[array].pointers;
}

void inventory::remove(entry_id id, room_pool& room) noexcept {
  const known_pointer gone = pointers_[id];
  by_slot_.erase({gone.device_slot, id});
  pointers_.remove(id);
  if (gone.array == no_entry) return;

  known_array& array = arrays_[gone.array];
  (gone.previous != no_entry ? pointers_[gone.previous].next : array.first_pointer) = gone.next;
  if (gone.next != no_entry) pointers_[gone.next].previous = gone.previous;
  if (--array.pointers != 0) return;

  if (is_copied(array.kind) && array.may_meet) {
    released_.push_back({array.room(), array.shift()});
  } else if (array.room().size() != 0) {
    room.give(array.room());
  }
  unindex(array, gone.array);
  arrays_.remove(gone.array);
}

/// Of two that meet, both are marked. Those in `overlapping_` always are.
void inventory::index(known_array& one, entry_id id) {
  if (!is_indexed(one)) return;
  one.is_apart = one.kind != array_kind::link;
  any_apart_at(widened(one.host), [&](entry_id near) {
    if (near == id) return false;
    known_array& other = arrays_[near];
    if (meet(one, other)) one.may_meet = other.may_meet = true;
    if (clip(one.host, other.host).size() != 0) one.is_apart = false;
    return false;
  });
  one.may_meet = one.may_meet || !one.is_apart ||
                 any_overlapping_at(widened(one.host), [&](entry_id near) { return meet(one, arrays_[near]); });
  if (one.is_apart) {
    apart_.insert({one.host.begin, id});
  } else {
    overlapping_.insert({key_of(level_of(one.host), one.host.begin), id});
    ++level_counts_[level_of(one.host)];
  }
}

void inventory::unindex(const known_array& one, entry_id id) noexcept {
  if (!is_indexed(one)) return;
  if (one.is_apart) {
    apart_.erase({one.host.begin, id});
  } else {
    overlapping_.erase({key_of(level_of(one.host), one.host.begin), id});
    --level_counts_[level_of(one.host)];
  }
}

void inventory::move_on_host(revision::new_home moved) {
  known_array& one = arrays_[moved.array];
  unindex(one, moved.array);
  one.host = {};
  one.is_stale = false;
  known_array after = one;
  after.host = moved.host;
  index(after, moved.array);
  one = after;
}

/// An array that starts where it did keeps its entry in the index. Doing this twice does no harm.
void inventory::vacate(const revision::replacement& next, room_pool& room) noexcept {
  const entry_id id = pointers_[next.pointer].array;
  known_array& array = arrays_[id];
  if (array.device.size() == 0) return;
  room.give(array.room());
  array.device = {};
  if (array.host.begin == next.host.begin && next.host.end <= array.host.end) {
    array.host = next.host;
  } else {
    unindex(array, id);
    array.host = {};
  }
}

void inventory::replace(const revision::replacement& next) {
  known_pointer& pointer = pointers_[next.pointer];
  known_array after = arrays_[pointer.array];
  after.device = next.device;
  after.has_gap = next.has_gap;
  after.is_stale = false;
  if (std::exchange(after.host, next.host).size() == 0) index(after, pointer.array);
  arrays_[pointer.array] = after;
  pointer.word = next.word;
}

void inventory::free_shared_room(room_pool& room) {
  join_meeting(released_, &shared_room::device, &shared_room::shift);
  for (std::vector<interval> used; !released_.empty(); released_.pop_back()) {
    const auto [device, shift] = released_.back();
    used.clear();
    for_each_array_at(widened({device.begin - shift, device.end - shift}), [&](entry_id id) {
      const known_array& other = arrays_[id];
      const interval common = clip(other.room(), device);
      if (is_copied(other.kind) && other.shift() == shift && common.size() != 0) used.push_back(common);
    });
    join_meeting(used);
    room.expect(used.size() + 1);
    room.give_rest_of(device, used);
  }
}

std::size_t inventory::bytes() const {
  return arrays_.bytes() + pointers_.bytes() + by_slot_.bytes() + apart_.bytes() + overlapping_.bytes() +
         baseline_.bytes();
}

}  // namespace ferry::detail
