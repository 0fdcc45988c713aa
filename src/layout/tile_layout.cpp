#include "layout/tile_layout.hpp"

#include <cassert>

namespace ferry::detail {
namespace {

constexpr std::uint64_t base_tag(std::size_t base) { return base << segment::tag_shift; }

}  // namespace

tile_layout tile_planner::plan(address first, std::span<const host_range> ranges, const rules& given, storage& memory) {
  assert(!ranges.empty() && std::ranges::is_sorted(ranges, {}, key_of_item));
  first_ = first;
  made_ = {};
  pieces_.clear();
  segments_.clear();
  segments_.reserve(ranges.size());
  for (std::size_t next = 0; next != ranges.size();) {
    if (next != 0 && given.fixed == nullptr) next = place_lone(ranges, next, given.gap);
    const std::size_t start = next;
    region found{.host = {first + ranges[start].begin(), first + ranges[start].begin()}};
    const address device = given.fixed != nullptr ? (*given.fixed)(found.host.begin) : 0;
    for (; next != ranges.size() && first + ranges[next].begin() <= found.host.end; ++next) {
      const host_range range = ranges[next];
      // Arrays that merely touch may have been placed by different calls.
      const bool touches = given.fixed != nullptr && next != start && first + range.begin() == found.host.end;
      if (touches && (*given.fixed)(found.host.end) != device + found.host.size()) break;
      found.host.end = std::max(found.host.end, first + range.end());
      if (range.has(host_range::is_start)) found.last_start = first + range.begin();
      found.alignment = std::max(found.alignment, range.alignment());
      found.natures |= range.bits & host_range::natures;
    }
    place(found, device, ranges.subspan(start, next - start), given);
  }
  made_.mixed.pieces = memory.keep(pieces_.span());
  for (const segment& piece : pieces_) made_.mixed.staged_bytes += piece_list::room_of(piece);
  return std::move(made_);
}

/// The quick case: a row of like nodes, or of arrays that travel both ways, which are short and aligned and keep their
/// distance. Some may touch, as they do without an allocator's headers. Returns the first range that it leaves.
std::size_t tile_planner::place_lone(std::span<const host_range> ranges, std::size_t next, std::size_t gap) {
  constexpr std::uint64_t ordinary = host_range::is_start | host_range::aligned_to(array_alignment);
  constexpr std::uint64_t examined =
      ((std::uint64_t{1} << host_range::end_shift) - 1) | ((array_alignment - 1) << host_range::begin_shift);
  const std::uint64_t like = ranges[next].bits & examined;
  if (like != (ordinary | host_range::both) && like != (ordinary | host_range::slice)) return next;
  const std::size_t section = section_of(like == (ordinary | host_range::both) ? placement::both : placement::holders);

  // A segment is written for each range, and is overwritten if the next one extends it. There is no branch to guess.
  segment* const first = segments_.end();
  segment* output = first;
  std::size_t cursor = made_.section_bytes[section];
  std::size_t placed = next;
  std::uint32_t begin = ranges[next].begin();
  for (; next + 1 < ranges.size(); ++next) {
    const host_range range = ranges[next];
    const std::uint32_t following = ranges[next + 1].begin();
    if ((range.bits & examined) != like || following < range.end() || range.end() - range.begin() >= long_array_bytes)
      break;
    const std::size_t offset = align_up(cursor, array_alignment);
    *output = {begin, range.end(), base_tag(section) | offset};
    const bool ends = following != range.end();
    cursor = ends ? offset + (range.end() - begin) + gap : cursor;
    placed = ends ? next + 1 : placed;
    begin = ends ? following : begin;
    output += static_cast<std::size_t>(ends);
  }
  made_.section_bytes[section] = cursor;
  made_.inner_regions += static_cast<std::size_t>(output - first);
  segments_.resize(static_cast<std::size_t>(output - segments_.begin()));
  return placed;
}

void tile_planner::place(const region& found, address device, std::span<const host_range> ranges, const rules& given) {
  segment made{static_cast<std::uint32_t>(found.host.begin - first_),
               static_cast<std::uint32_t>(found.host.end - first_), 0};
  const std::size_t section = section_of(found.section());
  const bool is_head = made.begin == 0;
  const bool is_tail = made.end == std::size_t{1} << tuned.tile_bits;
  if (is_head || is_tail) {
    (is_head ? made_.head : made_.tail) = found;
    made.to = base_tag(is_head ? tile_layout::head_base : tile_layout::tail_base);
  } else {
    const std::size_t offset = found.offset_from(made_.section_bytes[section]);
    made_.section_bytes[section] = offset + made.size() + given.gap;
    made_.alignment = std::max(made_.alignment, alignment_for(found.alignment, made.size()));
    ++made_.inner_regions;
    made.to = base_tag(section) | offset;
  }
  if (given.fixed != nullptr) made.to = std::max(device, given.origin) - given.origin;
  segments_.push_back(made);

  const bool is_mixed = found.section() == placement::holders;
  if ((found.natures & host_range::payload) != 0 && (is_mixed || is_head || is_tail || given.fixed != nullptr))
    add_pieces(ranges, made);
  if (is_mixed && (found.natures & host_range::down) != 0) made_.mixes_outputs = true;
  if (is_mixed && ranges.size() > 1) find_overlaps(ranges);
}

/// Each byte is sent, and fetched, by the first array that asks for it. Slices travel with their blocks.
void tile_planner::add_pieces(std::span<const host_range> ranges, const segment& whole) {
  std::uint32_t sent = 0;
  std::uint32_t fetched = 0;
  for (const host_range range : ranges) {
    const bool goes_up = range.has(host_range::both | host_range::up);
    const bool comes_down = range.has(host_range::both | host_range::down);
    const std::uint32_t up_from = goes_up ? std::max(sent, range.begin()) : range.end();
    const std::uint32_t down_from = comes_down ? std::max(fetched, range.begin()) : range.end();
    if (up_from == down_from) {
      add_piece(up_from, range.end(), flow::both, whole);
    } else {
      add_piece(up_from, range.end(), flow::up, whole);
      add_piece(down_from, range.end(), flow::down, whole);
    }
    if (goes_up) sent = std::max(sent, range.end());
    if (comes_down) fetched = std::max(fetched, range.end());
  }
}

void tile_planner::add_piece(std::uint32_t begin, std::uint32_t end, flow moves, const segment& whole) {
  if (begin >= end) return;
  const std::uint64_t to =
      (whole.to + (begin - whole.begin)) | (static_cast<std::uint64_t>(moves) << piece_list::flow_shift);
  if (!pieces_.empty() && pieces_.back().end == begin && pieces_.back().to + pieces_.back().size() == to) {
    pieces_.back().end = end;
  } else {
    pieces_.push_back({begin, end, to});
  }
}

void tile_planner::find_overlaps(std::span<const host_range> ranges) {
  std::uint32_t slices_reach = 0;
  std::uint32_t payload_reach = 0;
  for (const host_range range : ranges) {
    if (range.has(host_range::holders)) continue;
    const bool is_slice = range.has(host_range::slice);
    const std::uint32_t reach = is_slice ? std::max(slices_reach, payload_reach) : slices_reach;
    if (range.begin() < reach)
      made_.overlapping.push_back({first_ + range.begin(), first_ + std::min(range.end(), reach)});
    std::uint32_t& own = is_slice ? slices_reach : payload_reach;
    own = std::max(own, range.end());
  }
}

}  // namespace ferry::detail
