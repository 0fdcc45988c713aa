#pragma once

// A structure that can change in any way, in memory that is packed tightly and used again at once.

#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

#include <ferry/ferry.hpp>

#include "support/dice.hpp"

namespace ferry::test {

struct Window {
  int* first;
  int count;
};

inline void describe(members& m, const Window& window) { m.array(window.first, window.count); }

struct Shed {
  int value;
  Window stock;
  Shed* next;
};

inline void describe(members& m, const Shed& shed) {
  m.member(shed.stock);
  m.object(shed.next);
}

struct House {
  int value;
  std::array<Window, 2> windows;
  Shed* shed;
  const int* link;
  std::vector<int> post;
};

inline constexpr std::size_t post_room = 4;

inline void describe(members& m, const House& house) {
  m.member(house.windows);
  m.object(house.shed);
  m.link(house.link);
  m.growable(house.post, post_room);
}

class Town {
 public:
  /// With `sharing`, houses come to have windows, sheds and links in common.
  Town(Dice& dice, std::size_t count, bool sharing) : houses(count), dice_(&dice), sharing_(sharing) {
    for (std::size_t i = 0; i != 3 * count; ++i) change(dice.below(count));
  }

  /// Changes the shape of a house, and may change that of those which share something with it.
  void change(std::size_t index) {
    House& house = houses[index];
    const House& other = houses[dice_->below(houses.size())];
    Window& window = house.shed != nullptr && dice_->below(3) == 0 ? house.shed->stock : house.windows[dice_->below(2)];
    switch (dice_->below(sharing_ ? 9 : 5)) {
      case 0:
        window.count = 0;
        break;
      case 1:
        house.post = std::vector<int>(dice_->below(post_room + 2), fresh_value());
        break;
      case 2:
        house.shed = dice_->below(3) == 0 ? nullptr : new_shed(dice_->below(2) == 0 ? house.shed : nullptr);
        break;
      case 5:
        window = part_of(other.windows[dice_->below(2)]);
        break;
      case 6:
        house.shed = other.shed;
        break;
      case 7:
        house.link = part_of(other.windows[dice_->below(2)]).first;
        break;
      case 8:
        if (house.shed != nullptr) house.shed->next = other.shed;
        break;
      default:
        window = {};
        drop_dangling_links();
        window = new_window();
    }
    drop_dangling_links();
  }

  int fresh_value() { return ++last_value_; }

  std::vector<House> houses;

 private:
  struct Use {
    std::vector<bool> ints;
    std::vector<bool> sheds;
  };

  [[nodiscard]] Use find_use() const {
    Use used{std::vector<bool>(ints_.size()), std::vector<bool>(sheds_.size())};
    const auto mark = [&](Window window) {
      if (window.count != 0) std::fill_n(used.ints.begin() + (window.first - ints_.data()), window.count, true);
    };
    for (const House& house : houses) {
      std::ranges::for_each(house.windows, mark);
      for (const Shed* shed = house.shed; shed != nullptr; shed = shed->next) {
        auto seen = used.sheds[static_cast<std::size_t>(shed - sheds_.data())];
        if (seen) break;
        seen = true;
        mark(shed->stock);
      }
    }
    return used;
  }

  void drop_dangling_links() {
    const Use used = find_use();
    for (House& house : houses) {
      if (house.link != nullptr && !used.ints[static_cast<std::size_t>(house.link - ints_.data())])
        house.link = nullptr;
    }
  }

  /// The first that fits.
  Window new_window() {
    const int count = static_cast<int>(1 + dice_->below(dice_->below(8) == 0 ? 40 : 4));
    const std::vector<bool> used = find_use().ints;
    int* const first =
        &ints_.at(static_cast<std::size_t>(std::search_n(used.begin(), used.end(), count, false) - used.begin()));
    std::generate_n(first, count, [&] { return fresh_value(); });
    return {first, count};
  }

  Shed* new_shed(Shed* next) {
    const std::vector<bool> used = find_use().sheds;
    Shed& made = sheds_.at(static_cast<std::size_t>(std::ranges::find(used, false) - used.begin()));
    made = {fresh_value(), new_window(), next};
    return &made;
  }

  Window part_of(Window whole) {
    if (whole.count == 0) return {};
    const int skipped = static_cast<int>(dice_->below(2) * dice_->below(static_cast<std::size_t>(whole.count)));
    return {whole.first + skipped, whole.count - skipped};
  }

  Dice* dice_;
  bool sharing_;
  int last_value_ = 0;
  std::vector<int> ints_ = std::vector<int>(4000);
  std::vector<Shed> sheds_ = std::vector<Shed>(200);
};

}  // namespace ferry::test
