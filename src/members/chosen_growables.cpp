#include "members/chosen_growables.hpp"

#include <algorithm>
#include <string>

#include "describe/fault.hpp"
#include "members/list_runs.hpp"
#include "shape/value_check.hpp"

namespace ferry::detail {

void choose_growables(const plan& whole, team& workers, std::span<selection> selected, std::span<member_block> blocks) {
  workers.for_each(whole.growables.by_block().size(), [&](std::size_t id) {
    const block& in = whole.walked.decoded()[id];
    member_block& marks = blocks[id];
    std::vector<slice_part> sizes;
    for (const growable& one : whole.growables.by_block()[id]) {
      const edge& listed = in.edges[one.edge_index];
      const slice_part size{static_cast<std::size_t>(&in.slice_of(listed) - in.slices.data()),
                            {one.slot + one.to_size(), one.slot + one.to_size() + one.grows().size_bytes}};
      if (!selected[id].occurrences_behind(listed).empty()) marks.has_growables = true;
      if (!marks.reaches(one.edge_index) && !selected[id].has(size.slice_index, size.host)) continue;
      marks.has_growables = marks.moves_sizes = true;
      marks.reaching.resize(in.edges.size());
      marks.reaching[one.edge_index] = true;
      if (!one.grows().is_vector()) sizes.push_back(size);
    }
    for (const slice_part& size : sizes) selected[id].add(size);
    selected[id].tidy();
  });
}

chosen_growables::chosen_growables(const transfer_job& job, const member_plan& chosen, flow direction)
    : plan_(&job.whole), chosen_(&chosen) {
  if (std::ranges::none_of(chosen.blocks(), &member_block::has_growables)) return;
  const device_sizes sizes(job.whole, job.bus, job.workers);
  list_members(job, sizes, direction);
  const auto is_whole = [&](block_id id, const growable& one) { return chosen.blocks()[id].reaches(one.edge_index); };
  if (direction == flow::up) {
    add_live_elements(job.whole, live_, job.workers, is_whole);
  } else {
    pull_.emplace(job.whole, sizes, job.workers, is_whole);
  }
}

void chosen_growables::list_members(const transfer_job& job, const device_sizes& sizes, flow direction) {
  members_.resize(chosen_->blocks().size());
  std::vector<run_list> flags(members_.size());
  job.workers.for_each(members_.size(), [&](std::size_t id) {
    const site* last = nullptr;
    const type_survey* seen = nullptr;
    for (const growable& one : plan_->growables.by_block()[id]) {
      const site& from = *one.from;
      if (seen == nullptr || last != &from) seen = &chosen_->finder().in(*from.as->type);
      last = &from;
      if (seen->occurrences.empty() || one.is_repeat || chosen_->blocks()[id].reaches(one.edge_index)) continue;
      if (direction == flow::down && !one.is_pulled) continue;
      const interval live = live_on_host(one);
      if (const std::size_t there = sizes.of(static_cast<block_id>(id), one); there != live.size()) {
        throw fault{errc::shape_changed, one.slot, one.from->where,
                    "a growable that holds a chosen member has " + std::to_string(live.size() / one.element_bytes()) +
                        " elements on the host, and " + std::to_string(there / one.element_bytes()) + " on the device",
                    "Name the growable itself, which moves its size and its elements"};
      }
      add_occurrences(members_[id], seen->occurrences, one.element_bytes(), live, one.room.begin);
      add_occurrences(flags[id], seen->flags, one.element_bytes(), live, one.room.begin);
    }
  });
  run_stager keys(flags);
  require_same_keys(job.whole, keys, job.bus, job.workers);
}

/// Calls `use(growable, its live bytes on the host)` for the vectors that move whole.
template <class Use>
void chosen_growables::for_each_whole(const Use& use) const {
  for (std::size_t id = 0; id != members_.size(); ++id) {
    for (const growable& one : plan_->growables.by_block()[id]) {
      if (!one.is_repeat && one.grows().is_vector() && chosen_->blocks()[id].reaches(one.edge_index))
        use(one, live_on_host(one).size());
    }
  }
}

void chosen_growables::overlay(const replica& device) const {
  for_each_whole([&](const growable& one, std::size_t bytes) { device.overlay_size(one, bytes); });
}

void chosen_growables::add_to(run_stager& contents) {
  address* end = live_.take<address>(members_.empty() ? 0 : plan_->growables.count()).data();
  for_each_whole([&](const growable& one, std::size_t bytes) {
    *end = one.room.begin + bytes;
    sent_.add(address_of(end++), one.device_slot + one.to_size(), sizeof(address));
  });
  for (const std::span<const array_move> group : live_.groups()) {
    for (const array_move& move : group) sent_.add(move.host, move.device, move.bytes);
  }
  contents.add(sent_);
  for (const run_list& list : members_) contents.add(list);
}

}  // namespace ferry::detail
