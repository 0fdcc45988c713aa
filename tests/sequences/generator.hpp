#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "sequences/pool.hpp"
#include "sequences/world.hpp"
#include "support/dice.hpp"

namespace ferry::test::sequences {

inline constexpr int largest_value = 9999;

inline int some_value(Dice& dice) { return dice.between(1, largest_value); }
inline Item some_item(Dice& dice) { return {some_value(dice), some_value(dice), some_value(dice)}; }

/// Each gives a value another alternative, or the same anew. `row` is called only if a row is needed.
template <class MakeRow>
void choose(Tagged& t, Dice& dice, const MakeRow& row) {
  t.kind = static_cast<Tagged::Kind>(dice.below(3));
  if (t.kind == Tagged::of_item) t.item = some_item(dice);
  if (t.kind == Tagged::of_row) t.row = row();
  for (int k = 0; k != 3 && t.kind == Tagged::of_numbers; ++k) t.numbers[k] = some_value(dice);
}

template <class MakeRow>
void choose(Choice& c, Dice& dice, const MakeRow& row) {
  const std::size_t index = dice.below(3);
  if (index == 0) c.held = some_value(dice);
  if (index == 1) c.held = some_item(dice);
  if (index == 2) c.held = row();
}

template <class MakeRow>
void choose(Maybe& m, Dice& dice, const MakeRow& row) {
  m.item.reset();
  m.row.reset();
  if (dice.percent(50)) m.item = some_item(dice);
  if (dice.percent(50)) m.row = row();
}

/// Fills a pool with random worlds. Often they have only a few of the types, since one description that reads through
/// a pointer changes how ferry checks all the others.
class Generator {
 public:
  Generator(Dice& dice, Pool& pool) : dice_(&dice), pool_(&pool), variety_(dice.one_of({15, 30, 70})) {}

  std::span<World> worlds() {
    const Many<World> made = many<World>(dice_->between(1, 2));
    return {made.first, static_cast<std::size_t>(made.count)};
  }

 private:
  template <class T>
  Many<T> many(int count) {
    const Many<T> made{pool_->make<T>(count), count};
    for (int i = 0; i != count; ++i) fill(made.first[i]);
    return made;
  }

  int* values(int count) { return many<int>(count).first; }
  int length() { return dice_->between(1, 4); }
  Row row() { return {values(4), 4}; }

  void fill(int& value) { value = some_value(*dice_); }

  void fill(Row& r) {
    r.count = length();
    r.values = values(r.count);
  }

  void fill(Grid& g) {
    g.height = length();
    g.width = length();
    g.cells = values(g.height * g.width);
  }

  void fill(Csr& a) {
    a.rows = length();
    a.row_start = pool_->make<int>(a.rows + 1);
    for (int i = 0; i != a.rows; ++i) a.row_start[i + 1] = a.row_start[i] + length();
    a.columns = values(a.row_start[a.rows]);
  }

  void fill(Hybrid& h) {
    h.count = length();
    h.indirect_count = pool_->make<int>(1);
    *h.indirect_count = h.count;
    h.values = values(h.count);
  }

  void fill(Recording& r) {
    r.channel_count = length();
    r.lengths = pool_->make<int>(r.channel_count);
    r.channels = pool_->make<Channel>(r.channel_count);
    for (int i = 0; i != r.channel_count; ++i) {
      r.lengths[i] = length();
      r.channels[i] = {some_value(*dice_), values(r.lengths[i])};
    }
  }

  void fill(Task& t) { t = {some_item(*dice_), dice_->percent(60) ? many<Task>(1).first : nullptr}; }
  void fill(Queue& q) { q.first = many<Task>(1).first; }

  void fill(Table& t) {
    std::construct_at(&t.entries, pool_);
    for (int key = length(); key != 0; --key) t.entries[key * 10] = some_item(*dice_);
  }

  void fill(Opaque& o) {
    o.item = some_item(*dice_);
    fill(o.total);
    fill(o.row);
  }

  template <class Alternatives>
  void fill(Alternatives& x) {
    choose(x, *dice_, [&] { return row(); });
  }

  template <class... Ts>
  void fill_some(Many<Ts>&... arrays) {
    ((arrays = dice_->percent(variety_) ? many<Ts>(length()) : Many<Ts>{}), ...);
  }

  void fill(World& w) {
    fill_some(w.rows, w.grids, w.matrices, w.hybrids, w.recordings, w.queues, w.unions, w.choices, w.maybes, w.tables,
              w.opaques);
  }

  Dice* dice_;
  Pool* pool_;
  std::size_t variety_;
};

}  // namespace ferry::test::sequences
