#include "support/sorted_pairs.hpp"

#include <cassert>
#include <utility>

#include "support/address.hpp"

namespace ferry::detail {

void sorted_pairs::assign(std::span<pair> all, team& workers) {
  for (auto tie = std::ranges::adjacent_find(all, {}, &pair::first); tie != all.end();) {
    const auto end = std::find_if(tie, all.end(), [&](pair one) { return one.first != tie->first; });
    std::sort(tie, end);
    tie = std::ranges::adjacent_find(end, all.end(), {}, &pair::first);
  }

  // With room to spare, the first few insertions split no leaf.
  constexpr std::size_t filled = leaf_pairs * 3 / 4;
  constexpr std::size_t share = 512;
  branches_ = std::vector<branch>(divide_up(all.size(), filled));
  workers.for_each(divide_up(branches_.size(), share), [&](std::size_t turn) {
    for (std::size_t i = turn * share; i != std::min(branches_.size(), (turn + 1) * share); ++i) {
      const std::span<const pair> some = all.subspan(i * filled, std::min(filled, all.size() - (i * filled)));
      branches_[i] = {some.front(), std::make_unique_for_overwrite<leaf>()};
      branches_[i].pairs->count = some.size();
      std::ranges::copy(some, branches_[i].pairs->pairs.begin());
    }
  });
}

void sorted_pairs::insert(pair added) {
  if (empty()) branches_.push_back({added, std::make_unique_for_overwrite<leaf>()});
  auto [in, index] = find(added);
  if (leaf& full = *branches_[in].pairs; full.count == leaf_pairs) {
    constexpr std::size_t half = leaf_pairs / 2;
    const auto later = branches_.begin() + static_cast<std::ptrdiff_t>(in) + 1;
    leaf& upper = *branches_.insert(later, {full.pairs[half], std::make_unique_for_overwrite<leaf>()})->pairs;
    std::copy_n(&full.pairs[half], half, upper.pairs.begin());
    full.count = upper.count = half;
    if (index > half) {
      ++in;
      index -= half;
    }
  }
  leaf& here = *branches_[in].pairs;
  std::copy_backward(here.pairs.data() + index, here.pairs.data() + here.count, here.pairs.data() + here.count + 1);
  here.pairs[index] = added;
  ++here.count;
  branches_[in].least = here.pairs.front();
}

void sorted_pairs::erase(pair present) noexcept {
  auto [in, index] = find(present);
  if (index == branches_[in].pairs->count) {
    ++in;
    index = 0;
  }
  leaf& here = *branches_[in].pairs;
  assert(here.pairs[index] == present);
  std::copy(here.pairs.data() + index + 1, here.pairs.data() + here.count, here.pairs.data() + index);
  if (--here.count == 0) {
    branches_.erase(branches_.begin() + static_cast<std::ptrdiff_t>(in));
  } else {
    branches_[in].least = here.pairs.front();
  }
}

std::optional<sorted_pairs::pair> sorted_pairs::last_below(std::uint64_t limit) const {
  if (empty()) return std::nullopt;
  const auto [in, index] = find({limit, 0});
  return index != 0 ? std::optional(branches_[in].pairs->pairs[index - 1]) : std::nullopt;
}

}  // namespace ferry::detail
