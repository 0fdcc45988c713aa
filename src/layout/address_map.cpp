#include "layout/address_map.hpp"

#include <algorithm>
#include <cassert>

#include "support/intervals.hpp"

namespace ferry::detail {

tile::tile(address start, std::span<const segment> in_order, std::size_t gap, std::size_t spare_cells, storage& memory)
    : first(start),
      lowest_(in_order.front().begin & ~((cell_granules << packed_granule_bits) - 1)),
      width_(in_order.back().end + 1 - lowest_) {
  assert(std::ranges::adjacent_find(in_order, [](segment one, segment next) { return next.begin < one.end; }) ==
         in_order.end());
  const std::span<segment> kept = memory.take<segment>(in_order.size() + 1);
  std::ranges::copy(in_order, kept.begin());
  kept.back() = {UINT32_MAX, UINT32_MAX, 0};
  covered_from_ = first + lowest_;
  segments_ = kept.first(in_order.size());

  // A sparse tile has coarser granules.
  const auto last_cell = [&] { return ((width_ - 1) >> granule_bits_) / cell_granules; };
  while (last_cell() > (in_order.size() / 2) + spare_cells) ++granule_bits_;
  const std::span<cell> cells = memory.take<cell>(last_cell() + 1);
  const std::span<std::uint32_t> earlier = memory.take<std::uint32_t>(cells.size());
  cells_ = cells.data();
  earlier_ = earlier.data();

  const segment* next = kept.data();
  for (std::uint32_t number = 0; number != cells.size(); ++number) {
    const std::size_t end = lowest_ + ((std::size_t{number + 1} * cell_granules) << granule_bits_);
    earlier[number] = static_cast<std::uint32_t>(next - kept.data());
    const segment* const meeting =
        next != kept.data() && granule_of(next[-1].end) >= number * cell_granules ? next - 1 : next;
    cell& made = cells[number];
    made = {0, cell::loose};
    const bool packed = granule_bits_ == packed_granule_bits && pack_cell(made, number, meeting, gap);
    for (; next->begin < end; ++next) {
      if (!packed) made.granules |= std::uint64_t{1} << (granule_of(next->begin) % cell_granules);
    }
  }
}

/// `from` is the first segment that reaches the cell, if only with its end. False if they do not follow each other.
bool tile::pack_cell(cell& made, std::uint32_t number, const segment* from, std::size_t gap) const {
  constexpr std::uint32_t granule_bytes = 1U << packed_granule_bits;
  constexpr std::uint32_t cell_bytes = cell_granules * granule_bytes;
  const std::uint32_t begin = lowest_ + (number * cell_bytes);
  if (from->begin >= begin + cell_bytes) return false;
  const std::uint32_t first_byte = std::max(from->begin, begin);
  const std::uint64_t value = from->to + (first_byte - from->begin) - (first_byte % granule_bytes);
  if (from->offset() + (first_byte - from->begin) < first_byte % granule_bytes) return false;

  std::uint64_t granules = 0;
  std::uint64_t expected = value;
  for (const segment* one = from; one->begin < begin + cell_bytes; ++one) {
    const std::uint32_t low = (std::max(one->begin, begin) - begin) / granule_bytes;
    const std::uint32_t high = std::min(
        (one->end + static_cast<std::uint32_t>(gap) + granule_bytes - 1 - begin) / granule_bytes, cell_granules);
    if (one->to - one->begin != expected - (begin + (low * granule_bytes)) || (granules >> low) != 0) return false;
    if (high != low) granules |= (UINT64_MAX >> (cell_granules - (high - low))) << low;
    expected += std::uint64_t{high - low} * granule_bytes;
  }
  made = {granules, value};
  return true;
}

void tile::follow_full_tile() {
  if (lowest_ != 0 || segments_.front().begin == 0 || cells_->value == cell::loose) return;
  *cells_ = {0, cell::loose};
  for (const segment* one = segments_.data(); one->begin < cell_granules << packed_granule_bits; ++one)
    cells_->granules |= std::uint64_t{1} << granule_of(one->begin);
}

address_map::address_map(std::vector<tile> in_order, std::unique_ptr<storage> memory)
    : memory_(std::move(memory)), tiles_(std::move(in_order)) {
  assert(std::ranges::is_sorted(tiles_, {}, &tile::first));
  std::size_t number = 0;
  address reach = 0;
  for (tile& one : tiles_) {
    if (std::exchange(reach, one.from(one.segments_.back()).end) == one.first) one.follow_full_tile();
    directory_[one.first >> tile_bits_] = &one;
    one.number_ = std::exchange(number, number + one.segments_.size());
  }
  find_whole_regions();
}

/// A region goes on in the next tile if the segments adjoin on both sides.
void address_map::find_whole_regions() {
  const auto goes_on = [&](std::size_t i) {
    if (i + 1 == tiles_.size()) return false;
    const segment& last = tiles_[i].segments_.back();
    const segment& next = tiles_[i + 1].segments_.front();
    return tiles_[i].from(last).end == tiles_[i + 1].from(next).begin &&
           tiles_[i].to(last) + last.size() == tiles_[i + 1].to(next);
  };
  for (std::size_t i = 0; i != tiles_.size(); ++i) {
    tile& one = tiles_[i];
    one.head_ = one.from(one.segments_.front());
    if (i != 0 && goes_on(i - 1)) one.head_.begin = tiles_[i - 1].tail_.begin;
    one.tail_ = one.segments_.size() == 1 ? one.head_ : one.from(one.segments_.back());
  }
  for (std::size_t i = tiles_.size(); i-- != 0;) {
    tile& one = tiles_[i];
    if (goes_on(i)) one.tail_.end = tiles_[i + 1].head_.end;
    if (one.segments_.size() == 1) one.head_ = one.tail_;
  }
}

void address_map::add_segments(const region& whole, tile_bins<segment>::filler& output) {
  const std::size_t tile_bytes = std::size_t{1} << tuned.tile_bits;
  for_each_piece(whole.from, tile_bytes, [&](interval part) {
    const auto begin = static_cast<std::uint32_t>(part.begin & (tile_bytes - 1));
    output.add(part.begin, {begin, static_cast<std::uint32_t>(begin + part.size()), whole.translate(part.begin)});
  });
}

address_map address_map::from_bins(tile_bins<segment>& segments, team& workers, std::size_t threads) {
  const auto bins = segments.bins();
  auto memory = std::make_unique<storage>();
  std::vector<tile> tiles(bins.size());
  workers.for_each_with<tile_bins<segment>::sorter>(
      bins.size(),
      [&](std::size_t i, auto& sorter) { tiles[i] = tile(bins[i].tile, sorter.sort(bins[i]), 0, 0, *memory); },
      threads);
  return {std::move(tiles), std::move(memory)};
}

address_map address_map::reversed(team& workers) const {
  return of<std::nullptr_t>(tiles_.size(), workers, [&](std::size_t i, std::nullptr_t /*unused*/, const auto& add) {
    for_each_region_from(tiles_[i],
                         [&](const region& one) { add({{one.to, one.to + one.from.size()}, one.from.begin}); });
  });
}

/// One at or just before the segment that `offset` is in. In a packed cell it is the first that may be.
const segment* address_map::guess(const tile& in, std::uint32_t offset) {
  const std::uint32_t granule = in.granule_of(std::min(offset, in.lowest_ + in.width_ - 1));
  const tile::cell near = in.cells_[granule / tile::cell_granules];
  const std::size_t before =
      in.earlier_[granule / tile::cell_granules] + (near.value == tile::cell::loose ? near.rank_of(granule) : 0);
  return &in.segments_[before != 0 ? before - 1 : 0];
}

/// The last segment that starts at or before `offset`.
const segment* address_map::correct(const segment* guessed, std::uint32_t offset) {
  guessed += static_cast<std::size_t>(guessed[1].begin <= offset);
  while (guessed[1].begin <= offset) ++guessed;
  return guessed;
}

address_map::located address_map::last_in_tile(address place) const {
  const tile* const in = directory_.view().value_or_empty(place >> tile_bits_);
  if (in == nullptr) return {};
  const auto offset = static_cast<std::uint32_t>(place - in->first);
  if (offset < in->segments_.front().begin) return {};
  return {in, correct(guess(*in, offset), offset)};
}

address_map::located address_map::locate(address place) const {
  located found = last_in_tile(place);
  if (found.in == nullptr) found = last_in_tile(place - 1);
  return found.in != nullptr && place <= found.in->from(*found.at).end ? found : located{};
}

std::optional<address_map::region> address_map::find(address place) const {
  const auto [in, at] = locate(place);
  return in != nullptr ? std::optional(region_of(*in, *at)) : std::nullopt;
}

std::size_t address_map::number_of(const region& found) const {
  const auto [in, at] = locate(found.from.begin);
  assert(in != nullptr);
  return in->number_ + static_cast<std::size_t>(at - in->segments_.data());
}

address address_map::translate(address place, address origin) const {
  const auto [in, at] = locate(place);
  return in != nullptr ? origin + in->to(*at) + (place - in->from(*at).begin) : 0;
}

void address_map::translate_loose(std::span<address* const> places, address origin) const {
  std::array<located, batch> guesses;
  for (std::size_t i = 0; i != places.size(); ++i) {
    const address place = *places[i];
    const tile* const in = directory_.view().value_or_empty(place >> tile_bits_);
    const bool is_ordinary = in != nullptr && place - in->first >= in->segments_.front().begin;
    guesses[i] = {in, is_ordinary ? guess(*in, static_cast<std::uint32_t>(place - in->first)) : nullptr};
    __builtin_prefetch(guesses[i].at);
  }
  for (std::size_t i = 0; i != places.size(); ++i) {
    address& place = *places[i];
    const auto [in, guessed] = guesses[i];
    if (guessed == nullptr) [[unlikely]] {
      place = translate(place, origin);
    } else {
      const segment& at = *correct(guessed, static_cast<std::uint32_t>(place - in->first));
      place = origin + in->to(at) + (place - in->from(at).begin);
    }
  }
}

}  // namespace ferry::detail
