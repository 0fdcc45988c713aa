#include "partial/footprint.hpp"

#include <algorithm>

#include "describe/fault.hpp"
#include "transfer/array_moves.hpp"

namespace ferry::detail {
namespace {

/// Adds an array's holders to `waiting`, but for those that `seen` has from other arrays.
void await_holders(const known_array& array, interval_union& seen, std::vector<interval>& waiting) {
  if (array.kind != array_kind::holders) return;
  if (array.may_meet) {
    seen.add(array.device, [&](interval fresh) { waiting.push_back(fresh); });
  } else {
    waiting.push_back(array.device);
  }
}

}  // namespace

footprint::footprint(const inventory& known, const std::vector<interval>& roots_on_device)
    : known_(&known), roots_(&roots_on_device) {}

footprint::~footprint() {
  for (const entry_id id : pointers_) known_->pointer(id).is_met = known_->pointer(id).is_shared = false;
  for (const entry_id id : arrays_) {
    known_->array(id).pointers_met = 0;
    known_->array(id).is_shared = false;
  }
}

bool footprint::add(std::span<const interval> device, std::size_t most) {
  std::vector<interval> level(device.begin(), device.end());
  std::vector<interval> next_level;
  const auto meet = [&](std::size_t /*index*/, std::span<const entry_id> found) {
    for (const entry_id id : found) {
      const known_pointer& one = known_->pointer(id);
      if (one.is_met) continue;
      pointers_.push_back(id);
      one.is_met = true;
      if (one.array == no_entry) continue;
      const known_array& array = known_->array(one.array);
      if (array.pointers_met == 0) {
        arrays_.push_back(one.array);
        await_holders(array, overlapping_, next_level);
      }
      ++array.pointers_met;
    }
  };
  for (std::size_t effort = 0; !level.empty(); level.swap(next_level)) {
    next_level.clear();
    for (const interval holders : level) effort += 1 + (holders.size() / 256);
    if (effort > most) return false;
    known_->for_each_of(level, std::cref(meet));
  }
  return true;
}

std::vector<interval> footprint::on_device(bool with_values) const {
  std::vector<interval> all = *roots_;
  for (const entry_id id : arrays_) {
    const known_array& one = known_->array(id);
    if (with_values ? is_copied(one.kind) : one.kind == array_kind::holders) all.push_back(one.device);
  }
  return all;
}

void footprint::find_neighbours(std::vector<interval>& shared_holders) {
  struct stretch {
    interval host;
    address shift;
  };
  std::vector<stretch> crowded;
  for (const entry_id id : arrays_) {
    const known_array& one = known_->array(id);
    if (one.may_meet && is_copied(one.kind)) crowded.push_back({one.host, one.shift()});
  }
  join_meeting(crowded, &stretch::host, &stretch::shift);

  neighbours_.clear();
  for (const stretch& own : crowded) {
    known_->for_each_array_at({own.host.begin, own.host.end + 1}, [&](entry_id id) {
      const known_array& other = known_->array(id);
      const interval common = clip(other.host, own.host);
      if (other.pointers_met != 0 || other.shift() != own.shift) return;
      if (other.kind != array_kind::link && (!is_copied(other.kind) || common.size() == 0)) return;
      neighbours_.push_back(id);
      if (other.kind == array_kind::holders)
        shared_holders.push_back({common.begin + own.shift, common.end + own.shift});
    });
  }
  std::ranges::sort(neighbours_);
  neighbours_.erase(std::ranges::unique(neighbours_).begin(), neighbours_.end());
}

/// Roots that have an `each` go by their own description only where a pointer leads to them.
bool footprint::is_in_foreign_holder(const known_pointer& one) const {
  const known_array& roots = known_->array(inventory::roots);
  if (!roots.device.contains(one.device_slot) || roots.pointers > 1) return true;
  return known_->any_array_at({one.host_slot, one.host_slot + 1}, [&](entry_id id) {
    return id != inventory::roots && known_->array(id).kind == array_kind::holders && others_reach(id);
  });
}

bool footprint::is_own(const known_pointer& one, bool roots_have_each) const {
  if (one.by_each == roots_have_each) return is_chosen(one.device_slot);
  return roots_have_each && !is_in_foreign_holder(one);
}

void footprint::find_shared(const std::function<bool(entry_id pointer)>& cut, std::span<const interval> foreign) {
  for (const entry_id id : pointers_) known_->pointer(id).is_shared = false;
  interval_union seen;
  std::vector<interval> holders(foreign.begin(), foreign.end());
  find_neighbours(holders);
  for (const entry_id id : arrays_) {
    const known_array& one = known_->array(id);
    one.is_shared = one.pointers_met != one.pointers;
    if (one.is_shared) await_holders(one, seen, holders);
  }
  // A chosen root is its own, unless another pointer gives it another description.
  const bool roots_have_each = known_->root_role().type->describe == nullptr;
  if (roots_have_each && known_->array(inventory::roots).may_meet)
    holders.insert(holders.end(), roots_->begin(), roots_->end());

  while (!holders.empty()) {
    const interval next = holders.back();
    holders.pop_back();
    known_->for_each_pointer_in(next, [&](entry_id id) {
      const known_pointer& one = known_->pointer(id);
      if (!one.is_met || one.is_shared || is_own(one, roots_have_each)) return;
      one.is_shared = true;
      if (one.array == no_entry || (cut && cut(id))) return;
      const known_array& array = known_->array(one.array);
      // An update fails unless the roots' `each` lists it too, and then what lies behind it is the chosen root's own.
      const bool goes_by_type = array.kind != array_kind::holders || one.as->type->describe != nullptr;
      if (roots_have_each && is_copied(array.kind) && goes_by_type && is_chosen(one.device_slot)) return;
      if (!std::exchange(array.is_shared, true)) await_holders(array, seen, holders);
    });
  }
}

void require_unmoved(const inventory& known, std::span<const entry_id> pointers, channel& bus, team& workers,
                     std::vector<address>& changed) {
  // Words that lie near each other come as one.
  constexpr std::size_t near = 64;
  std::vector<array_move> stretches;
  std::vector<std::size_t> offsets;
  offsets.reserve(pointers.size());
  std::size_t total = 0;
  for (const entry_id id : pointers) {
    const known_pointer& one = known.pointer(id);
    if (!one.is_word) continue;
    if (stretches.empty() || one.device_slot - stretches.back().device > stretches.back().bytes + near)
      stretches.push_back({total, one.device_slot, 0});
    array_move& last = stretches.back();
    offsets.push_back(last.host + (one.device_slot - last.device));
    last.bytes = std::max(last.bytes, one.device_slot - last.device + sizeof(address));
    total = last.host + last.bytes;
  }
  array_moves words;
  const std::byte* const fetched = words.take<std::byte>(total).data();
  for (array_move& one : stretches) one.host += address_of(fetched);
  words.add(stretches);
  words.fetch(bus, workers);

  auto offset = offsets.begin();
  for (const entry_id id : pointers) {
    const known_pointer& one = known.pointer(id);
    if (one.is_word && ((load_word(fetched + *offset++) ^ one.word) & address_mask) != 0)
      changed.push_back(one.host_slot);
  }
  if (changed.empty()) return;
  throw fault{errc::shape_changed, changed.front(), location{}, "a kernel has changed a pointer",
              "Use pull(ferry::relink) for pointers moved within the copy, or ferry::download for any other new shape"};
}

}  // namespace ferry::detail
