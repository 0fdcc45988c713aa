#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "support/address.hpp"
#include "support/storage.hpp"
#include "support/team.hpp"
#include "support/tile_bins.hpp"
#include "support/tile_table.hpp"

namespace ferry::detail {

/// A region, or the part of it that lies in one tile.
struct segment {
  static constexpr int tag_shift = 56;

  std::uint32_t begin;  ///< In the tile.
  std::uint32_t end;
  std::uint64_t to;  ///< | 2: a piece's flow | 6: which of the tile's bases | 56: offset from it |

  [[nodiscard]] std::size_t size() const { return end - begin; }
  [[nodiscard]] std::size_t base() const { return (to >> tag_shift) % 64; }
  [[nodiscard]] std::size_t offset() const { return to & ((std::uint64_t{1} << tag_shift) - 1); }
  [[nodiscard]] std::uint64_t key() const { return begin; }
};
static_assert(sizeof(segment) == 16);

/// The segments of one tile, and bitmaps by which an address finds its place among them with a count of bits.
class tile {
 public:
  static constexpr std::size_t base_count = 6;

  tile() = default;
  /// `in_order` are apart, and not empty. Where they lead, `gap` unused bytes follow each. It has a cell for every
  /// two of them at most, and `spare_cells` more.
  tile(address start, std::span<const segment> in_order, std::size_t gap, std::size_t spare_cells, storage& memory);

  address first = 0;
  std::array<address, base_count> bases = {};

  [[nodiscard]] std::span<const segment> segments() const { return segments_; }
  [[nodiscard]] interval from(const segment& one) const { return {first + one.begin, first + one.end}; }
  [[nodiscard]] address to(const segment& one) const { return bases[one.base()] + one.offset(); }

 private:
  friend class address_map;

  static constexpr std::uint32_t cell_granules = 64;
  static constexpr int packed_granule_bits = 4;

  /// Most cells are packed: their segments' granules follow each other where they lead, as a compacting garbage
  /// collector leaves them. An address then needs nothing but its cell.
  struct cell {
    /// Packed: a bit for each granule in use. Otherwise: for each in which a segment starts.
    std::uint64_t granules;
    /// Packed: where the first of those leads, as in a segment. Otherwise `loose`.
    std::uint64_t value;

    static constexpr std::uint64_t loose = std::uint64_t{1} << 63;

    /// How many bits are set below a granule's.
    [[nodiscard]] std::size_t rank_of(std::uint32_t granule) const {
      return static_cast<std::size_t>(std::popcount(granules & ~(UINT64_MAX << (granule % cell_granules))));
    }
  };

  bool pack_cell(cell& made, std::uint32_t number, const segment* from, std::size_t gap) const;

  /// The tile before ends with a region. Its end is this one's first address, of which a packed cell knows nothing.
  void follow_full_tile();

  [[nodiscard]] std::uint32_t granule_of(std::uint32_t offset) const { return (offset - lowest_) >> granule_bits_; }

  cell* cells_ = nullptr;
  address covered_from_ = 0;  ///< `first + lowest_`.
  std::uint32_t lowest_ = 0;  ///< The cells cover from here,
  std::uint32_t width_ = 0;   ///< so many bytes: to just past the end of the last segment.
  int granule_bits_ = packed_granule_bits;
  std::span<const segment> segments_;       ///< One more follows them, which starts beyond the tile.
  const std::uint32_t* earlier_ = nullptr;  ///< For each cell, how many segments start before it.

  /// The whole regions of its first and last segments, and the number of the first.
  interval head_ = {};
  interval tail_ = {};
  std::size_t number_ = 0;
};

/// Translates addresses from one side to the other.
class address_map {
 public:
  struct region {
    interval from;
    address to;

    [[nodiscard]] address translate(address place) const { return to + (place - from.begin); }
  };

  /// `in_order` have their segments in `memory`.
  address_map(std::vector<tile> in_order, std::unique_ptr<storage> memory);

  /// From regions that do not overlap: `produce(source, Scratch&, add)` calls `add(region)` for those of one source.
  template <class Scratch, class Produce>
  static address_map of(std::size_t sources, team& workers, const Produce& produce) {
    struct producer {
      Scratch scratch;
      tile_bins<segment>::filler* output;
    };
    tile_bins<segment> segments;
    workers.for_each_with<producer>(sources, [&](std::size_t source, producer& own) {
      if (own.output == nullptr) own.output = &segments.add_filler();
      produce(source, own.scratch, [&](const region& one) { add_segments(one, *own.output); });
    });
    return from_bins(segments, workers, sources);
  }

  /// The same regions, from where they lead to where they are.
  [[nodiscard]] address_map reversed(team& workers) const;

  /// The last region that starts at or before `place` and holds it or ends there.
  [[nodiscard]] std::optional<region> find(address place) const;

  /// `origin` plus where `place` leads; 0 if it is in no region, nor at the end of one.
  [[nodiscard]] address translate(address place, address origin) const;

  /// The same for a few at once, whose cache misses overlap: `places[i]` is for `place_of(items[i])`, which must be
  /// 0, which stays, or in a region or at its end.
  static constexpr std::size_t batch = 128;
  template <class Item, class PlaceOf>
  void translate(std::span<const Item> items, const PlaceOf& place_of, address origin, address* places) const {
    assert(items.size() <= batch);
    struct search {
      address* place;
      const tile* in;
      const tile::cell* near;
    };
    std::array<search, batch> searches;
    std::array<address*, batch> loose;
    search* last = searches.data();
    std::size_t count = 0;
    const auto directory = directory_.view();
    const int tile_bits = tile_bits_;
    const auto unpack = [origin](const tile& in, tile::cell near, address place) {
      const std::size_t rank = near.rank_of(static_cast<std::uint32_t>(place >> tile::packed_granule_bits));
      return origin + in.to({0, 0, near.value}) + (rank << tile::packed_granule_bits) +
             (place % (1U << tile::packed_granule_bits));
    };
    // Places that stay in one tile find its cells in cache.
    const auto first = std::ranges::find_if(items, place_of);
    const tile* const usual = first != items.end() ? directory.value_or_empty(place_of(*first) >> tile_bits) : nullptr;
    const bool is_fine = usual != nullptr && usual->granule_bits_ == tile::packed_granule_bits;
    const address usual_from = is_fine ? usual->covered_from_ : 0;
    const std::size_t usual_width = is_fine ? usual->width_ : 0;
    const tile::cell* const usual_cells = is_fine ? usual->cells_ : nullptr;
    for (const Item& item : items) {
      const address place = place_of(item);
      address* const result = places++;
      if (place - usual_from < usual_width) {
        const tile::cell near = usual_cells[((place - usual_from) >> tile::packed_granule_bits) / tile::cell_granules];
        if (near.value != tile::cell::loose) [[likely]] {
          *result = unpack(*usual, near, place);
          continue;
        }
      }
      *result = place;
      if (place == 0) continue;
      const tile* const in = directory.value_or_empty(place >> tile_bits);
      if (in == nullptr || place - in->covered_from_ >= in->width_) [[unlikely]] {
        loose[count++] = result;
        continue;
      }
      const tile::cell* const near =
          in->cells_ + (((place - in->covered_from_) >> in->granule_bits_) / tile::cell_granules);
      __builtin_prefetch(near);
      *last++ = {result, in, near};
    }
    for (const search* one = searches.data(); one != last; ++one) {
      const tile::cell near = *one->near;
      if (near.value == tile::cell::loose) [[unlikely]] {
        loose[count++] = one->place;
        continue;
      }
      *one->place = unpack(*one->in, near, *one->place);
    }
    if (count != 0) translate_loose({loose.data(), count}, origin);
  }

  /// Each region has a number of its own, below `number_limit()`.
  [[nodiscard]] std::size_t number_of(const region& found) const;
  [[nodiscard]] std::size_t number_limit() const {
    return tiles_.empty() ? 0 : tiles_.back().number_ + tiles_.back().segments_.size();
  }

  /// Calls `use(region)` for each that starts in a tile.
  template <class Use>
  static void for_each_region_from(const tile& in, const Use& use) {
    for (const segment& one : in.segments_) {
      if (const region whole = region_of(in, one); whole.from.begin >= in.first) use(whole);
    }
  }

  [[nodiscard]] std::span<const tile> tiles() const { return tiles_; }
  [[nodiscard]] interval hull() const {
    return tiles_.empty() ? interval{} : interval{tiles_.front().head_.begin, tiles_.back().tail_.end};
  }
  [[nodiscard]] std::size_t bytes() const {
    return memory_->bytes() + (tiles_.size() * sizeof(tile)) + directory_.bytes();
  }

 private:
  struct located {
    const tile* in;
    const segment* at;
  };

  static region region_of(const tile& in, const segment& one) {
    interval whole = in.from(one);
    if (&one == &in.segments_.front()) whole = in.head_;
    if (&one == &in.segments_.back()) whole = in.tail_;
    return {whole, in.to(one) - (in.from(one).begin - whole.begin)};
  }

  static void add_segments(const region& whole, tile_bins<segment>::filler& output);
  static address_map from_bins(tile_bins<segment>& segments, team& workers, std::size_t threads);

  void find_whole_regions();
  void translate_loose(std::span<address* const> places, address origin) const;
  [[nodiscard]] static const segment* guess(const tile& in, std::uint32_t offset);
  [[nodiscard]] static const segment* correct(const segment* guessed, std::uint32_t offset);
  [[nodiscard]] located last_in_tile(address place) const;
  [[nodiscard]] located locate(address place) const;

  std::unique_ptr<storage> memory_;
  std::vector<tile> tiles_;
  tile_table<const tile*> directory_;
  int tile_bits_ = tuned.tile_bits;
};

}  // namespace ferry::detail
