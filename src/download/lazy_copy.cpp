#include "download/lazy_copy.hpp"

#include <algorithm>
#include <bit>

#include "download/faults.hpp"
#include "support/page_table.hpp"

namespace ferry::detail::downloading {
namespace {

constexpr std::size_t small_page = 4096;
constexpr std::size_t word_span = 64 * small_page;
constexpr std::size_t group_size = 4 * word_span;

/// A group that has been fetched from this often is likely to be wanted whole.
constexpr int trips_before_whole_group = 2;

/// The bits for `bytes`, which lie within the span of one word.
std::uint64_t bits_for(interval bytes) {
  const auto bit_of = [](address offset) { return std::uint64_t{1} << (offset % word_span / small_page); };
  return (2 * bit_of(bytes.end - 1)) - bit_of(bytes.begin);
}

}  // namespace

bool lazy_copy::page_set::has(interval bytes) const {
  std::uint64_t missing = 0;
  for_each_piece(bytes, word_span, [&](interval piece) {
    missing |= bits_for(piece) & ~words_[piece.begin / word_span].load(std::memory_order_acquire);
  });
  return missing == 0;
}

std::size_t lazy_copy::page_set::add(interval bytes) {
  int added = 0;
  for_each_piece(bytes, word_span, [&](interval piece) {
    added += std::popcount(bits_for(piece) & ~words_[piece.begin / word_span].fetch_or(bits_for(piece)));
  });
  return static_cast<std::size_t>(added) * small_page;
}

lazy_copy::lazy_copy(interval allocation, readable_by readers, storage& memory, host_budget& budget)
    : allocation_(allocation),
      readers_(readers),
      budget_(&budget),
      origin_(page_of(allocation.begin)),
      shift_(address_of(memory.take<std::byte>(allocation.end - origin_, page_size).data()) - origin_),
      groups_(divide_up(allocation.end - origin_, group_size)) {}

interval lazy_copy::span_of(std::size_t index) const {
  return clip({origin_ + (index * group_size), origin_ + ((index + 1) * group_size)}, allocation_);
}

interval lazy_copy::offsets_of(interval bytes, std::size_t index) const {
  const interval part = clip(bytes, span_of(index));
  const address first = origin_ + (index * group_size);
  return {part.begin - first, part.end - first};
}

bool lazy_copy::has(interval bytes, std::size_t index) const {
  return groups_[index].ready.has(offsets_of(bytes, index));
}

void lazy_copy::fill_group(interval bytes, std::size_t index, channel& bus) {
  group& own = groups_[index];
  const std::scoped_lock lock(own.mutex);
  if (has(bytes, index)) return;
  // The device heap's true extent is unknown, so only its own pages with something on them are certain to exist.
  const bool in_heap = readers_ == readable_by::kernels_only;
  interval wanted = clip(round_out(bytes, in_heap ? page_size : small_page), span_of(index));
  if (!in_heap && ++own.trips > trips_before_whole_group && budget_->may_fetch_ahead(group_size - wanted.size()))
    wanted = span_of(index);

  std::vector<interval> missing;
  for_each_piece(wanted, small_page, [&](interval page) {
    if (has(page, index)) return;
    if (missing.empty() || missing.back().end != page.begin) missing.push_back(page);
    missing.back().end = page.end;
  });
  // A short one may not be in pages of its own.
  if (allocation_.size() >= group_size) budget_->prepare(missing, shift_, wanted.size() >= group_size / 2);
  copy_down(bus, missing, shift_, readers_);
  own.ready.add(offsets_of(wanted, index));
  if (has(allocation_, index)) ++complete_groups_;
}

void lazy_copy::fetch_exactly(std::span<const interval> arrays, channel& bus) {
  std::size_t bytes = 0;
  for (const interval array : arrays) bytes += array.size();
  budget_->note_wanted(bytes);
  budget_->prepare(arrays, shift_, false);
  copy_down(bus, arrays, shift_, readers_);
}

/// Pages that nobody has wanted are left out, so that the budget hears when somebody does; but a sweep takes many at
/// once.
interval lazy_copy::pages_for(interval bytes) const {
  const interval narrow = clip(round_out(bytes, small_page), allocation_);
  const interval wide = clip(round_out(bytes, page_size), allocation_);
  const std::size_t index = (wide.begin - origin_) / group_size;
  if (round_out(bytes, page_size).size() > page_size) return narrow;
  const interval before = offsets_of({narrow.begin - 1, narrow.begin}, index);
  return before.size() != 0 && groups_[index].wanted.has(before) && has(wide, index) ? wide : narrow;
}

window lazy_copy::fill(interval bytes, channel& bus, team& workers) {
  if (complete_groups_ == groups_.size()) return view(allocation_);
  const interval shown = pages_for(bytes);
  std::size_t first = (bytes.begin - origin_) / group_size;
  const std::size_t end = divide_up(bytes.end - origin_, group_size);
  for (std::size_t index = first; index != end; ++index) {
    page_set& wanted = groups_[index].wanted;
    if (const interval part = offsets_of(shown, index); !wanted.has(part)) budget_->note_wanted(wanted.add(part));
  }
  while (first != end && has(bytes, first)) ++first;
  if (first != end) {
    require_host_room(bytes.size());
    // Two threads that touch a fresh huge page at once would each have one cleared.
    constexpr std::size_t together = pages::page_bytes / group_size;
    const auto fill_huge_page = [&](std::size_t i) {
      const std::size_t from = ((first / together) + i) * together;
      for (std::size_t index = std::max(from, first); index != std::min(from + together, end); ++index)
        fill_group(bytes, index, bus);
    };
    workers.for_each(divide_up(end, together) - (first / together), fill_huge_page,
                     divide_up(bytes.size(), group_size));
  }
  return view(complete_groups_ == groups_.size() ? allocation_ : shown);
}

}  // namespace ferry::detail::downloading
