#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "support/prefetch.hpp"
#include "support/team.hpp"

namespace ferry::detail {

/// An ordered set of pairs of numbers, in short sorted leaves. Unlike a `std::set` it can be filled by many threads,
/// and takes a few cache misses to search however large it is. Any number of threads may read it.
class sorted_pairs {
 public:
  struct pair {
    std::uint64_t first;
    std::uint64_t second;

    [[nodiscard]] std::uint64_t key() const { return first; }
    friend auto operator<=>(const pair&, const pair&) = default;
  };

  /// They must be in the order of their firsts.
  void assign(std::span<pair> all, team& workers);

  /// If it throws, nothing has changed.
  void insert(pair added);
  void erase(pair present) noexcept;

  [[nodiscard]] bool empty() const { return branches_.empty(); }

  /// The last whose first is less than `limit`.
  [[nodiscard]] std::optional<pair> last_below(std::uint64_t limit) const;

  /// Calls `test(pair)` in order, for the firsts from `low` up to `high`, and before them for one more if asked.
  /// Stops, and is true, when the test is.
  template <class Test>
  // NOLINTNEXTLINE(modernize-use-nodiscard): a test may only visit
  bool any_in(std::uint64_t low, std::uint64_t high, const Test& test, bool with_one_before = false) const {
    return !empty() && any_from(leaf_for(low), low, high, test, with_one_before);
  }

  /// The same in two steps, so that the cache misses of several searches overlap. It must not be empty.
  [[nodiscard, gnu::always_inline]] std::size_t leaf_for(std::uint64_t low) const { return leaf_for(pair{low, 0}); }

  template <class Test>
  // NOLINTNEXTLINE(modernize-use-nodiscard)
  bool any_from(std::size_t in, std::uint64_t low, std::uint64_t high, const Test& test,
                bool with_one_before = false) const {
    std::size_t index = index_in(in, {low, 0});
    if (with_one_before && index != 0) --index;
    for (; in != branches_.size(); ++in, index = 0) {
      const leaf& here = *branches_[in].pairs;
      for (; index != here.count; ++index) {
        if (here.pairs[index].first >= high) return false;
        if (test(here.pairs[index])) return true;
      }
    }
    return false;
  }

  [[nodiscard]] std::size_t bytes() const { return branches_.size() * (sizeof(branch) + sizeof(leaf)); }

 private:
  static constexpr std::size_t leaf_pairs = 32;

  struct leaf {
    std::size_t count = 0;
    std::array<pair, leaf_pairs> pairs;
  };

  struct branch {
    pair least;
    std::unique_ptr<leaf> pairs;
  };

  struct position {
    std::size_t in;
    std::size_t index;  ///< It may be the leaf's count. It is 0 only in the first leaf.
  };

  /// It also prefetches the leaf, whose lines a search would ask for one after another.
  [[nodiscard, gnu::always_inline]] std::size_t leaf_for(pair wanted) const {
    const std::size_t in = count_below(branches_.data() + 1, branches_.size() - 1, wanted, &branch::least);
    for (std::size_t at = 0; at < sizeof(leaf); at += cache_line)
      __builtin_prefetch(bytes_at(address_of(branches_[in].pairs.get()) + at));
    return in;
  }

  [[nodiscard]] std::size_t index_in(std::size_t in, pair wanted) const {
    const leaf& here = *branches_[in].pairs;
    return count_below(here.pairs.data(), here.count, wanted, std::identity());
  }

  /// Of the first that is not less than `wanted`.
  [[nodiscard]] position find(pair wanted) const {
    const std::size_t in = leaf_for(wanted);
    return {in, index_in(in, wanted)};
  }

  /// A binary search with no branch to guess.
  template <class Item, class Key>
  static std::size_t count_below(const Item* items, std::size_t count, pair wanted, Key key) {
    const auto is_below = [&](const Item& item) {
      const pair own = std::invoke(key, item);
      return ((__uint128_t{own.first} << 64U) | own.second) < ((__uint128_t{wanted.first} << 64U) | wanted.second);
    };
    if (count == 0) return 0;
    std::size_t low = 0;
    for (; count > 1; count -= count / 2)
      low += (count / 2) & -static_cast<std::size_t>(is_below(items[low + (count / 2)]));
    return low + (is_below(items[low]) ? 1 : 0);
  }

  std::vector<branch> branches_;
};

}  // namespace ferry::detail
