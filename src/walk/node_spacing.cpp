#include "walk/node_spacing.hpp"

#include <algorithm>
#include <optional>
#include <vector>

#include "support/intervals.hpp"

namespace ferry::detail {
namespace {

constexpr std::size_t bitmap_words = claims::leaf_bits / claims::word_bits;

/// The claims of one kind of node, in the order of their addresses.
class node_bitmaps {
 public:
  node_bitmaps(const claims& claimed, slice_kind kind) : size_(kind.type->size), all_(claimed.bitmaps()) {
    std::erase_if(all_, [&](const claims::bitmap& one) { return one.kind != kind; });
    std::ranges::sort(all_, {}, &claims::bitmap::first);
  }

  /// Bitmaps that begin less than a size apart number their nodes alike. Two nodes then meet if they have the same
  /// number; or if their numbers follow each other, and the later one's bitmap begins no later.
  [[nodiscard]] bool any_meet() const {
    for (auto low = all_.begin(); low != all_.end(); ++low) {
      for (auto high = low; high != all_.end() && high->first - low->first < size_; ++high) {
        std::uint64_t met = 0;
        for (std::size_t i = 0; i != bitmap_words; ++i) {
          const std::uint64_t next = (word(*low, i) >> 1U) | (i + 1 != bitmap_words ? word(*low, i + 1) << 63U : 0);
          met |= word(*high, i) & (next | (high != low ? word(*low, i) : 0));
        }
        if (met != 0) return true;
      }
      const address past_last = low->first + (claims::leaf_bits * size_);
      if (word(*low, bitmap_words - 1) >> 63U != 0 && any_starts_in({past_last - size_ + 1, past_last + 1}))
        return true;
    }
    return false;
  }

  [[nodiscard]] bool any_meets(interval array) const {
    return any_starts_in({array.begin - std::min(array.begin, size_), array.end + 1});
  }

 private:
  static std::uint64_t word(const claims::bitmap& in, std::size_t index) {
    return in.words[index].load(std::memory_order_relaxed);
  }

  [[nodiscard]] bool any_starts_in(interval places) const {
    const std::size_t span = claims::leaf_bits * size_;
    auto at = std::ranges::lower_bound(all_, places.begin - std::min(places.begin, span), {}, &claims::bitmap::first);
    for (; at != all_.end() && at->first < places.end; ++at) {
      const interval part = clip(places, {at->first, at->first + span});
      for (std::size_t i = divide_up(part.begin - at->first, size_); at->first + (i * size_) < part.end; ++i) {
        if ((word(*at, i / claims::word_bits) >> (i % claims::word_bits) & 1U) != 0) return true;
      }
    }
    return false;
  }

  std::size_t size_;
  std::vector<claims::bitmap> all_;
};

bool lists_nodes(const site& from, slice_kind kind) {
  return from.quick_object && slice_kind{from.as->type, includes(from.as->moves, flow::down)} == kind;
}

/// The arrays that are not such nodes, unless they are in more than a few blocks.
std::optional<std::vector<interval>> find_other_arrays(const record& walked, slice_kind kind) {
  const auto lists_others = [&](const site& from) {
    return from.as->does <= role::verb::rows && !lists_nodes(from, kind);
  };
  std::vector<block_id> blocks = walked.all_blocks();
  std::erase_if(blocks, [&](block_id id) { return !walked.blocks[id].has_site(lists_others); });
  if (blocks.size() > 2) return std::nullopt;

  std::vector<interval> arrays;
  block_reader reader;
  for (const block_id id : blocks) {
    const block_summary& in = walked.blocks[id];
    for (const edge& listed : reader.edges(walked, id)) {
      if (has_host_array(listed.how()) && lists_others(in.site_of(listed))) arrays.push_back(in.host_array(listed));
    }
  }
  return arrays;
}

}  // namespace

bool nodes_are_apart(const record& walked, const claims& claimed) {
  constexpr std::size_t worthwhile_blocks = 8;
  if (walked.blocks.size() < worthwhile_blocks || walked.blocks.back().kinds.size() != 1) return false;
  const slice_kind kind = walked.blocks.back().kinds.front();
  std::optional<std::vector<interval>> others = find_other_arrays(walked, kind);
  if (!others) return false;

  const std::size_t count = others->size();
  join_meeting(*others);
  const node_bitmaps nodes(claimed, kind);
  return others->size() == count && !nodes.any_meet() &&
         std::ranges::none_of(*others, [&](interval array) { return nodes.any_meets(array); });
}

}  // namespace ferry::detail
