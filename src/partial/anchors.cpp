#include "partial/anchors.hpp"

#include <algorithm>
#include <utility>

#include "describe/pointer_faults.hpp"
#include "partial/sharers.hpp"

namespace ferry::detail {
namespace {

class anchor_finder {
 public:
  anchor_finder(const partial_job& job, const footprint& old, new_shape& shape)
      : job_(&job), known_(&job.known), old_(&old), shape_(&shape), roots_(&job.known.array(inventory::roots)) {}

  anchors run() {
    for (new_shape::group& one : shape_->groups()) look_at(one);
    for (new_shape::pointer& one : shape_->pointers()) {
      if (one.kind == array_kind::growable) look_at_growable(one);
      if (one.kind == array_kind::link) look_at_link(one);
    }
    std::ranges::sort(doubtful_);
    doubtful_.erase(std::ranges::unique(doubtful_).begin(), doubtful_.end());
    std::erase(doubtful_, inventory::roots);
    found_.stale = find_stale(*job_, *old_, doubtful_, shape_->host_bytes(), [&](entry_id array) {
      const interval host = known_->array(array).host;
      const auto found = std::ranges::find_if(shape_->pointers(), [&](const new_shape::pointer& one) {
        return one.kind != array_kind::none && one.host.begin <= host.end && host.begin <= one.host.end;
      });
      return found != shape_->pointers().end() ? found->host_slot : host.begin;
    });

    for (const auto& [by, array] : in_growables_) {
      if (!is_stale(array)) throw explain_shared_growable(by->from().where, by->host_slot);
    }
    for (const auto& [by, array] : found_.links) {
      if (is_stale(array)) throw explain_changed_sharers(*known_, *old_, array, by->host_slot);
    }
    for (const entry_id array : found_.stale) require_no_link_into(known_->array(array));
    for (new_shape::group* const one : crowded_) anchor(*one);
    require_no_pointers_in(std::move(shared_payload_));
    join_meeting(found_.foreign_holders);
    return std::move(found_);
  }

 private:
  [[nodiscard]] bool is_stale(entry_id id) const {
    return known_->array(id).is_stale || std::ranges::binary_search(found_.stale, id);
  }

  /// Calls `use(entry_id, const known_array&)` for the other roots' arrays and growables that have any of these bytes.
  template <class Use>
  void for_each_foreign(interval host, const Use& use) const {
    known_->for_each_array_at(host, [&](entry_id id) {
      const known_array& other = known_->array(id);
      if (other.kind != array_kind::link && !is_stale(id) && old_->others_reach(id)) use(id, other);
    });
  }

  static const new_shape::pointer* pointer_to(const new_shape::group& some, interval host) {
    const auto found = std::ranges::find_if(some.arrays, [&](const new_shape::array& one) {
      return one.by != nullptr && clip(one.host, host).size() != 0;
    });
    return found != some.arrays.end() ? found->by : nullptr;
  }

  void look_at(new_shape::group& some) {
    if (covers(roots_->host, some.host)) {
      some.shift = roots_->shift();
      const auto is_reached = [](const new_shape::array& one) { return one.by != nullptr; };
      if (std::ranges::any_of(some.arrays, is_reached)) {
        share(some, roots_->shift());
        found_.foreign_holders.push_back(found_.shared.back());
      }
      return;
    }
    const new_shape::array& first = some.arrays.front();
    if (first.within != no_entry && first.host == some.host && !known_->array(first.within).may_meet &&
        !old_->others_reach(first.within))
      return;
    bool is_crowded = false;
    for_each_foreign(some.host, [&](entry_id id, const known_array& other) {
      doubtful_.push_back(id);
      if (other.kind != array_kind::growable) {
        is_crowded = true;
      } else if (const new_shape::pointer* const by = pointer_to(some, other.host)) {
        in_growables_.push_back({by, id});
      }
    });
    if (is_crowded) crowded_.push_back(&some);
  }

  /// Its own last block may be known, if it lies in an element that is shared.
  void look_at_growable(const new_shape::pointer& one) {
    if (one.host.size() == 0) return;
    for_each_foreign(one.host, [&](entry_id id, const known_array& other) {
      if (other.kind == array_kind::growable && known_->pointer(other.first_pointer).host_slot == one.host_slot) return;
      doubtful_.push_back(id);
      in_growables_.push_back({&one, id});
    });
  }

  /// Whether a link to the end of a group is meant for that, rather than for an array of other roots that starts there.
  bool is_own_end(const new_shape::pointer& link) {
    if (link.from().owned) return true;
    if (ends_.empty()) {
      for (const new_shape::array& one : shape_->arrays()) {
        if (one.by != nullptr) ends_.emplace_back(one.host.end, one.by->host_slot);
      }
      std::ranges::sort(ends_);
    }
    const auto near = std::ranges::lower_bound(ends_, std::pair(link.host.begin, link.host_slot - link.element_bytes));
    return near != ends_.end() && *near < std::pair(link.host.begin, link.host_slot + link.element_bytes);
  }

  void look_at_link(new_shape::pointer& link) {
    const address target = link.host.begin;
    const new_shape::group* const own = shape_->group_at(target);
    if (own != nullptr && (own->host.contains(target) || is_own_end(link))) return;

    entry_id best = roots_->host.contains(target) ? inventory::roots : no_entry;
    if (best == no_entry) {
      for_each_foreign({target - 1, target + 1}, [&](entry_id id, const known_array& other) {
        const bool is_inside = other.host.contains(target);
        if (other.kind == array_kind::growable) {
          if (!is_inside) return;
          if (own == nullptr) in_growables_.push_back({&link, id});
          doubtful_.push_back(id);
        } else if (is_inside || (best == no_entry && own == nullptr)) {
          best = id;
        }
      });
    }
    if (best == no_entry) return;
    link.device = target + known_->array(best).shift();
    doubtful_.push_back(best);
    found_.links.push_back({&link, best});
  }

  /// Such a link may be meant for the old array, or for what is now in its place.
  void require_no_link_into(const known_array& stale) const {
    known_->for_each_array_at({stale.host.begin, stale.host.end + 1}, [&](entry_id id) {
      const known_array& link = known_->array(id);
      if (link.kind != array_kind::link || link.shift() != stale.shift() || !old_->others_reach(id)) return;
      if (!known_->pointer(link.first_pointer).as->stays_inside)
        throw explain_moving_shared(*known_, *old_, id, link.host.begin);
    });
  }

  void anchor(new_shape::group& some) {
    const new_shape::pointer* const blamed = pointer_to(some, some.host);
    const auto refuse = [&](entry_id other) {
      return explain_moving_shared(*known_, *old_, other, blamed != nullptr ? blamed->host_slot : some.host.begin);
    };
    entry_id first = no_entry;
    for_each_foreign(some.host, [&](entry_id id, const known_array& other) {
      if (other.kind == array_kind::growable) return;
      if (some.shift && *some.shift != other.shift()) throw refuse(id);
      if (other.kind != array_kind::holders) shared_payload_.push_back(other.host);
      if (other.kind == array_kind::holders && other.pointers_met == 0) {
        const interval common = clip(other.host, some.host);
        found_.foreign_holders.push_back({common.begin + other.shift(), common.end + other.shift()});
      }
      some.shift = other.shift();
      first = id;
    });
    if (first == no_entry) return;

    const address shift = known_->array(first).shift();
    std::vector<interval> had;
    known_->for_each_array_at(some.host, [&](entry_id id) {
      const known_array& other = known_->array(id);
      if (!is_copied(other.kind) || is_stale(id) || other.shift() != shift) return;
      if (old_->others_reach(id) || !found_.overlaps_stale(*known_, other)) had.push_back(other.host);
    });
    join_meeting(had);
    const auto is_aligned = [&](const new_shape::array& one) {
      return one.by == nullptr || shift % one.by->as->type->alignment == 0;
    };
    if (!covers(had.front(), some.host) || !std::ranges::all_of(some.arrays, is_aligned)) throw refuse(first);
    share(some, shift);
  }

  void share(const new_shape::group& some, address shift) {
    found_.shared.push_back({some.host.begin + shift, some.host.end + shift});
  }

  void require_no_pointers_in(std::vector<interval> payload) const {
    if (payload.empty()) return;
    join_meeting(payload);
    for (const new_shape::pointer& one : shape_->pointers()) {
      if (!one.is_word || !any_meets(payload, {one.host_slot, one.host_slot + sizeof(address)})) continue;
      throw fault{errc::bad_pointer, one.host_slot, one.from().where,
                  "this pointer's own bytes are also copied by other roots, which see no pointer there",
                  "Describe memory that holds pointers by one type, and point into it with m.link(p)"};
    }
  }

  const partial_job* job_;
  const inventory* known_;
  const footprint* old_;
  new_shape* shape_;
  const known_array* roots_;

  std::vector<entry_id> doubtful_;
  std::vector<new_shape::group*> crowded_;
  std::vector<anchors::link> in_growables_;  ///< Wherever a growable and something else seem to share memory.
  std::vector<interval> shared_payload_;
  std::vector<std::pair<address, address>> ends_;  ///< Of the new arrays, each with its pointer's slot; in order.
  anchors found_;
};

}  // namespace

bool anchors::overlaps_stale(const inventory& known, const known_array& array) const {
  if (!array.may_meet && stale.empty()) return false;
  return known.any_array_at(array.host, [&](entry_id id) {
    const known_array& other = known.array(id);
    return is_copied(other.kind) && other.shift() == array.shift() &&
           (other.is_stale || std::ranges::binary_search(stale, id));
  });
}

anchors find_anchors(const partial_job& job, const footprint& old, new_shape& shape) {
  return anchor_finder(job, old, shape).run();
}

}  // namespace ferry::detail
