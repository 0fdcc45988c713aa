#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <initializer_list>
#include <span>
#include <utility>
#include <vector>

#include "properties/cell.hpp"
#include "properties/pool.hpp"
#include "support/address.hpp"
#include "support/dice.hpp"
#include "support/host_arrays.hpp"

namespace ferry::test {

/// Fills a pool with a random structure. Its style is random too, from a tree in ascending order that shares nothing
/// to a tangle in which everything overlaps, because the engine treats them differently. Links are left null.
class Generator {
 public:
  Generator(Dice& dice, const Pool& pool, bool relinkable)
      : dice_(&dice), pool_(&pool), relinkable_(relinkable), used_(pool.banks()), is_value_(pool.size()) {
    const std::size_t variety = dice.one_of({0, 15, 50, 100});
    for (int call = 0; call != (relinkable ? relinkable_call_count : call_count); ++call) {
      if (dice.percent(variety)) calls_.push_back(static_cast<Call>(call));
    }
    calls_.insert(calls_.end(), 1 + (calls_.size() / 3), dice.percent(50) ? Call::cells : Call::object);
    roots_ = fresh<Cell>(Holds::cells, dice.one_of({1, 2, 10, 100}));
    while (!unfilled_.empty()) fill_next();
  }

  [[nodiscard]] std::span<Cell> roots() const { return roots_; }

  /// The byte is no part of the shape: it may change, if it stays non-zero.
  [[nodiscard]] bool is_value(std::size_t index) const { return is_value_[index] != 0; }

  /// An edge to memory that suits the call.
  Edge edge(Call call) {
    Edge made{};
    made.call = call;
    made.row_length = static_cast<std::uint16_t>(dice_->below(longest_row + 1));
    const auto aim = [&]<class T>(T*& pointer, std::span<T> window) {
      pointer = window.data();
      made.count = static_cast<std::int32_t>(window.size());
    };
    switch (call) {
      case Call::words: {
        const auto words = dice_->percent(sharing_ / 4) ? std::span(&some<Cell>(Holds::cells, 1, 100)->value, 1)
                                                        : window<std::uint64_t>(Holds::data);
        aim(made.bytes, {reinterpret_cast<Byte*>(words.data()), words.size()});
        break;
      }
      case Call::cells:
      case Call::const_cells:
        aim(made.cells, window<Cell>(Holds::cells));
        break;
      case Call::object:
        made.cells = some<Cell>(Holds::cells, 1, sharing_);
        break;
      case Call::objects:
      case Call::each_object:
        aim(made.table, window<Cell*>(Holds::objects));
        break;
      case Call::rows:
      case Call::each_row:
        aim(made.rows, window<Byte*>(Holds::rows));
        break;
      case Call::link:
        break;
      default:
        aim(made.bytes, window<Byte>(Holds::data));
    }
    if (!relinkable_ && dice_->percent(5)) made.count = 0;
    if (call == Call::range) made.last = made.bytes + made.count;
    return made;
  }

 private:
  enum class Holds : std::uint8_t { data, cells, objects, rows };

  struct Zone {
    Byte* begin;
    Byte* end;
  };

  static constexpr std::size_t longest_row = 12;

  template <class T>
  std::span<T> window(Holds holds) {
    const std::size_t longest = holds == Holds::data && dice_->percent(1) ? 5000 / sizeof(T) : longest_;
    const std::size_t count = 1 + dice_->below(holds == Holds::data ? longest : std::min<std::size_t>(longest, 20));
    T* const first = some<T>(holds, count, sharing_);
    return {first, first == nullptr ? 0 : count};
  }

  /// `count` elements, new or in use, or null.
  template <class T>
  T* some(Holds holds, std::size_t count, std::size_t sharing) {
    auto& zones = zones_[static_cast<std::size_t>(holds)];
    if (!zones.empty() && dice_->percent(sharing)) {
      const Zone zone = dice_->pick(zones);
      Byte* const first = zone.begin + (-number(zone.begin) % alignof(T));
      const std::size_t room = first < zone.end ? static_cast<std::size_t>(zone.end - first) / sizeof(T) : 0;
      if (room >= count) return reinterpret_cast<T*>(first) + dice_->below(room - count + 1);
    }
    // What the first window leaves over is for later ones, which then overlap it in part.
    const std::size_t spare = dice_->percent(sharing_) ? dice_->below(count + 1) : 0;
    const std::span<T> zone = fresh<T>(holds, count + spare);
    return zone.empty() ? nullptr : zone.data() + dice_->below(spare + 1);
  }

  template <class T>
  std::span<T> fresh(Holds holds, std::size_t count) {
    const std::size_t bytes = count * sizeof(T);
    const std::size_t gap = dice_->percent(touching_) ? 0 : 1 + dice_->below(24);
    const auto start = [&] { return detail::align_up(used_[bank_] + gap, alignof(T)); };
    if (scattered_) bank_ = dice_->below(used_.size());
    if (start() + bytes > Pool::bank_bytes && bank_ + 1 != used_.size()) ++bank_;
    if (start() + bytes > Pool::bank_bytes) return {};
    Byte* const first = pool_->at((bank_ * Pool::bank_bytes) + start());
    used_[bank_] = start() + bytes;

    auto& zones = zones_[static_cast<std::size_t>(holds)];
    if (zones.empty() || zones.back().end != first) zones.push_back({first, first});
    zones.back().end += bytes;
    if (holds == Holds::data) {
      fill_values(first, bytes);
      first[bytes - 1] = 0;
    } else {
      for (std::size_t i = 0; i != count; ++i) unfilled_.emplace_back(holds, first + (i * sizeof(T)));
    }
    return {reinterpret_cast<T*>(first), count};
  }

  void fill_values(Byte* first, std::size_t bytes) {
    std::generate_n(first, bytes, [&] { return static_cast<Byte>(dice_->percent(4) ? 0 : 1 + dice_->below(255)); });
    std::fill_n(&is_value_[pool_->index_of(first)], bytes, Byte{1});
  }

  void fill_next() {
    const auto [holds, element] = depth_first_ ? unfilled_.back() : unfilled_.front();
    depth_first_ ? unfilled_.pop_back() : unfilled_.pop_front();
    if (holds == Holds::rows) {
      *reinterpret_cast<Byte**>(element) = some<Byte>(Holds::data, longest_row, sharing_);
    } else if (holds == Holds::objects) {
      *reinterpret_cast<Cell**>(element) = some<Cell>(Holds::cells, 1, sharing_);
    } else {
      fill_values(element, sizeof(Cell::value));
      for (Edge& e : reinterpret_cast<Cell*>(element)->edges) {
        // The last cell always leads on, or most structures would end after a few.
        if (unfilled_.empty()) {
          e = edge(calls_.back());
        } else if (!dice_->percent(nulls_)) {
          e = edge(dice_->pick(calls_));
        }
      }
    }
  }

  Dice* dice_;
  const Pool* pool_;
  bool relinkable_;

  std::size_t sharing_ = dice_->one_of({0, 0, 1, 20, 60});
  std::size_t touching_ = dice_->one_of({0, 0, 2, 50, 100});
  std::size_t nulls_ = dice_->one_of({0, 20, 100});
  std::size_t longest_ = dice_->one_of({1, 4, 30, 200});
  bool scattered_ = dice_->percent(50);
  bool depth_first_ = dice_->percent(30);
  std::vector<Call> calls_;

  std::size_t bank_ = 0;
  std::vector<std::size_t> used_;
  std::vector<Byte> is_value_;
  std::array<std::vector<Zone>, 4> zones_;
  std::deque<std::pair<Holds, Byte*>> unfilled_;
  std::span<Cell> roots_;
};

}  // namespace ferry::test
