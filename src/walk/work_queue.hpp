#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <span>

#include "record/record.hpp"
#include "support/growing_array.hpp"
#include "support/prefetch.hpp"

namespace ferry::detail {

/// Elements that have their place and await their description.
class pending {
 public:
  pending() = default;
  /// `unused` bytes come just before `first`.
  pending(address elements, slice_kind kind, std::size_t count, place first, std::size_t unused)
      : host(elements),
        type(kind.type),
        origin(first),
        bits_((count << count_shift) | (std::min(unused, most_padding) << 1) | (kind.pulled ? 1 : 0)) {}

  address host;
  const element_type* type;
  place origin;

  [[nodiscard]] std::size_t count() const { return bits_ >> count_shift; }
  [[nodiscard]] std::size_t padding() const { return (bits_ % (1U << count_shift)) >> 1; }
  [[nodiscard]] slice_kind kind() const { return {type, (bits_ & 1) != 0}; }
  [[nodiscard]] std::size_t bytes() const { return count() * type->size; }

  /// Removes the first `taken` elements and returns them.
  pending take(std::size_t taken) {
    const pending front(host, kind(), taken, origin, padding());
    *this = {host + front.bytes(), kind(), count() - taken, origin + front.bytes(), 0};
    return front;
  }

 private:
  static constexpr int count_shift = 16;
  /// More is of no interest.
  static constexpr std::size_t most_padding = 2 * long_array_alignment;

  std::uint64_t bits_;  ///< | 48: count | 15: padding | pulled |
};
static_assert(sizeof(pending) == 32);

/// One thread's pending elements, in a ring. First in, first out: the next ones are known early enough to be
/// prefetched, and they come in the order of their places.
class work_queue {
 public:
  static constexpr std::size_t lookahead = 16;

  [[nodiscard]] bool empty() const { return head_ == tail_; }
  [[nodiscard]] std::size_t elements() const { return elements_; }
  [[nodiscard]] const pending& front() const { return at(head_); }

  /// Too short for its own prefetching.
  [[nodiscard]] bool is_short() const { return tail_ - head_ <= lookahead; }

  [[gnu::always_inline]] void push(const pending work) {
    if (tail_ - head_ == mask_ + 1) [[unlikely]]
      grow();
    at(tail_++) = work;
    elements_ += work.count();
  }

  void push_front(const pending work) {
    if (tail_ - head_ == mask_ + 1) grow();
    at(--head_) = work;
    elements_ += work.count();
  }

  /// Removes up to `most` elements of the first item.
  pending take(std::size_t most) {
    pending& first = at(head_);
    if (most < first.count()) {
      elements_ -= most;
      return first.take(most);
    }
    const pending taken = first;
    pop();
    return taken;
  }

  [[gnu::always_inline]] void drop_front() { elements_ -= at(head_++).count(); }

  /// It also prefetches.
  [[gnu::always_inline]] void pop() {
    drop_front();
    if (is_short()) return;
    const address later = at(head_ + lookahead).host;
    __builtin_prefetch(bytes_at(later));
    __builtin_prefetch(bytes_at(later + (cache_line / 2) - 1));
  }

  /// Moves the last `count` elements to the end of another queue.
  void give_away(std::size_t count, work_queue& other) {
    assert(count <= elements_ && &other != this);
    elements_ -= count;
    std::size_t first = tail_;
    std::size_t gathered = 0;
    while (gathered < count) gathered += at(--first).count();
    const std::size_t end = std::exchange(tail_, first);
    if (gathered != count) {
      pending rest = at(first++);
      at(tail_++) = rest.take(gathered - count);
      other.push(rest);
    }
    for (; first != end; ++first) other.push(at(first));
  }

 private:
  [[nodiscard]] pending& at(std::size_t position) const { return items_[position & mask_]; }

  /// Of a full ring, the items that had wrapped around move to the new half.
  [[gnu::noinline]] void grow() {
    const std::size_t before = items_.size();
    items_.resize(std::max<std::size_t>(2 * before, 16));
    head_ &= mask_;
    std::copy_n(items_.begin(), head_, items_.begin() + before);
    tail_ = head_ + before;
    mask_ = items_.size() - 1;
  }

  growing_array<pending> items_;
  std::size_t mask_ = SIZE_MAX;
  std::size_t head_ = 0;
  std::size_t tail_ = 0;
  std::size_t elements_ = 0;
};

}  // namespace ferry::detail
