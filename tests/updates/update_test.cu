// `update` of all roots, and the arena's figures.

#include <gtest/gtest.h>

#include <cstddef>
#include <span>
#include <vector>

#include "updates/cells.hpp"

namespace ferry::test {
namespace {

FERRY_SUITE(Update);

TEST_P(Update, GivesWhatANewUploadWouldWhateverHasChanged) {
  std::vector<Cell> cells = make_cells(20);
  auto gpu = upload(cells, settings());
  launch(gpu.size(), Heat{gpu.get()});
  cells[3].particles.assign(500, 7);
  cells[4].leaving.assign(30, 2);
  cells.resize(3000);
  cells.back().material = std::make_shared<Material>(Material{5, {1, 2}});
  gpu.update();

  ASSERT_EQ(gpu.size(), 3000U);
  EXPECT_EQ(gpu.device_address(&cells[2999]), gpu.get() + 2999);
  launch(gpu.size(), Heat{gpu.get()});
  gpu.pull();
  EXPECT_EQ(cells[2].energy, 1002);
  EXPECT_EQ(cells[3].particles, Ints(500, 1007));
  EXPECT_EQ(cells[4].leaving, Ints(30, 2));
  EXPECT_EQ(download(gpu)[2999].material->table, (Ints{1, 2}));

  cells.clear();
  gpu.update();
  EXPECT_EQ(gpu.get(), nullptr);
  EXPECT_EQ(gpu.size(), 0U);
}

TEST_P(Update, KeepsItsAllocationWhileTheCopyFitsAndLeavesAMarginWhenItGrows) {
  CountingResource counted(settings().memory);
  {
    std::vector<Ints> rows(1, Ints(10000));
    auto gpu = upload(rows, {.memory = &counted});
    rows[0].resize(9000);
    gpu.update();
    EXPECT_EQ(counted.calls, 1U);
    for (std::size_t size = 10000; size != 20000; size += 100) {
      rows[0].resize(size);
      gpu.update();
    }
    EXPECT_LE(counted.calls, 5U);
    EXPECT_EQ(gpu.stats().device_bytes, counted.live_bytes);
  }
  EXPECT_EQ(counted.live_bytes, 0U);
}

struct Tally {
  int* sums;
  int* work;
  int count;
};

void describe(members& m, const Tally& tally) {
  m.output(tally.sums, tally.count);
  m.scratch(tally.work, tally.count);
}

struct Borrow {
  arena spare;

  FERRY_HOST_DEVICE void operator()(std::size_t /*i*/) const { static_cast<void>(spare.allocate<double>(2)); }
};

TEST_P(Update, ZeroesOutputsAndScratchAndFreesTheArena) {
  Ints sums(4, 9);
  Tally tally{sums.data(), nullptr, 4};
  options chosen = settings();
  chosen.spare_bytes = 1600;
  auto gpu = upload(tally, chosen);
  poke(gpu.root().sums, 5);
  poke(gpu.root().work, 6);
  launch(1000, Borrow{gpu.arena()});
  EXPECT_EQ(gpu.arena_stats().used, 1600U);
  EXPECT_EQ(gpu.arena_stats().refused, 900U);

  gpu.push(only(0, 1));
  gpu.update(only(0, 1));
  EXPECT_EQ(gpu.arena_stats().used, 1600U);
  EXPECT_EQ(peek(gpu.root().sums), 5);

  gpu.update();
  EXPECT_EQ(peek(gpu.root().sums), 0);
  EXPECT_EQ(peek(gpu.root().work), 0);
  EXPECT_EQ(gpu.arena_stats().used + gpu.arena_stats().refused, 0U);
}

struct Bare {
  int* values;
};

TEST_P(Update, TakesRootsThatHaveMovedAndKeepsTheirEach) {
  Ints values = {1, 2, 3, 4, 5, 6};
  std::vector<Bare> rows = {{values.data()}};
  const auto each = [](members& m, const Bare& row, std::size_t i) { m.array(row.values, i + 1); };
  auto gpu = upload(std::span(rows), each, settings());
  std::vector<Bare> longer = {{values.data()}, {&values[2]}};
  gpu.update(longer.data(), longer.size());
  ASSERT_EQ(gpu.size(), 2U);
  poke(peek(gpu.get() + 1).values + 1, 40);
  EXPECT_TRUE(throws(errc::bad_count, [&] { gpu.update(rows.data(), -1); }));
  gpu.pull();
  EXPECT_EQ(values[3], 40);
}

TEST_P(Update, ThatFailsLeavesTheMirrorAsItWas) {
  CountingResource counted(settings().memory);
  Ints values = {1, 2};
  Tally good{values.data(), nullptr, 2};
  auto gpu = upload(&good, 1, {.memory = &counted});
  poke(gpu.root().sums, 8);
  counted.most_bytes = counted.live_bytes;

  Tally negative{values.data(), nullptr, -1};
  EXPECT_TRUE(throws(errc::bad_count, [&] { gpu.update(&negative, 1); }, {"Tally[0]"}));
  Ints many(5000);
  Tally large{many.data(), nullptr, 5000};
  EXPECT_TRUE(throws(errc::out_of_memory, [&] { gpu.update(&large, 1); }));
  gpu.pull();
  EXPECT_EQ(values, (Ints{8, 0}));
}

}  // namespace
}  // namespace ferry::test
