#include "support/byte_set.hpp"

#include "support/intervals.hpp"

namespace ferry::detail::downloading {
namespace {

/// Stands for every page that one array covers. Having no bit left to set, it is never written.
constinit page_bitmap full_page = [] {
  page_bitmap bits{};
  bits.fill(~std::uint64_t{0});
  return bits;
}();

}  // namespace

page_bitmap& byte_set::make_page(address place) {
  page_bitmap& fresh = memory_->take<page_bitmap>(1, line_size).front();
  fresh.fill(0);
  return *pages_.emplace(place, &fresh);
}

interval byte_set::add_lines(interval bytes, company threads) {
  interval fresh{};
  const auto note = [&](interval added) { fresh = {fresh.size() == 0 ? added.begin : fresh.begin, added.end}; };
  for_each_piece(bytes, page_size, [&](interval in_page) {
    page_bitmap* bits = pages_.find(in_page.begin);
    if (bits == &full_page) return;
    if (bits == nullptr) {
      bits = in_page.size() == page_size ? pages_.emplace(in_page.begin, &full_page) : &make_page(in_page.begin);
    }
    if (bits == &full_page) {
      note(in_page);
      return;
    }
    for_each_piece(in_page, line_size, [&](interval in_line) {
      if (add_in_line(*bits, in_line, threads)) note(in_line);
    });
  });
  return fresh;
}

bool byte_set::contains(interval bytes) const {
  bool all = true;
  for_each_piece(bytes, page_size, [&](interval in_page) {
    page_bitmap* const bits = pages_.find(in_page.begin);
    all = all && bits != nullptr;
    if (!all || bits == &full_page) return;
    for_each_piece(in_page, line_size, [&](interval in_line) {
      const std::atomic_ref line((*bits)[in_line.begin % page_size / line_size]);
      all = all && (mask_in_line(in_line) & ~line.load(std::memory_order_acquire)) == 0;
    });
  });
  return all;
}

}  // namespace ferry::detail::downloading
