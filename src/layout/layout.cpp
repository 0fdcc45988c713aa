#include "layout/layout.hpp"

#include <algorithm>
#include <cassert>

#include "layout/growables.hpp"
#include "layout/host_ranges.hpp"
#include "layout/merge.hpp"
#include "support/trace.hpp"

namespace ferry::detail {
namespace {

/// Hulls that are apart prove most of it. These are the others, or nothing if two arrays plainly meet.
std::optional<std::vector<array_hull>> find_suspects(std::span<const array_hull> hulls, team& workers) {
  storage memory;
  const std::size_t share = tuned.thread_edges;
  std::span<array_hull> ordered;
  if (hulls.size() <= share) {
    ordered = memory.keep(hulls);
    std::ranges::sort(ordered, {}, key_of_item);
  } else {
    ordered = sorted_by_address<array_hull, std::nullptr_t>(
        divide_up(hulls.size(), share), workers, memory, [&](std::size_t i, std::nullptr_t /*unused*/, auto& output) {
          for (const array_hull& one : hulls.subspan(i * share, std::min(share, hulls.size() - (i * share))))
            output.add(one.key(), one);
        });
  }

  std::vector<array_hull> suspects;
  address reach = 0;
  address solid_reach = 0;
  for (std::size_t i = 0; i != ordered.size(); ++i) {
    const array_hull& at = ordered[i];
    if (at.bytes.begin <= solid_reach || (i != 0 && at.disjoint && at.key() == ordered[i - 1].key()))
      return std::nullopt;
    const bool meets_next = i + 1 != ordered.size() && ordered[i + 1].key() <= at.bytes.end;
    if (!at.disjoint || at.bytes.begin <= reach || meets_next) suspects.push_back(at);
    reach = std::max(reach, at.bytes.end);
    if (at.solid) solid_reach = at.bytes.end;
  }
  std::ranges::sort(suspects, {}, [](const array_hull& one) { return std::pair(one.in, one.edges_begin); });
  return suspects;
}

}  // namespace

ruling& layout::ruling_on(const block& in, const edge& listed) {
  assert(is_merged());
  std::span<ruling>& all = rulings[in.id];
  if (all.empty()) {
    all = memory.take<ruling>(in.edges.size());
    // Once one scratch array has been ruled away, the others' places no longer follow from their sizes.
    address cursor = bases[base_of(in.id, placement::scratch)];
    for (const edge& one : in.edges) {
      const bool is_scratch = one.how() == placement::scratch;
      all[in.index_of(one)] = is_scratch ? ruling{take_room(cursor, one, in.sites.data()).begin} : ruling::none;
    }
  }
  return all[in.index_of(listed)];
}

void append_in_visiting_order(const record& walked, placement section, layout& output) {
  for (const block_summary& in : walked.blocks)
    output.bases[base_of(in.id, section)] = output.append(in.section_bytes[section_of(section)], in.alignment);
}

void lay_out(const record& walked, std::span<const array_hull> hulls, const address_lookup& outside, team& workers,
             layout& output) {
  const trace phase("layout");
  require_growables_alone(walked, workers);
  host_ranges ranges(walked, workers);
  const auto suspects = walked.shared || walked.has_links ? std::nullopt : find_suspects(hulls, workers);
  if (!suspects || (!suspects->empty() && !ranges.are_apart(*suspects))) {
    merge(walked, ranges, outside, workers, output);
    return;
  }
  output.bases.resize(walked.blocks.size() * section_count);
  for (const placement section : {placement::holders, placement::both, placement::up})
    append_in_visiting_order(walked, section, output);
  output.zeroed_from = output.bytes;
  for (const placement section : {placement::down, placement::scratch})
    append_in_visiting_order(walked, section, output);
  for (const block_summary& in : walked.blocks) output.arrays += in.arrays;
}

}  // namespace ferry::detail
