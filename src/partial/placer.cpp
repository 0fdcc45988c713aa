#include "partial/placer.hpp"

#include <algorithm>

#include "layout/tile_layout.hpp"

namespace ferry::detail {
namespace {

bool is_output(const new_shape::array& one) { return one.by != nullptr && one.by->kind == array_kind::output; }

}  // namespace

std::vector<entry_id> find_foreign_links(const inventory& known, const footprint& old) {
  std::vector<entry_id> links;
  for (const std::span<const entry_id> some : {old.arrays(), old.neighbours()}) {
    std::ranges::copy_if(some, std::back_inserter(links),
                         [&](entry_id id) { return known.array(id).kind == array_kind::link && old.others_reach(id); });
  }
  return links;
}

placer::~placer() {
  if (units_.empty() || is_kept_) return;
  for (const interval one : taken_) room_->give(one);
  try {
    room_->settle(false);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the next call goes on from here
  }
}

void placer::place(new_shape& shape, bool has_links) {
  keep_outputs(shape);
  keep_what_links_lead_to(shape);
  add_units(shape, has_links ? 1 : 0);
  add_lone_units(shape);

  std::size_t to_come = 0;
  for (const unit& one : units_) to_come += one.need.most_bytes();
  taken_.reserve(units_.size());
  room_->expect(units_.size());
  for (const unit& one : units_) {
    taken_.push_back(room_->take(one.need, to_come));
    to_come -= one.need.most_bytes();
    settle(one, taken_.back());
  }
  for (const auto& [twin, first] : twins_) twin->device = first->device;
}

/// The shift that all their arrays had, if none has changed.
std::optional<address> placer::old_shift(std::span<const new_shape::group> groups) const {
  std::optional<address> shift;
  for (const new_shape::group& some : groups) {
    for (const new_shape::array& one : some.arrays) {
      if (one.same == no_entry || (is_output(one) && one.by->inherits != one.same)) return std::nullopt;
      const known_array& then = known_->array(one.same);
      if (then.shift() != shift.value_or(then.shift()) || then.device.begin % one.by->as->type->alignment != 0 ||
          fixed_->overlaps_stale(*known_, then) ||
          std::ranges::binary_search(moved_outputs_, one.same, {}, &revision::new_home::array)) {
        return std::nullopt;
      }
      shift = then.shift();
    }
  }
  return shift;
}

void placer::keep_outputs(new_shape& shape) {
  for (new_shape::group& some : shape.groups()) {
    const new_shape::array& first = some.arrays.front();
    if (some.shift || some.arrays.size() != 1 || !is_output(first) || first.by->inherits == no_entry) continue;
    const known_array& then = known_->array(first.by->inherits);
    if (then.host == first.host || then.may_meet || then.is_shared) continue;
    some.shift = then.device.begin - first.host.begin;
    moved_outputs_.push_back({first.by->inherits, first.host});
  }
  std::ranges::sort(moved_outputs_, {}, &revision::new_home::array);
  for (new_shape::group& some : shape.groups()) {
    if (!some.shift && std::ranges::any_of(some.arrays, is_output)) some.shift = old_shift({&some, 1});
  }
}

void placer::keep_what_links_lead_to(new_shape& shape) const {
  for (const entry_id link : find_foreign_links(*known_, *old_)) {
    const address target = known_->array(link).host.begin;
    for (new_shape::group* const some : {shape.group_at(target), shape.group_at(target - 1)}) {
      if (some != nullptr && !some->shift) some->shift = old_shift({some, 1});
    }
  }
}

placer::unit placer::unit_of(std::span<new_shape::group> groups, std::size_t gap) {
  region all{.host = {groups.front().host.begin, groups.back().host.end},
             .last_start = groups.back().arrays.back().host.begin};
  for (const new_shape::group& some : groups) {
    for (const new_shape::array& one : some.arrays) all.alignment = std::max(all.alignment, one.by->from().alignment);
  }
  const std::size_t offset = all.offset_from(0);
  const std::size_t lead = offset % array_alignment;
  const std::size_t alignment = offset == 0 ? alignment_for(all.alignment, all.host.size()) : all.alignment;
  return {groups, nullptr, {align_up(lead + all.host.size() + gap, array_alignment), alignment, offset - lead}, lead};
}

void placer::add_units(new_shape& shape, std::size_t gap) {
  const std::span<new_shape::group> all = shape.groups();
  for (std::size_t first = 0, end = 1; first != all.size(); first = end++) {
    if (all[first].shift) continue;
    while (end != all.size() && !all[end].shift && all[end].host.begin == all[end - 1].host.end) ++end;
    const std::span<new_shape::group> touching = all.subspan(first, end - first);
    if (const std::optional<address> shift = old_shift(touching)) {
      for (new_shape::group& some : touching) some.shift = shift;
    } else {
      units_.push_back(unit_of(touching, gap));
    }
  }
}

/// Several descriptions of one element share the room of the one that asks for most.
void placer::add_lone_units(new_shape& shape) {
  std::vector<new_shape::pointer*> all;
  for (new_shape::pointer& one : shape.pointers()) {
    if (one.listed->how() == placement::scratch) all.push_back(&one);
  }
  const auto order = [](const new_shape::pointer* one) { return std::pair(one->host_slot, ~one->bytes()); };
  if (!std::ranges::is_sorted(all, {}, order)) std::ranges::sort(all, {}, order);
  const new_shape::pointer* first = nullptr;
  for (new_shape::pointer* const one : all) {
    if (first != nullptr && first->host_slot == one->host_slot) {
      one->inherits = first->inherits;
      twins_.emplace_back(one, first);
      continue;
    }
    first = one;
    if (one->inherits != no_entry) {
      one->device = known_->array(one->inherits).device.begin;
    } else {
      units_.push_back(
          {{}, one, {align_up(one->bytes(), array_alignment), alignment_for(one->from().alignment, one->bytes())}});
    }
  }
}

void placer::settle(const unit& placed, interval room) {
  if (placed.lone != nullptr) {
    placed.lone->device = room.begin;
    if (placed.lone->kind == array_kind::scratch) zeroed_alone_.push_back(room);
    return;
  }
  const address shift = room.begin + placed.lead - placed.groups.front().host.begin;
  for (new_shape::group& some : placed.groups) {
    some.shift = shift;
    some.is_in_new_room = true;
    if (std::ranges::none_of(some.arrays, is_output)) continue;
    const interval device{some.host.begin + shift, some.host.end + shift};
    const new_shape::array& first = some.arrays.front();
    if (!std::ranges::all_of(some.arrays, is_output)) {
      zeroed_first_.push_back(device);
    } else if (first.host == some.host && first.by->inherits != no_entry) {
      carried_.push_back({known_->array(first.by->inherits).device.begin, device.begin, device.size()});
    } else {
      zeroed_alone_.push_back(device);
    }
  }
}

}  // namespace ferry::detail
