#include "audit/word_map.hpp"

#include <atomic>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace ferry::detail {
namespace {

using downloading::byte_set;
using downloading::page_bitmap;
using downloading::page_lines;

constexpr page_bitmap no_bits = {};

const page_bitmap& page_at(const byte_set& set, address first) {
  const page_bitmap* const found = set.pages().find(first);
  return found != nullptr ? *found : no_bits;
}

/// Whether `test(page's first number, its bits)` holds for every page of the set.
template <class Test>
bool all_pages(const byte_set& set, team& workers, const Test& test) {
  constexpr std::size_t pages_worth_a_thread = 64;
  std::vector<std::pair<address, const page_bitmap*>> pages;
  set.pages().for_each([&](address first, const page_bitmap& bits) { pages.emplace_back(first, &bits); });
  std::atomic<bool> all = true;
  const auto test_page = [&](std::size_t i) {
    if (!test(pages[i].first, *pages[i].second)) all = false;
  };
  workers.for_each(pages.size(), test_page, pages.size() / pages_worth_a_thread);
  return all;
}

}  // namespace

bool word_map::is_plain(team& workers) const {
  std::atomic<std::size_t> distinct_words = 0;
  const auto apart_from_payload = [&](address first, const page_bitmap& held) {
    const page_bitmap& payload = page_at(payload_, first);
    std::size_t count = 0;
    for (std::size_t line = 0; line != page_lines; ++line) {
      if (held[line] == 0) continue;
      if ((held[line] & payload[line]) != 0) return false;
      count += static_cast<std::size_t>(std::popcount(held[line]));
    }
    distinct_words += count;
    return true;
  };
  const auto in_or_just_past_holders = [&](address first, const page_bitmap& targets) {
    const page_bitmap& held = page_at(holders_, first);
    std::uint64_t before = page_at(holders_, first - 1).back();
    for (std::size_t line = 0; line != page_lines; before = held[line++]) {
      if ((targets[line] & ~(held[line] | held[line] << 1 | before >> 63)) != 0) return false;
    }
    return true;
  };
  return exact_ && all_pages(holders_, workers, apart_from_payload) && distinct_words == holder_words_ &&
         all_pages(links_, workers, in_or_just_past_holders);
}

}  // namespace ferry::detail
