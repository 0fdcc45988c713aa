// Calls on some of the roots.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "support/dice.hpp"
#include "updates/cells.hpp"

namespace ferry::test {
namespace {

FERRY_SUITE(Only);

template <class Indices>
concept chooses = requires(Indices indices) { only(indices); };
static_assert(chooses<std::set<short>> && chooses<std::array<std::uint64_t, 2>>);
static_assert(!chooses<std::vector<bool>> && !chooses<std::vector<float>> && !chooses<int>);

TEST_P(Only, MovesJustThoseRoots) {
  for (const bool shrunk : {false, true}) {
    if (shrunk) shrink_blocks();
    std::vector<Cell> cells = make_cells(300);
    auto gpu = upload(cells, settings());
    launch(gpu.size(), Heat{gpu.get()});
    gpu.pull(only({250, std::size_t{7}, 7}));
    gpu.pull(only(10, 2), &Cell::energy);
    gpu.pull(only({}));
    for (std::size_t i = 0; i != cells.size(); ++i) {
      const bool whole = i == 7 || i == 250;
      EXPECT_EQ(cells[i].energy >= 1000, whole || i == 10 || i == 11) << i;
      EXPECT_EQ(cells[i].particles[0] - static_cast<int>(100 * i), whole ? 1000 : 0) << i;
    }
    gpu.push(only(std::vector{299, 0}));
    gpu.push(only(20, 1), &Cell::particles);
    gpu.pull();
    EXPECT_EQ(cells[0].energy + cells[299].energy + cells[1].energy + cells[20].energy, 299 + 1001 + 1020);
    EXPECT_EQ(cells[20].particles[0], 2000);
  }
}

TEST_P(Only, RefusesPositionsOutOfRange) {
  std::vector<Cell> cells = make_cells(3);
  auto gpu = upload(cells, settings());
  for (const root_choice& bad :
       {only({3}), only({-1}), only(2, 2), only(1, -1), only(1, SIZE_MAX), only(SIZE_MAX, 2)}) {
    EXPECT_TRUE(throws(errc::bad_count, [&] { gpu.pull(bad); }, {"the mirror has 3"}));
    EXPECT_TRUE(throws(errc::bad_count, [&] { gpu.update(bad); }));
  }
  gpu.push(only(3, 0));
  cells.emplace_back();
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.update(only({0})); }, {"number of roots"}));
}

TEST_P(Only, UpdateLeavesTheOthersWhereAndAsTheyAre) {
  std::vector<Cell> cells = make_cells(50);
  auto gpu = upload(cells, settings());
  Cell* const first = gpu.get();
  int* const others = gpu.device_address(cells[9].particles.data());
  launch(gpu.size(), Heat{gpu.get()});
  gpu.pull(only({3, 4}));
  cells[3].particles.resize(2000, 5);
  cells[4].particles = Ints();
  cells[4].leaving.assign(40, 1);
  cells[4].material = std::make_shared<Material>(Material{1, {2, 3}});
  gpu.update(only({3, 4}));

  EXPECT_EQ(gpu.get(), first);
  EXPECT_EQ(gpu.device_address(cells[9].particles.data()), others);
  EXPECT_EQ(peek(gpu.device_address(&cells[3].particles[1999])), 5);
  EXPECT_EQ(gpu.stats().arrays, upload(cells, settings()).stats().arrays);
  launch(gpu.size(), Heat{gpu.get()});
  EXPECT_EQ(download(gpu)[4].material->table, (Ints{2, 3}));
  gpu.pull(&Cell::energy);
  EXPECT_EQ(cells[9].energy, 2009);
  gpu.pull();
  EXPECT_EQ(cells[3].particles[1999], 1005);
  EXPECT_EQ(cells[9].particles[0], 2900);
  EXPECT_EQ(cells[4].leaving, Ints(40, 1));
}

TEST_P(Only, AnErrorNamesTheRootsAtFaultAndTheOthersCanStillBeSaved) {
  std::vector<Cell> cells = make_cells(50);
  cells[41].material = std::make_shared<Material>();
  auto gpu = upload(cells, settings());
  launch(gpu.size(), Heat{gpu.get()});
  cells[3].particles.push_back(1);
  cells[41].material->table.push_back(1);
  for (int round = 0; round != 2; ++round) {
    EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(); }, {"roots 3, 41", "pull(ferry::only(", "update"}));
    EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(only(30, 20)); }, {"root 41", "Cell[41] > "}));
    gpu.update(only({0}));
  }
  gpu.pull(only(4, 37));
  EXPECT_EQ(cells[40].energy, 1040);
}

struct Strand {
  int* beads;
  int count;
};

void describe(members& m, const Strand& strand) { m.array(strand.beads, strand.count); }

TEST_P(Only, RefusesARootThatAKernelHasPointedElsewhere) {
  Ints one = {1};
  Ints other = {2};
  std::vector<Strand> strands = {{one.data(), 1}, {other.data(), 1}, {nullptr, 0}, {nullptr, 0}};
  auto gpu = upload(strands, settings());
  const std::vector<Strand> before = peek(gpu.get(), 4);
  poke(gpu.get(), before[1]);
  poke(gpu.get() + 1, before[0]);
  poke(gpu.get() + 2, before[0]);
  for (const int root : {0, 2}) {
    EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.push(only({root})); }, {"a kernel"}));
    EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(only({root})); }, {"a kernel"}));
    EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.update(only({root})); }, {"a kernel"}));
  }
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(); }, {"roots 0 to 2"}));

  Ints more(3000, 4);
  strands[3] = {more.data(), 3000};
  gpu.update(only({3}));
  poke(gpu.get() + 2, peek(gpu.get() + 3));
  gpu.pull(relink);
  EXPECT_EQ(strands[0].beads, other.data());
  EXPECT_EQ(strands[2].beads, more.data());
  strands[2] = {};
  gpu.update(only({2}));
  poke(peek(gpu.get() + 3).beads, 6);
  gpu.pull();
  EXPECT_EQ(more[0], 6);
}

TEST_P(Only, SharedMemoryStaysSharedAndTakesTheSendersValues) {
  std::vector<Cell> cells = make_cells(4);
  const auto steel = std::make_shared<Material>(Material{1, {1, 2}});
  cells[0].material = cells[1].material = steel;
  auto gpu = upload(cells, settings());
  steel->table[0] = 7;
  cells[2].material = steel;
  gpu.update(only({2}));
  steel->table.resize(100, 3);
  gpu.update(only({0}));
  cells[1].material.reset();
  gpu.update(only({1}));

  const auto seen = download(gpu);
  EXPECT_EQ(seen[0].material.get(), seen[2].material.get());
  EXPECT_EQ(seen[2].material->table, steel->table);
  gpu.pull();
}

TEST_P(Only, AnAddressThatWasFreedAndUsedAgainIsNotTakenForSharing) {
  Ints memory = {1, 2};
  std::vector<Strand> strands = {{memory.data(), 2}, {nullptr, 0}};
  auto gpu = upload(strands, settings());
  strands[0].count = 0;
  strands[1] = {memory.data(), 2};
  memory = {8, 9};
  gpu.update(only({1}));
  EXPECT_EQ(peek(peek(gpu.get()).beads, 2), (Ints{1, 2}));
  EXPECT_EQ(peek(peek(gpu.get() + 1).beads, 2), (Ints{8, 9}));

  strands[0].count = 2;
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(only({0})); }));
  gpu.update(only({0}));
  EXPECT_EQ(peek(gpu.get()).beads, peek(gpu.get() + 1).beads);
}

TEST_P(Only, AnArrayThatStaysIsNotWrittenOverWhatAnotherRootHasLetGoOf) {
  Ints memory = {1, 2, 3};
  std::vector<Strand> strands = {{memory.data(), 3}, {&memory[1], 2}};
  auto gpu = upload(strands, settings());
  strands[0].count = 0;
  memory[1] = 8;
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.push(only({1})); }, {"root 0"}));
  gpu.update(only({1}));
  EXPECT_EQ(peek(peek(gpu.get()).beads, 3), (Ints{1, 2, 3}));
  EXPECT_EQ(peek(peek(gpu.get() + 1).beads, 2), (Ints{8, 3}));
}

struct Site {
  std::vector<int> values;
  const int* favourite;
  const Site* neighbour;
};

void describe(members& m, const Site& site) {
  m.member(site.values);
  m.link(site.favourite);
  m.link(site.neighbour);
}

TEST_P(Only, LinksAreNotFollowedAndPinWhatTheyLeadTo) {
  std::vector<Site> sites(3, {{1, 2}, nullptr, nullptr});
  sites[0].favourite = &sites[1].values[1];
  sites[0].neighbour = &sites[1];
  auto gpu = upload(sites, settings());
  sites[1].values[1] = 5;
  sites[0].values.push_back(3);
  sites[2].favourite = &sites[1].values[1];
  gpu.update(only({0, 2}));
  const Site* const device = gpu.get();
  EXPECT_EQ(peek(peek(&device[2].favourite)), 2);
  EXPECT_EQ(peek(&device[0].neighbour), device + 1);
  gpu.update(only({1}));
  EXPECT_EQ(peek(peek(&device[0].favourite)), 5);

  sites[1].values.resize(100);
  sites[0].favourite = sites[2].favourite = &sites[1].values[1];
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.update(only({0, 1})); }, {"pointed into by root 2"}));
  gpu.update(only(0, 3));
  EXPECT_EQ(peek(&device[2].favourite), gpu.device_address(&sites[1].values[1]));

  const int stray = 0;
  sites[0].favourite = &stray;
  EXPECT_TRUE(throws(errc::bad_link, [&] { gpu.update(only({0})); }, {"Site[0]"}));
}

struct Probe {
  int* readings;
  int* work;
  int count;
};

void describe(members& m, const Probe& probe) {
  m.output(probe.readings, probe.count);
  m.scratch(probe.work, probe.count);
}

TEST_P(Only, OutputsAndScratchOfUnchangedLengthKeepTheirValuesAndOthersAreZero) {
  Ints first(40, 9);
  Ints second(40, 9);
  std::vector<std::vector<Probe>> stations(2);
  stations[0] = {
      {first.data(), nullptr, 3}, {&first[3], nullptr, 3}, {&first[20], nullptr, 3}, {&first[30], nullptr, 3}};
  auto gpu = upload(stations, settings());
  const std::vector<Probe> before = peek(gpu.device_address(stations[0].data()), 4);
  for (const Probe& probe : before) {
    poke(probe.readings, 5);
    poke(probe.work, 6);
  }
  stations[0].reserve(100);
  stations[0][1].readings = second.data();
  stations[0][2].readings = &second[20];
  stations[0][3].count = 4;
  gpu.update(only({0}));

  const std::vector<Probe> after = peek(gpu.device_address(stations[0].data()), 4);
  for (std::size_t i = 0; i != 4; ++i) {
    EXPECT_EQ(peek(after[i].readings), i == 3 ? 0 : 5) << i;
    EXPECT_EQ(peek(after[i].work), i == 3 ? 0 : 6) << i;
  }
  EXPECT_EQ(after[2].readings, before[2].readings);
  EXPECT_EQ(after[2].work, before[2].work);
  gpu.pull();
  EXPECT_EQ(first[0] + second[0] + second[20] + first[30], 15);
}

struct Loose {
  int* values;
};

TEST_P(Only, TheRootsEachGetsTheirTruePositions) {
  std::vector<Ints> storage(6, Ints(9, 1));
  std::vector<Loose> rows;
  for (Ints& one : storage) rows.push_back({one.data()});
  std::vector<std::size_t> lengths = {1, 2, 3, 4, 5, 6};
  auto gpu =
      upload(rows, [&](members& m, const Loose& row, std::size_t i) { m.array(row.values, lengths[i]); }, settings());
  lengths[4] = 9;
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(only({2, 4})); }, {"from 5 to 9", "Loose[4]"}));
  gpu.update(only({2, 4}));
  poke(peek(gpu.get() + 4).values + 8, 3);
  gpu.pull(only({4}));
  EXPECT_EQ(storage[4][8], 3);
}

class Register {
 public:
  Register() : hidden_(3) {}

  std::map<std::string, int> entries;
  std::string name;

  void add_hidden() { hidden_.resize(hidden_.size() * 20); }

 private:
  Ints hidden_;
};

void describe(members& m, const Register& book) { m.member(book.entries, book.name); }

TEST_P(Only, ServesContainersAndStillGuardsWhatFerryCannotSee) {
  std::vector<Register> books(3);
  books[1].entries = {{"a", 1}, {std::string(40, 'b'), 2}};
  auto gpu = upload(books, settings());
  books[1].entries.erase("a");
  books[1].entries["c"] = 3;
  books[1].name = std::string(50, 'n');
  books[2].name = "short";
  gpu.update(only(1, 2));
  poke(gpu.device_address(&books[1].entries["c"]), 4);
  gpu.pull(only({1}));
  EXPECT_EQ(books[1].entries["c"], 4);

  books[2].add_hidden();
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(only({2})); }, {"would undo"}));
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(); }, {"would undo"}));
  gpu.push(only({2}));
  gpu.pull();
  books[0].add_hidden();
  gpu.push();
  gpu.pull(only({0}));
}

TEST_P(Only, RoomThatIsGivenUpIsUsedAgain) {
  CountingResource counted(settings().memory);
  std::vector<Ints> rows(200, Ints(100));
  auto gpu = upload(rows, {.memory = &counted});
  Dice dice(1);
  for (int step = 0; step != 3000; ++step) {
    const std::size_t row = dice.below(rows.size());
    rows[row] = Ints(dice.below(200), step);
    gpu.update(only({row}));
  }
  EXPECT_EQ(gpu.stats().device_bytes, counted.live_bytes);
  EXPECT_LE(counted.live_bytes, upload(rows, settings()).stats().device_bytes * 3 / 2);
  EXPECT_LE(counted.calls, 10U);
  const auto seen = download(gpu);
  EXPECT_TRUE(std::ranges::equal(seen, rows));

  const std::size_t before = counted.live_bytes;
  rows[0].resize(1000000);
  counted.most_bytes = before;
  EXPECT_TRUE(throws(errc::out_of_memory, [&] { gpu.update(only({0})); }));
  counted.most_bytes = SIZE_MAX;
  gpu.update(only({0}));
  rows[0].resize(1);
  gpu.update(only({0}));
  EXPECT_LE(counted.live_bytes, before);
}

}  // namespace
}  // namespace ferry::test
