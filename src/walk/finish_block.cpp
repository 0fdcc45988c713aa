#include "walk/finish_block.hpp"

#include <algorithm>
#include <numeric>

namespace ferry::detail {
namespace {

/// More than an allocator's header and rounding, so something else may lie in the gap.
constexpr std::size_t widest_gap = 256;

class block_finisher {
 public:
  block_finisher(block& walked, growing_array<array_hull>& hulls)
      : walked_(&walked), hulls_(&hulls), cursors_(walked.sites.data()) {}

  bool finish() {
    const edge* const end = walked_->edges.data() + walked_->edges.size();
    for (const edge* at = walked_->edges.data(); at != end;) {
      const edge& listed = *at++;
      if (!takes_room(listed.how()) || !add(listed)) continue;
      at = scattered_ ? add_scattered(at, end, listed.how()) : add_followers(at, end, listed.how());
    }
    end_hull(static_cast<std::uint32_t>(walked_->edges.size()));
    if (scattered_) {
      hulls_->resize(1);
      hulls_->back() = {.bytes = hull_,
                        .in = walked_->id,
                        .edges_begin = 0,
                        .edges_end = static_cast<std::uint32_t>(walked_->edges.size()),
                        .disjoint = false};
    }
    std::ranges::copy(cursors_.ends(), walked_->section_bytes.begin());
    walked_->arrays = arrays_;
    walked_->host_hull = hull_;
    walked_->is_scattered = scattered_;
    return !met_;
  }

 private:
  /// Any edge that takes room. True if its array is on the host.
  bool add(const edge& listed) {
    const address first = listed.target();
    const interval array{first, first + cursors_.advance(listed).size()};
    ++arrays_;
    if (listed.how() == placement::scratch) {
      ++walked_->scratch_arrays;
      return false;
    }
    if (first - last_.end - 1 >= widest_gap || hulls_->empty())
      start_hull(array, static_cast<std::uint32_t>(walked_->index_of(listed)));
    last_ = array;
    return true;
  }

  /// Short arrays of one section that continue the hull: nearly all, in a fresh heap.
  const edge* add_followers(const edge* at, const edge* end, placement section) {
    return add_short(at, end, section, [](address first, address reach) { return first - reach - 1 < widest_gap; });
  }

  /// Short arrays of one section, wherever they are.
  const edge* add_scattered(const edge* at, const edge* end, placement section) {
    interval hull = hull_;
    at = add_short(at, end, section, [&](address first, address reach) {
      hull = {std::min(hull.begin, first), std::max(hull.end, reach)};
      return first != reach;
    });
    hull_ = hull;
    return at;
  }

  template <class Fits>
  [[gnu::always_inline]] const edge* add_short(const edge* at, const edge* end, placement section, const Fits& fits) {
    address cursor = cursors_[section];
    interval last = last_;
    std::size_t arrays = arrays_;
    for (; at != end; ++at) {
      const edge listed = *at;
      if (listed.how() != section) {
        if (takes_room(listed.how())) break;
        continue;
      }
      if (!listed.is_short() || !fits(listed.target(), last.end)) break;
      last = {listed.target(), listed.target() + listed.low_bytes()};
      cursor += listed.short_room();
      ++arrays;
    }
    cursors_[section] = cursor;
    last_ = last;
    arrays_ = arrays;
    return at;
  }

  void start_hull(interval array, std::uint32_t index) {
    met_ = met_ || std::max(array.begin, last_.begin) <= std::min(array.end, last_.end);
    end_hull(index);
    hull_.begin = std::min(hull_.begin, array.begin);
    // Hulls are kept while they are few enough to be sorted in a small part of the time that the block's transfer
    // takes.
    const std::size_t bytes = std::reduce(cursors_.ends().begin(), cursors_.ends().end());
    scattered_ = scattered_ || hulls_->size() > 64 + (index / 32) + (bytes / 4096);
    if (!scattered_)
      hulls_->push_back(
          {.bytes = array, .in = walked_->id, .edges_begin = index, .edges_end = index, .disjoint = true});
  }

  void end_hull(std::uint32_t index) {
    hull_.end = std::max(hull_.end, last_.end);
    if (hulls_->empty() || scattered_) return;
    array_hull& open = hulls_->back();
    open.solid = open.bytes.end == last_.end;
    open.bytes.end = last_.end;
    open.edges_end = index;
  }

  block* walked_;
  growing_array<array_hull>* hulls_;
  section_cursors cursors_;
  bool scattered_ = false;
  std::size_t arrays_ = 0;
  interval hull_ = {UINTPTR_MAX, 0};
  interval last_ = {0, 0};
  bool met_ = false;
};

}  // namespace

bool finish_block(block& walked, growing_array<array_hull>& hulls) { return block_finisher(walked, hulls).finish(); }

}  // namespace ferry::detail
