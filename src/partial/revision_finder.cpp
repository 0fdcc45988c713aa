#include "partial/revision_finder.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "describe/pointer_faults.hpp"
#include "partial/placer.hpp"
#include "partial/sharers.hpp"

namespace ferry::detail {
namespace {

class revision_finder {
 public:
  revision_finder(const inventory& known, footprint& old, new_shape& shape, const anchors& fixed)
      : known_(&known), old_(&old), shape_(&shape), fixed_(&fixed) {
    old.add(fixed.shared);
    for (const new_shape::group& some : shape.groups()) {
      if (some.shift && !some.is_in_new_room)
        rewritten_.push_back({some.host.begin + *some.shift, some.host.end + *some.shift});
    }
    join_meeting(rewritten_);
    former_.reserve(old.pointers().size());
    for (const entry_id id : old.pointers()) former_.push_back({known.pointer(id).device_slot, id});
    if (!std::ranges::is_sorted(former_, {}, &former::slot)) std::ranges::sort(former_, {}, &former::slot);
  }

  revision run(const plan& placed) {
    has_links_ = placed.walked.has_links;
    std::vector<placed_pointer> now;
    now.reserve(shape_->pointers().size());
    for (const block& in : placed.walked.decoded()) add_placed_pointers(placed, in, now);
    for (std::size_t i = 0; i != now.size(); ++i) add(now[i], shape_->pointers()[i]);

    std::vector<entry_id> cut;
    for (const former& one : former_) {
      if (is_cut(one)) cut.push_back(one.id);
    }
    std::ranges::sort(cut);
    old_->find_shared([&](entry_id id) { return std::ranges::binary_search(cut, id); }, fixed_->foreign_holders);
    for (const former& one : former_) {
      const bool is_shared = known_->pointer(one.id).is_shared;
      if (is_shared && is_cut(one)) require_free_to_change(one);
      if (!one.is_reused && (is_shared ? is_cut(one) : !one.is_kept)) made_.removed.push_back(one.id);
    }
    require_links_lead_on();
    made_.stale = fixed_->stale;
    return std::move(made_);
  }

 private:
  struct former {
    address slot;
    entry_id id;
    bool is_kept = false;
    bool is_echoed = false;    ///< Another description of the element says the same.
    bool is_replaced = false;  ///< By a pointer of the element's own description.
    bool is_reused = false;    ///< For the new pointer and its array.
  };

  [[nodiscard]] bool is_cut(const former& one) const {
    return !one.is_kept && !one.is_echoed && any_meets(rewritten_, {one.slot, one.slot + 1});
  }

  [[nodiscard]] bool is_same(const known_pointer& then, const placed_pointer& now) const {
    const auto told = [](const known_pointer& one) { return std::tuple(one.as, one.word, one.host_slot, one.is_word); };
    if (told(then) != told(now.pointer)) return false;
    if (then.array == no_entry) return now.array.kind == array_kind::none;
    const known_array& array = known_->array(then.array);
    return array.kind == now.array.kind && array.device == now.array.device &&
           (array.kind == array_kind::growable || (array.host == now.array.host && !array.is_stale));
  }

  void add(placed_pointer now, const new_shape::pointer& listed) {
    bool is_new = true;
    const std::span<former> at_slot = std::ranges::equal_range(former_, now.pointer.device_slot, {}, &former::slot);
    for (former& one : at_slot) {
      one.is_replaced = one.is_replaced || !now.pointer.by_each;
      if (!is_same(known_->pointer(one.id), now)) continue;
      if (known_->pointer(one.id).by_each != now.pointer.by_each) {
        one.is_echoed = true;
        continue;
      }
      one.is_kept = true;
      is_new = false;
      now.pointer.array = known_->pointer(one.id).array;
    }
    if (is_new && listed.inherits != no_entry && known_->array(listed.inherits).device.begin == now.array.device.begin)
      now.pointer.array = listed.inherits;
    if (now.array.kind == array_kind::growable && now.pointer.array != no_entry &&
        known_->array(now.pointer.array).host != now.array.host)
      made_.moved_on_host.push_back({now.pointer.array, now.array.host});
    if (!is_new) return;

    const bool is_in_old_room = now.pointer.array != no_entry ||
                                (is_copied(now.array.kind) && !shape_->group_at(now.array.host.begin)->is_in_new_room);
    now.array.has_gap = is_copied(now.array.kind) && !is_in_old_room && has_links_;
    if (!is_in_old_room && at_slot.size() == 1 && can_reuse(at_slot.front(), now, listed)) {
      at_slot.front().is_reused = true;
      made_.replaced.push_back(
          {at_slot.front().id, now.array.host, now.array.device, now.pointer.word, now.array.has_gap});
    } else {
      (is_in_old_room ? made_.added_first : made_.added_last).push_back(now);
    }
  }

  /// The commonest change, to a vector that nothing else knows of, need not cost its entries.
  [[nodiscard]] bool can_reuse(const former& one, const placed_pointer& now, const new_shape::pointer& listed) const {
    const known_pointer& then = known_->pointer(one.id);
    if (one.is_kept || one.is_reused || then.array == no_entry || !is_copied(now.array.kind) || !listed.is_alone)
      return false;
    const known_array& array = known_->array(then.array);
    return then.as == now.pointer.as && then.host_slot == now.pointer.host_slot && then.is_word &&
           now.pointer.is_word && then.by_each == now.pointer.by_each && array.kind == now.array.kind &&
           array.pointers == 1 && !array.may_meet && !array.is_stale && !is_in_use(array);
  }

  /// Something else is to be in its room.
  [[nodiscard]] bool is_in_use(const known_array& array) const { return any_meets(rewritten_, array.device); }

  /// Other roots see the change too, which is right only if they describe the element as the chosen ones do.
  void require_free_to_change(const former& one) const {
    const known_pointer& then = known_->pointer(one.id);
    if (one.is_replaced && !then.by_each) return;
    throw fault{
        errc::shape_changed, then.host_slot, location{},
        "the update would change a pointer in an element that other roots share, and may describe in another way",
        "Choose all the roots that share it"};
  }

  void require_links_lead_on() const {
    for (const auto& [by, array] : fixed_->links) {
      if (!old_->others_reach(array) && shape_->device_of(by->host.begin) != by->device)
        throw explain_dangling_link(by->host.begin, by->from().where, by->host_slot);
    }
    const std::vector<entry_id> links = find_foreign_links(*known_, *old_);
    if (links.empty()) return;

    std::vector<interval> reached;
    std::vector<interval> staying = rewritten_;
    staying.push_back(known_->array(inventory::roots).device);
    for (const std::span<const entry_id> some : {old_->arrays(), old_->neighbours()}) {
      for (const entry_id id : some) {
        if (is_copied(known_->array(id).kind))
          (old_->others_reach(id) ? staying : reached).push_back(known_->array(id).device);
      }
    }
    join_meeting(reached);
    join_meeting(staying);
    for (const entry_id id : links) {
      const known_array& link = known_->array(id);
      const auto loses = [&](address device) {
        return any_meets(reached, {device, device + 1}) && !any_meets(staying, {device, device + 1});
      };
      // It leads to the byte after it, if there is an array there; and otherwise past the one before.
      const address device = link.device.begin;
      if (loses(device) || (loses(device - 1) && !has_array_at(link)))
        throw explain_moving_shared(*known_, *old_, id, link.host.begin);
    }
  }

  [[nodiscard]] bool has_array_at(const known_array& link) const {
    return known_->any_array_at({link.host.begin, link.host.begin + 1}, [&](entry_id id) {
      return is_copied(known_->array(id).kind) && known_->array(id).shift() == link.shift();
    });
  }

  const inventory* known_;
  footprint* old_;
  new_shape* shape_;
  const anchors* fixed_;
  bool has_links_ = false;
  std::vector<interval> rewritten_;  ///< The old bytes of the device that the update writes.
  std::vector<former> former_;       ///< The pointers that the chosen roots reached, by their places there.
  revision made_;
};

}  // namespace

revision find_revision(const inventory& known, footprint& old, new_shape& shape, const anchors& fixed,
                       const plan& placed) {
  return revision_finder(known, old, shape, fixed).run(placed);
}

}  // namespace ferry::detail
