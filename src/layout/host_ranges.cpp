#include "layout/host_ranges.hpp"

#include <algorithm>
#include <array>

#include "support/interval_union.hpp"
#include "support/intervals.hpp"

namespace ferry::detail {
namespace {

/// Remembers the first arrays that one thread meets. Millions of pointers to a few arrays would otherwise leave one
/// tile, and so one thread, with all the sorting.
class repeat_filter {
 public:
  /// It turns itself off when it is full, as the arrays then spread over many tiles.
  [[nodiscard]] bool is_on() const { return count_ != most; }

  bool is_repeat(address first, std::uint64_t rest) {
    if (4 * count_ >= slots_.size()) grow();
    entry& slot = slot_for({first, rest});
    if (slot.first != 0) return true;
    slot = {first, rest};
    ++count_;
    return false;
  }

 private:
  static constexpr std::size_t most = 8192;

  struct entry {
    address first;
    std::uint64_t rest;
  };

  entry& slot_for(entry wanted) {
    std::size_t index = ((wanted.first + (wanted.rest << 20)) * 0x9E3779B97F4A7C15) >> shift_;
    while (slots_[index].first != 0 && (slots_[index].first != wanted.first || slots_[index].rest != wanted.rest))
      index = (index + 1) & (slots_.size() - 1);
    return slots_[index];
  }

  [[gnu::noinline]] void grow() {
    const std::vector<entry> old(slots_.begin(), slots_.end());
    slots_.clear();
    slots_.resize(std::max<std::size_t>(8 * old.size(), 512));
    std::ranges::fill(slots_, entry{});
    shift_ = 64 - std::countr_zero(slots_.size());
    for (const entry one : old) {
      if (one.first != 0) slot_for(one) = one;
    }
  }

  growing_array<entry> slots_;
  int shift_ = 0;
  std::size_t count_ = 0;
};

/// One thread's way of adding ranges.
class range_writer {
 public:
  block_reader reader;

  void attach(tile_bins<host_range>& bins) {
    if (output_ == nullptr) output_ = &bins.add_filler();
  }

  /// Two arrays have overlapped, which the bins may not show.
  [[nodiscard]] bool saw_overlap() const { return saw_overlap_; }

  /// `wanted` has a bit for each placement whose arrays to add.
  void add_arrays(const block_summary& in, std::span<const edge> edges, unsigned wanted, bool may_repeat) {
    learn_sites(in);
    const site_traits* const by_site = by_site_.data();
    for (const edge& next : edges) {
      prefetch_line(address_of(&next) + prefetch_bytes);
      const edge listed = next;
      if (((wanted >> static_cast<unsigned>(listed.how())) & 1) == 0 || listed.is_empty()) continue;
      const site_traits from = by_site[listed.site_index()];
      const std::size_t bytes = listed.is_short() ? listed.low_bytes() : in.bytes_of(listed);
      if (may_repeat && filter_.is_on() && filter_.is_repeat(listed.target(), (bytes << 12) | from.traits)) continue;
      if (bytes != from.base_bytes) [[likely]] {
        add({listed.target(), listed.target() + bytes}, from.traits);
      } else {
        add_lone_base(in, listed, from.traits);
      }
    }
  }

  void add_slices(const block_summary& in, std::span<const slice> slices, std::uint64_t is_start) {
    by_kind_.clear();
    for (const slice_kind kind : in.kinds) {
      const std::size_t alignment = std::max(kind.type != nullptr ? kind.type->alignment : 0, array_alignment);
      by_kind_.push_back(host_range::slice | is_start | host_range::aligned_to(alignment));
    }
    for (const slice& held : slices) {
      if (held.bytes != 0) add(held.host_bytes(), by_kind_[held.kind]);
    }
  }

 private:
  struct site_traits {
    std::uint64_t traits;
    std::size_t base_bytes;  ///< The size of an array whose padding is not pulled; or 0.
  };

  void learn_sites(const block_summary& in) {
    constexpr std::array<std::uint64_t, 4> by_flow = {0, host_range::up, host_range::down, host_range::both};
    by_site_.assign(in.sites.size(), {});
    for (const site& from : in.sites) {
      if (from.as == nullptr || from.as->does > role::verb::rows) continue;
      const std::uint64_t nature =
          from.lists_holders ? host_range::holders : by_flow[static_cast<std::size_t>(from.as->moves)];
      const bool may_be_base = nature == host_range::both && from.lone_bytes != from.as->type->size;
      by_site_[from.index] = {nature | host_range::is_start | host_range::aligned_to(from.alignment),
                              may_be_base ? from.as->type->size : 0};
    }
  }

  [[gnu::always_inline]] void add(interval bytes, std::uint64_t traits) {
    const std::size_t begin = bytes.begin & (tile_bytes_ - 1);
    const std::size_t end = begin + bytes.size();
    output_->add(bytes.begin, host_range::make(begin, std::min(end, tile_bytes_), traits));
    if (end > tile_bytes_) [[unlikely]]
      add_rest({bytes.begin - begin + tile_bytes_, bytes.end}, traits & ~host_range::is_start);
  }

  /// However many arrays cover a later tile, it gets their bytes once. Slices that overlap must show that they do.
  [[gnu::noinline]] void add_rest(interval rest, std::uint64_t traits) {
    std::size_t added = 0;
    const auto add_all = [&](interval fresh) {
      added += fresh.size();
      for_each_piece(fresh, tile_bytes_, [&](interval part) { add(part, traits); });
    };
    if ((traits & host_range::slice) != 0) {
      add_all(rest);
    } else {
      covered_[static_cast<std::size_t>(std::countr_zero(traits))].add(rest, add_all);
    }
    saw_overlap_ = saw_overlap_ || added != rest.size();
  }

  /// All of it goes up, but its padding never comes down.
  [[gnu::noinline]] void add_lone_base(const block_summary& in, const edge& listed, std::uint64_t traits) {
    add(in.host_array(listed), (traits & ~host_range::both) | host_range::up);
    if (in.own_bytes(listed) != 0)
      add({listed.target(), listed.target() + in.own_bytes(listed)}, traits | host_range::is_echo);
  }

  tile_bins<host_range>::filler* output_ = nullptr;
  std::size_t tile_bytes_ = std::size_t{1} << tuned.tile_bits;
  std::vector<site_traits> by_site_;
  std::vector<std::uint64_t> by_kind_;
  std::array<interval_union, 4> covered_;  ///< By nature.
  repeat_filter filter_;
  bool saw_overlap_ = false;
};

/// One thread's buffers for looking at a tile.
struct meeting_finder {
  /// True if two ranges overlap or touch, or may: those less than 8 bytes apart are taken to.
  bool finds_any(const tile_bins<host_range>::bin& ranges) {
    const std::size_t words = ((std::size_t{1} << tuned.tile_bits) / granule_bytes / 64) + 2;
    marks_.resize(words);
    if (!std::exchange(is_clear_, true)) std::ranges::fill(marks_, 0);
    std::uint64_t clash = 0;
    std::size_t count = 0;
    ranges.for_each_part([&](std::span<const host_range> part) {
      count += part.size();
      for (const host_range range : part) {
        if (range.has(host_range::is_echo)) continue;
        clash |= mark(marks_.begin(), range.begin() / granule_bytes, range.end() / granule_bytes);
        if (range.begin() == 0 || range.end() >> tuned.tile_bits != 0) [[unlikely]]
          note_edge(range);
      }
    });
    if (count * 8 > words) {
      is_clear_ = false;
    } else {
      ranges.for_each_part([&](std::span<const host_range> part) {
        for (const host_range range : part)
          std::fill(&marks_[range.begin() / granule_bytes / 64], &marks_[range.end() / granule_bytes / 64] + 1, 0);
      });
    }
    return clash != 0;
  }

  /// Of the last tile: an array starts at its first byte; one reaches its last.
  bool starts_at_edge = false;
  bool reaches_edge = false;

 private:
  static constexpr std::size_t granule_bytes = 8;

  void note_edge(host_range range) {
    starts_at_edge = starts_at_edge || (range.begin() == 0 && range.has(host_range::is_start));
    reaches_edge = reaches_edge || range.end() >> tuned.tile_bits != 0;
  }

  /// Sets the bits from `first` to `last`, and returns non-zero if any was set before.
  static std::uint64_t mark(std::uint64_t* words, std::size_t first, std::size_t last) {
    const std::uint64_t last_mask = UINT64_MAX >> (~last % 64);
    std::uint64_t mask = UINT64_MAX << (first % 64);
    std::uint64_t clash = 0;
    for (std::size_t word = first / 64; word != last / 64; ++word, mask = UINT64_MAX)
      clash |= std::exchange(words[word], words[word] | mask) & mask;
    return clash | (std::exchange(words[last / 64], words[last / 64] | (mask & last_mask)) & mask & last_mask);
  }

  growing_array<std::uint64_t> marks_;
  bool is_clear_ = false;
};

}  // namespace

std::size_t host_ranges::threads() const { return divide_up(walked_->edge_count, tuned.thread_edges); }

bool host_ranges::are_apart(std::span<const array_hull> hulls) {
  std::atomic<bool> met = false;
  std::size_t edges = 0;
  for (const array_hull& hull : hulls) edges += hull.edges_end - hull.edges_begin;
  const std::size_t threads = divide_up(edges, tuned.thread_edges);

  workers_->for_each_with<range_writer>(
      hulls.size(),
      [&](std::size_t i, range_writer& writer) {
        const array_hull& hull = hulls[i];
        const std::span<const edge> all = writer.reader.edges(*walked_, hull.in);
        const std::span<const edge> some = all.subspan(hull.edges_begin, hull.edges_end - hull.edges_begin);
        writer.attach(bins_);
        writer.add_arrays(walked_->blocks[hull.in], some, payload_bits | bit_of(placement::holders), false);
        if (some.size() == all.size()) has_arrays_of_[hull.in] = 1;
        if (writer.saw_overlap()) met = true;
      },
      threads);

  const auto bins = bins_.bins();
  struct edges_met {
    bool first;
    bool last;
  };
  std::vector<edges_met> at_edges(bins.size());
  workers_->for_each_with<meeting_finder>(
      bins.size(),
      [&](std::size_t i, meeting_finder& finder) {
        if (met || finder.finds_any(bins[i])) met = true;
        at_edges[i] = {std::exchange(finder.starts_at_edge, false), std::exchange(finder.reaches_edge, false)};
      },
      threads);
  for (std::size_t i = 1; i < bins.size(); ++i) {
    const bool adjoins = bins[i].tile - bins[i - 1].tile == std::size_t{1} << tuned.tile_bits;
    if (adjoins && at_edges[i - 1].last && at_edges[i].first) return false;
  }
  return !met;
}

std::vector<tile_bins<host_range>::bin> host_ranges::all() {
  // Slices cover all the holders. Where their arrays start matters only if one of them may have to be realigned.
  const bool needs_starts = walked_->has_misaligned_holders;
  const unsigned wanted = payload_bits | (needs_starts ? bit_of(placement::holders) | bit_of(placement::lookup) : 0);
  const bool may_repeat = walked_->edge_count > 8 * tuned.thread_edges;
  workers_->for_each_with<range_writer>(
      walked_->blocks.size(),
      [&](std::size_t index, range_writer& writer) {
        const block_summary& in = walked_->blocks[index];
        writer.attach(bins_);
        writer.add_slices(in, writer.reader.slices(*walked_, in.id), needs_starts ? 0 : host_range::is_start);
        if (has_arrays_of_[index] == 0 && (needs_starts || in.has_site(&site::lists_payload)))
          writer.add_arrays(in, writer.reader.edges(*walked_, in.id), wanted, may_repeat);
      },
      threads());
  return bins_.bins();
}

}  // namespace ferry::detail
