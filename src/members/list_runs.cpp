#include "members/list_runs.hpp"

#include <algorithm>
#include <mutex>
#include <tuple>
#include <utility>
#include <vector>

#include "layout/settings.hpp"
#include "support/intervals.hpp"

namespace ferry::detail {
namespace {

/// Elements of which the occurrences move or, with none, everything.
struct moving_array {
  std::span<const occurrence> occurrences;
  std::size_t element_bytes;
  interval host;
  address device;

  /// Which of a block's lists it goes to.
  run_list member_block::* list = nullptr;
};

void add_array(run_list& runs, const moving_array& array, std::size_t slice_index = 0) {
  if (array.occurrences.empty()) runs.add(array.host.begin, array.device, array.host.size());
  add_occurrences(runs, array.occurrences, array.element_bytes, array.host, array.device, slice_index);
}

/// Calls `use(interval)` for what is left of a slice's parts between its pointers and skipped members.
template <class Use>
void for_each_value(const block& in, const slice& held, std::span<const slice_part> parts, std::vector<interval>& slots,
                    const Use& use) {
  slots.clear();
  for_each_slot(in, held, [&](const edge& /*listed*/, std::uint32_t offset, std::size_t bytes) {
    slots.push_back({held.host_of(offset), held.host_of(offset) + bytes});
  });
  slots.push_back({held.host + in.own_bytes(held), held.host + held.bytes});
  if (!std::ranges::is_sorted(slots, {}, &interval::begin)) std::ranges::sort(slots, {}, &interval::begin);
  auto slot = slots.begin();
  address free_from = 0;
  for (const slice_part& part : parts) {
    for (; slot != slots.end() && slot->begin < part.host.end; ++slot) {
      use(clip(part.host, {free_from, slot->begin}));
      free_from = std::max(free_from, slot->end);
    }
    use(clip(part.host, {free_from, part.host.end}));
  }
}

void list_guarded(const plan& whole, block_id id, flow direction, const selection& selected, run_list& runs) {
  const block& in = whole.walked.decoded()[id];
  std::vector<interval> slots;
  auto next = selected.parts().begin();
  for (std::size_t i = 0; i != in.slices.size(); ++i) {
    const auto first = next;
    while (next != selected.parts().end() && next->slice_index == i) ++next;
    const slice& held = in.slices[i];
    if (direction == flow::down && !in.kind_of(held).pulled) continue;
    if (const std::span<const occurrence> occurrences = selected.occurrences_in(i); !occurrences.empty())
      add_array(runs, {occurrences, in.kind_of(held).type->size, held.host_bytes(), whole.device_of(held)}, i);
    if (first == next) continue;
    for_each_value(in, held, {first, next}, slots, [&](interval host) {
      if (host.size() != 0)
        runs.add(host.begin, whole.device_of(held) + (host.begin - held.host), host.size(), 1, 0, i);
    });
  }
}

/// A node's own key is compared in the replica, where a string's pointer has been dealt with.
void list_flags(const member_sources& found, block_id id, run_list& keys) {
  const block& in = found.whole.walked.decoded()[id];
  std::vector<std::span<const occurrence>> by_kind;
  for (const slice_kind kind : in.kinds)
    by_kind.push_back(kind.type != nullptr ? std::span(found.finder.in(*kind.type).flags)
                                           : std::span<const occurrence>());
  for (const slice& held : in.slices) {
    if (!by_kind[held.kind].empty())
      add_array(keys,
                {by_kind[held.kind], in.kind_of(held).type->size, held.host_bytes(), found.whole.device_of(held)});
  }
  for (const slice_part& flag : found.revealed[id].flags) {
    const slice& held = in.slices[flag.slice_index];
    keys.add(flag.host.begin, found.whole.device_of(held) + (flag.host.begin - held.host), flag.host.size());
  }
}

/// For each site, the flags in its elements and the list that its arrays go to.
auto sort_sites(const member_sources& found, const block& in) {
  std::vector<std::pair<std::span<const occurrence>, run_list member_block::*>> by_site(in.sites.size());
  for (const site& from : in.sites) {
    if (from.as == nullptr || from.as->does > role::verb::rows) continue;
    // An array may also be part of an element that has a description.
    const bool is_read = found.whole.placed.overlapping || found.reads.reads(from);
    by_site[from.index] = {found.finder.in(*from.as->type).flags, is_read ? &member_block::read : &member_block::loose};
  }
  return by_site;
}

std::vector<moving_array> find_arrays(const member_sources& found, block_id id, const member_block& marks) {
  const block& in = found.whole.walked.decoded()[id];
  const auto by_site = sort_sites(found, in);
  block_addresses addresses(found.whole, in);
  std::vector<moving_array> arrays;
  for (const slice& held : in.slices) {
    for (const edge& listed : in.edges_of(held)) {
      if (!is_payload(listed.how())) continue;
      const address device = addresses.next(listed);
      const role& as = *in.site_of(listed).as;
      const auto [flags, list] = by_site[listed.site_index()];
      const interval host = in.host_array(listed);
      if (as.is_key && marks.live_kinds[held.kind]) arrays.push_back({{}, 1, host, device, &member_block::keys});
      if (!includes(as.moves, found.direction)) continue;
      if (marks.reaches(in.index_of(listed))) {
        arrays.push_back({{}, 1, {host.begin, host.begin + in.own_bytes(listed)}, device, list});
      } else if (const std::span<const occurrence> occurrences = found.selected[id].occurrences_behind(listed);
                 !occurrences.empty()) {
        arrays.push_back({occurrences, as.type->size, host, device, list});
        if (!flags.empty()) arrays.push_back({flags, as.type->size, host, device, &member_block::keys});
      }
    }
  }
  return arrays;
}

/// Shared elements move once.
void join_shared(std::vector<moving_array>& arrays) {
  join_meeting(arrays, &moving_array::host, [](const moving_array& one) {
    return std::tuple(one.list == &member_block::keys, one.list == &member_block::read,
                      address_of(one.occurrences.data()), one.host.begin % one.element_bytes);
  });
}

}  // namespace

void add_occurrences(run_list& runs, std::span<const occurrence> occurrences, std::size_t element_bytes, interval host,
                     address device, std::size_t slice_index) {
  const std::size_t elements = host.size() / element_bytes;
  for (const occurrence& one : occurrences) {
    // Whichever repeats more gives the rows.
    const bool across = elements >= one.count;
    for (std::size_t i = 0; i != (across ? one.count : elements); ++i) {
      const std::size_t offset = one.offset + (i * (across ? one.stride : element_bytes));
      runs.add(host.begin + offset, device + offset, one.bytes, across ? elements : one.count,
               across ? element_bytes : one.stride, slice_index);
    }
  }
}

void list_runs(const member_sources& found, team& workers, std::span<member_block> blocks) {
  std::vector<moving_array> shared;
  std::mutex mutex;
  workers.for_each(blocks.size(), [&](std::size_t index) {
    const auto id = static_cast<block_id>(index);
    list_guarded(found.whole, id, found.direction, found.selected[id], blocks[id].guarded);
    list_flags(found, id, blocks[id].keys);
    std::vector<moving_array> arrays = find_arrays(found, id, blocks[id]);
    if (found.whole.placed.is_merged()) {
      join_shared(arrays);
      const std::scoped_lock lock(mutex);
      shared.insert(shared.end(), arrays.begin(), arrays.end());
    } else {
      for (const moving_array& array : arrays) add_array(blocks[id].*array.list, array);
    }
  });
  join_shared(shared);
  for (const moving_array& array : shared) add_array(blocks.front().*array.list, array);
}

}  // namespace ferry::detail
