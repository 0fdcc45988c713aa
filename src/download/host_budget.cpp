#include "download/host_budget.hpp"

#include "support/intervals.hpp"
#include "support/pages.hpp"

namespace ferry::detail::downloading {
namespace {

// Each may take this much, and a multiple of what is wanted.
constexpr std::size_t free_bytes = std::size_t{8} << 20;
constexpr std::size_t ahead_per_wanted = 8;
constexpr std::size_t huge_per_wanted = 2;

}  // namespace

bool host_budget::may_fetch_ahead(std::size_t bytes) {
  if (fetched_ahead_ + bytes > free_bytes + (ahead_per_wanted * wanted_)) return false;
  fetched_ahead_ += bytes;
  return true;
}

void host_budget::prepare(std::span<const interval> arrays, address shift, bool dense) {
  const std::scoped_lock lock(mutex_);
  address prepared_to = 0;
  for (const interval array : arrays) {
    for_each_piece({array.begin + shift, array.end + shift}, pages::page_bytes, [&](interval piece) {
      if (piece.begin < prepared_to) return;
      prepare_page(piece.begin, dense);
      prepared_to = align_up(piece.end, pages::page_bytes);
    });
  }
}

void host_budget::prepare_page(address first, bool dense) {
  const auto [entry, is_new] = is_split_.try_emplace(first & ~(pages::page_bytes - 1), false);
  auto& [page, split] = *entry;
  if (dense) {
    if (split) pages::join(bytes_at(page));
    split = false;
  } else if (is_new && !pages::is_resident(bytes_at(first))) {
    split = huge_bytes_ >= free_bytes + (huge_per_wanted * wanted_);
    if (split) pages::split(bytes_at(first));
    if (!split) huge_bytes_ += pages::page_bytes;
  }
}

void host_budget::renew_split_pages() noexcept {
  for (const auto& [page, split] : is_split_) {
    if (split) pages::renew(bytes_at(page));
  }
}

}  // namespace ferry::detail::downloading
