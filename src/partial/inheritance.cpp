#include "partial/inheritance.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>
#include <vector>

namespace ferry::detail {
namespace {

using new_pointer = new_shape::pointer;

bool may_inherit(const new_pointer& one) {
  return one.kind == array_kind::output || one.kind == array_kind::scratch || one.kind == array_kind::growable;
}

class heir_finder {
 public:
  heir_finder(const inventory& known, const footprint& old, new_shape& shape)
      : known_(&known), shape_(&shape), roots_(&known.array(inventory::roots)) {
    for (const entry_id id : old.pointers()) {
      if (known.pointer(id).array != no_entry) by_host_slot_.emplace_back(known.pointer(id).host_slot, id);
    }
    std::ranges::sort(by_host_slot_);
    is_bequeathed_.resize(by_host_slot_.size());
    for (const new_shape::array& one : shape.arrays()) {
      if (one.by == nullptr || one.by->listed->how() != placement::holders) continue;
      if (holders_.empty() || one.host.end > holders_.back()->host.end) holders_.push_back(one.by);
    }
  }

  void by_identity(new_pointer& heir) {
    for (const auto& [slot, id] : at_slot(heir.host_slot)) {
      if (heir.kind != array_kind::output || known_->array(known_->pointer(id).array).host == heir.host)
        bequeath(id, heir, true);
    }
  }

  void by_way(new_pointer& heir) {
    if (const entry_id id = predecessor_of(heir); id != no_entry) bequeath(id, heir, false);
  }

 private:
  using slot_entry = std::pair<address, entry_id>;

  [[nodiscard]] std::span<const slot_entry> at_slot(address host) const {
    return std::ranges::equal_range(by_host_slot_, host, {}, &slot_entry::first);
  }

  /// An element that is described twice inherits twice; nothing else does.
  void bequeath(entry_id id, new_pointer& heir, bool may_repeat) {
    const known_pointer& then = known_->pointer(id);
    const known_array& array = known_->array(then.array);
    const std::span<const slot_entry> alike = at_slot(then.host_slot);
    if (alike.empty() || then.as != heir.as || array.device.size() != heir.bytes()) return;
    if (array.is_shared && shape_->device_of(heir.host_slot) != then.device_slot) return;
    auto taken = is_bequeathed_[static_cast<std::size_t>(alike.data() - by_host_slot_.data())];
    if (taken && !may_repeat) return;
    taken = true;
    heir.inherits = then.array;
  }

  /// The pointer that led the walk to the element that this one lies in; null for a root.
  [[nodiscard]] const new_pointer* parent_of(const new_pointer& child) const {
    if (roots_->host.contains(child.host_slot)) return nullptr;
    const auto first =
        std::ranges::upper_bound(holders_, child.host_slot, {}, [](const new_pointer* one) { return one->host.end; });
    return first != holders_.end() && (*first)->host.contains(child.host_slot) ? *first : nullptr;
  }

  /// The old pointer in the place of one whose parent has been looked at.
  [[nodiscard]] entry_id in_place_of(const new_pointer& child) const {
    address slot = child.host_slot + roots_->shift();
    if (const new_pointer* const parent = parent_of(child)) {
      const entry_id above = predecessors_.at(parent);
      if (above == no_entry) return no_entry;
      const interval holders = known_->array(known_->pointer(above).array).device;
      slot = holders.begin + (child.host_slot - parent->host.begin);
      if (!holders.contains(slot)) return no_entry;
    }
    entry_id found = no_entry;
    known_->for_each_pointer_in({slot, slot + 1}, [&](entry_id id) {
      const known_pointer& one = known_->pointer(id);
      if (one.is_met && one.as == child.as && one.array != no_entry) found = id;
    });
    return found;
  }

  entry_id predecessor_of(const new_pointer& one) {
    std::vector<const new_pointer*> way;
    for (const new_pointer* next = &one; next != nullptr && predecessors_.emplace(next, no_entry).second;
         next = parent_of(*next))
      way.push_back(next);
    for (; !way.empty(); way.pop_back()) predecessors_[way.back()] = in_place_of(*way.back());
    return predecessors_[&one];
  }

  const inventory* known_;
  new_shape* shape_;
  const known_array* roots_;
  std::vector<slot_entry> by_host_slot_;
  std::vector<bool> is_bequeathed_;          ///< For the first of each slot.
  std::vector<const new_pointer*> holders_;  ///< To those that lie in no earlier one, in order.
  std::unordered_map<const new_pointer*, entry_id> predecessors_;
};

}  // namespace

void find_inheritances(const inventory& known, const footprint& old, new_shape& shape) {
  if (std::ranges::none_of(shape.pointers(), may_inherit)) return;
  heir_finder heirs(known, old, shape);
  for (new_pointer& one : shape.pointers()) {
    if (may_inherit(one)) heirs.by_identity(one);
  }
  for (new_pointer& one : shape.pointers()) {
    if (may_inherit(one) && one.inherits == no_entry) heirs.by_way(one);
  }
}

}  // namespace ferry::detail
