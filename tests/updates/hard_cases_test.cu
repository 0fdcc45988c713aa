// Updates of some roots, where they meet the edges of blocks, relinks, other descriptions and heavy overlap.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "support/dice.hpp"
#include "support/targets.hpp"

namespace ferry::test {
namespace {

FERRY_SUITE(HardCases);

struct Bead {
  int count;
  int* values;
  Bead* next;
};

void describe(members& m, const Bead& bead) {
  m.array(bead.values, bead.count);
  m.object(bead.next);
}

/// Arrays that overlap may leave the block's size odd, and the last one's padding outside it.
TEST_P(HardCases, RoomThatIsUsedAgainEndsWithItsBlock) {
  std::vector<int> numbers(600, 8);
  for (int count = 1; count != 5; ++count) {
    std::vector<Bead> beads = {{100 + count, numbers.data(), nullptr}, {1, numbers.data(), nullptr}};
    auto gpu = upload(beads, settings());
    const auto* const first = reinterpret_cast<const std::byte*>(gpu.get());
    const auto* const end = first + gpu.stats().device_bytes;
    beads[0] = beads[1] = {};
    gpu.update(only({0, 1}));
    beads[1] = {104, &numbers[400], nullptr};
    gpu.update(only({1}));
    const auto* const placed = reinterpret_cast<const std::byte*>(peek(gpu.get() + 1).values);
    ASSERT_TRUE(placed < first || placed >= end || placed + (104 * sizeof(int)) <= end) << count;
    EXPECT_EQ(download(gpu)[1].values[103], 8);
  }
}

struct Column {
  int* height;
  int* values;
};

void describe(members& m, const Column& column) {
  m.object(column.height);
  m.array(column.values, *column.height);
}

TEST_P(HardCases, ASharedLengthDoesNotOutgrowAnotherRootsArray) {
  int height = 2;
  std::vector<int> left(9, 1);
  std::vector<int> right(9, 2);
  std::vector<Column> columns = {{&height, left.data()}, {&height, right.data()}};
  auto gpu = upload(columns, settings());
  height = 8;
  try {
    gpu.update(only({0}));
    ADD_FAILURE() << "root 1 would have 2 values and a length of 8";
  } catch (const error& refusal) {
    EXPECT_EQ(refusal.code(), errc::shape_changed);
  }
  EXPECT_EQ(peek(peek(gpu.get() + 1).height), 2);
  gpu.update(only({0, 1}));
  EXPECT_EQ(download(gpu)[1].values[7], 2);
}

TEST_P(HardCases, RoomThatARelinkDropsIsUsedAgain) {
  std::vector<int> numbers(64, 7);
  Bead extra{64, numbers.data(), nullptr};
  std::vector<Bead> beads(2);
  auto gpu = upload(beads, settings());
  std::size_t at_first = 0;
  for (int round = 0; round != 40; ++round) {
    beads[0].next = &extra;
    gpu.update(only({0}));
    ASSERT_EQ(peek(peek(peek(gpu.get()).next).values + 63), 7);
    if (round == 0) at_first = gpu.stats().device_bytes;
    poke(&gpu.get()->next, nullptr);
    gpu.pull(relink);
  }
  EXPECT_LE(gpu.stats().device_bytes, 2 * at_first);
}

TEST_P(HardCases, RootsWithAnEachMayComeToReachEachOtherAndCeaseTo) {
  std::array<int, 12> numbers = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
  std::vector<Bead> beads = {{1, numbers.data(), nullptr}, {1, &numbers[4], nullptr}};
  auto gpu = upload(beads, [](members& m, const Bead& bead) { describe(m, bead); }, settings());
  beads[0].next = &beads[1];
  gpu.update(only({0}));
  EXPECT_EQ(peek(gpu.get()).next, gpu.get() + 1);
  beads[0].next = nullptr;
  gpu.update(only({0}));
  gpu.pull(only({1}));
  beads[0].next = &beads[1];
  Bead last{1, &numbers[6], nullptr};
  beads[1].next = &last;
  gpu.update(only({0, 1}));
  numbers[6] = 70;
  gpu.push(only({1}));
  EXPECT_EQ(peek(peek(peek(gpu.get() + 1).next).values), 70);
  beads[0].next = nullptr;
  gpu.update(only({0}));
  beads[1] = {3, &numbers[8], nullptr};
  gpu.update(only({1}));
  poke(peek(gpu.get() + 1).values + 2, -1);
  gpu.pull();
  EXPECT_EQ(numbers[10], -1);
}

struct RowView {
  int** rows;
  int width;
};

void describe(members& m, const RowView& view) { m.rows(view.rows, 1, view.width); }

TEST_P(HardCases, RootsThatShareATableWithOtherWidthsArePulledOneByOne) {
  std::array<int, 4> row = {};
  int* table = row.data();
  std::vector<RowView> views = {{&table, 3}, {&table, 2}};
  auto gpu = upload(views, settings());
  int* const on_device = peek(peek(gpu.get()).rows);
  poke(on_device + 1, 5);
  poke(on_device + 2, 6);
  gpu.pull(only({1}));
  EXPECT_EQ(row, (std::array{0, 5, 0, 0}));
  gpu.pull(only({0}));
  EXPECT_EQ(row, (std::array{0, 5, 6, 0}));

  views[0].rows = nullptr;
  gpu.update(only({0}));
  poke(on_device, 4);
  gpu.pull();
  EXPECT_EQ(row[0], 4);
}

TEST_P(HardCases, ARootThatComesToShareATableTakesNothingFromItsOwner) {
  std::vector<int> row(64, 1);
  int* table = row.data();
  std::vector<RowView> views = {{&table, 64}, {}};
  auto gpu = upload(views, settings());
  views[1] = {&table, 2};
  try {
    gpu.update(only({1}));
  } catch (const error& refusal) {
    EXPECT_EQ(refusal.code(), errc::shape_changed);
  }
  poke(peek(peek(gpu.get()).rows) + 63, 5);
  gpu.pull(only({0}));
  EXPECT_EQ(row[63], 5);
}

struct Pouch {
  std::vector<int> coins;
};

void describe(members& m, const Pouch& pouch) { m.growable(pouch.coins, 2); }

struct Overlap {
  int* first;
  int* last;
  int* cursor;
  Pouch* pouches;
};

void describe(members& m, const Overlap& one) {
  m.range(one.first, one.last);
  m.link(one.cursor);
  m.array(one.pouches, 2);
}

/// Time that grows with the square would be minutes.
TEST_P(HardCases, ManyArraysThatOverlapMoveTogether) {
  constexpr std::size_t count = 20000;
  std::vector<std::vector<Overlap>> roots(2);
  auto gpu = upload(roots, settings());
  std::vector<int> numbers(count, 3);
  std::vector<Pouch> pouches(count + 1);
  pouches.back().coins = {9};
  for (std::size_t i = 0; i != count; ++i)
    roots[0].push_back({numbers.data(), numbers.data() + i + 1, numbers.data() + count, &pouches[i]});
  gpu.update(only({0}));
  const auto copy = download(gpu);
  EXPECT_EQ(copy[0].back().cursor, copy[0].front().first + count);
  EXPECT_EQ(copy[0].back().pouches[1].coins, std::vector{9});
}

struct Satchel {
  std::map<int, Pouch> pouches;
  std::variant<int, std::string> label;
  std::shared_ptr<Pouch> common;
};

void expect_alike(const Satchel& found, const Satchel& wanted) {
  EXPECT_EQ(found.label, wanted.label);
  EXPECT_EQ(found.common->coins, wanted.common->coins);
  EXPECT_TRUE(std::ranges::equal(found.pouches, wanted.pouches, [](const auto& one, const auto& other) {
    return one.first == other.first && one.second.coins == other.second.coins;
  }));
}

TEST_P(HardCases, GrowablesInMapsAndSharedHoldersFollowAnySequenceOfUpdates) {
  shrink_blocks();
  Dice dice(1);
  std::vector<Satchel> satchels(4, {.pouches = {}, .label = 0, .common = std::make_shared<Pouch>()});
  auto gpu = upload(satchels, settings(4));
  for (int step = 0; step != 60; ++step) {
    const std::size_t chosen = dice.below(satchels.size());
    Satchel& one = satchels[chosen];
    one.pouches.erase(static_cast<int>(dice.below(4)));
    one.pouches[static_cast<int>(dice.below(4))].coins.assign(dice.below(5), step);
    one.common->coins = std::vector<int>(dice.below(5), step);
    one.label = step;
    if (dice.below(3) != 0) one.label = std::string(dice.below(40), 'x');
    gpu.update(only({chosen}));
    gpu.pull(only({dice.below(satchels.size())}));
    if (step % 7 == 0) gpu.pull();
    const auto copy = download(gpu);
    for (std::size_t i = 0; i != satchels.size(); ++i) expect_alike(copy[i], satchels[i]);
  }
}

}  // namespace
}  // namespace ferry::test
