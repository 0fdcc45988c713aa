#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <span>
#include <utility>
#include <vector>

#include "updates/cells.hpp"

namespace ferry::test {
namespace {

FERRY_SUITE(Growable);

TEST_P(Growable, ManyThreadsAppendUntilItIsFullAndPullResizes) {
  for (const std::size_t count : {3U, 5000U}) {
    std::vector<Cell> cells = make_cells(count);
    cells[1].leaving.assign(20, -1);
    auto gpu = upload(cells, settings());
    launch(count * 100, Offer{gpu.get(), count});
    gpu.pull();
    for (std::size_t i = 0; i != count; ++i) {
      Ints& got = cells[i].leaving;
      ASSERT_EQ(got.size(), i == 1 ? 20U : 8U);
      if (i == 1) continue;
      std::ranges::sort(got);
      EXPECT_EQ(std::ranges::adjacent_find(got), got.end());
      EXPECT_TRUE(std::ranges::all_of(got, [&](int offer) { return static_cast<std::size_t>(offer) % count == i; }));
    }
  }
}

TEST_P(Growable, PushSendsTheHostsSizeWhereverItsElementsAre) {
  std::vector<Cell> cells = make_cells(4);
  cells[2].leaving.assign(12, 1);
  auto gpu = upload(cells, settings());
  cells[0].leaving = {4, 5, 6};
  cells[2].leaving = Ints{9};
  gpu.push();
  EXPECT_EQ(download(gpu)[0].leaving, (Ints{4, 5, 6}));
  launch(400, Offer{gpu.get(), 4});
  EXPECT_EQ(download(gpu)[2].leaving.size(), 12U);

  cells[0].leaving.resize(9);
  cells[3].leaving.resize(9);
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.push(); }, {"room for 8", "roots 0, 3"}));
  gpu.pull();
  EXPECT_EQ(cells[0].leaving.size(), 8U);
  EXPECT_EQ(cells[2].leaving.front(), 9);
}

template <class Size>
struct Bag {
  Size size;
  short* items;
  int capacity;
};

template <class Size>
void describe(members& m, const Bag<Size>& bag) {
  m.growable(bag.items, bag.size, bag.capacity);
}

template <class Size>
struct Juggle {
  Bag<Size>* bag;
  bool* right;

  FERRY_HOST_DEVICE void operator()(std::size_t /*i*/) const {
    const auto items = grow(bag->items, bag->size, bag->capacity);
    items.clear();
    items.pop_back();
    *right = items.size() == 0 && items.capacity() == 4 && items.try_push_back(7) && !items.try_resize(5) &&
             items.try_resize(4) && !items.try_push_back(8) && items.size() == 4;
    items.pop_back();
  }
};

struct Raw : OnTarget {
  template <class Size>
  static void juggle() {
    std::vector<short> block = {1, 2, 3, 4, 5};
    Bag<Size> bag{2, block.data(), 4};
    bool right = false;
    auto gpu = upload(bag, settings());
    auto verdict = upload(right, settings());
    launch(1, Juggle<Size>{gpu.get(), verdict.get()});
    gpu.pull();
    EXPECT_TRUE(verdict.root());
    EXPECT_EQ(bag.size, Size{3});
    EXPECT_EQ(block, (std::vector<short>{7, 0, 0, 4, 5}));

    for (const Size outside : {Size{5}, static_cast<Size>(-1)}) {
      poke(&gpu.get()->size, outside);
      EXPECT_TRUE(throws(errc::bad_count, [&] { gpu.pull(); }, {"capacity of 4"}));
      EXPECT_TRUE(throws(errc::bad_count, [&] { return download(gpu); }));
      EXPECT_EQ(std::exchange(bag.size, outside), Size{3});
      EXPECT_TRUE(throws(errc::bad_count, [&] { gpu.push(); }));
      EXPECT_TRUE(throws(errc::bad_count, [&] { return upload(bag, settings()); }));
      bag.size = 3;
    }
    bag.capacity = 5;
    EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.push(); }));
  }
};

INSTANTIATE_TEST_SUITE_P(, Raw, testing::Values(Target::host, Target::gpu), target_name);

TEST_P(Raw, GrowableKeepsItsSizeInAMemberOfEitherWidth) {
  juggle<int>();
  juggle<std::size_t>();
}

TEST_P(Growable, OnTheHostAnOrdinaryVectorsRoomIsItsCapacity) {
  Ints values;
  EXPECT_FALSE(grow(values).try_push_back(1));
  values.reserve(2);
  EXPECT_TRUE(grow(values).try_push_back(1) && grow(values).try_push_back(2));
  EXPECT_FALSE(grow(values).try_push_back(3));
  EXPECT_EQ(values, (Ints{1, 2}));
}

TEST_P(Growable, NamingItsPointerOrItsSizeMovesBoth) {
  std::vector<short> block(4);
  Bag<int> bag{0, block.data(), 4};
  auto gpu = upload(bag, settings());
  bag.size = 1;
  block[0] = 6;
  gpu.push(&Bag<int>::size);
  EXPECT_EQ(peek(gpu.root().items), 6);
  poke(&gpu.get()->size, 2);
  poke(gpu.root().items + 1, 9);
  gpu.pull(&Bag<int>::items);
  EXPECT_EQ(bag.size, 2);
  EXPECT_EQ(block[1], 9);

  std::vector<Cell> cells = make_cells(3);
  auto more = upload(cells, settings());
  launch(3, Heat{more.get()});
  launch(6, Offer{more.get(), 3});
  more.pull(&Cell::energy);
  EXPECT_TRUE(cells[1].leaving.empty());
  more.pull(only({1}), &Cell::leaving);
  EXPECT_EQ(cells[1].leaving.size(), 2U);
  EXPECT_EQ(cells[1].particles[0], 100);
  cells[0].leaving = {3};
  more.push(&Cell::leaving);
  const auto seen = download(more);
  EXPECT_EQ(seen[0].leaving, Ints{3});
  EXPECT_TRUE(seen[2].leaving.empty());
  EXPECT_EQ(seen[0].particles[0], 1000);
}

struct Spark {
  int x;
  int y;
};

/// It has a constructor, so ferry cannot see into it.
class Shower {
 public:
  explicit Shower(std::pmr::memory_resource* memory) : sparks(memory) {}

  std::pmr::vector<Spark> sparks;
  int* weights = nullptr;
};

void describe(members& m, const Shower& shower) {
  m.growable(shower.sparks, 4);
  m.array(shower.weights, shower.sparks.size());
}

struct AddSpark {
  Shower* shower;

  FERRY_HOST_DEVICE void operator()(std::size_t /*i*/) const {
    static_cast<void>(grow(shower->sparks).try_push_back({8, 9}));
  }
};

TEST_P(Growable, MembersOfItsElementsMoveWhileBothSidesHaveAsMany) {
  std::pmr::monotonic_buffer_resource memory;
  Shower shower(&memory);
  shower.sparks = {{1, 2}};
  auto gpu = upload(shower, settings());
  shower.sparks[0] = {3, 4};
  gpu.push(&Spark::x);
  launch(1, AddSpark{gpu.get()});
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(&Spark::y); }, {"1 elements on the host, and 2"}));
  gpu.pull();
  ASSERT_EQ(shower.sparks.size(), 2U);
  EXPECT_EQ(std::pair(shower.sparks[0].x, shower.sparks[0].y), std::pair(3, 2));
  EXPECT_EQ(shower.sparks[1].y, 9);
}

TEST_P(Growable, ItsSizeIsAShapeWhereAnotherArrayHasItForItsLength) {
  for (const bool shrunk : {false, true}) {
    if (shrunk) shrink_blocks();
    Ints weights(4);
    Shower shower(std::pmr::get_default_resource());
    shower.sparks = {{1, 2}};
    shower.weights = weights.data();
    auto gpu = upload(shower, settings());
    launch(1, AddSpark{gpu.get()});
    EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(); }));
    EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(only(0, 1)); }));
    EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(&Shower::sparks); }));
    EXPECT_EQ(shower.sparks.size(), 1U);
    gpu.push();
    shower.sparks.push_back({});
    EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.push(&Shower::sparks); }));
  }
}

struct Header {
  std::vector<int> lengths;
  int* values;
};

void describe(members& m, const Header& header) {
  m.growable(header.lengths, 2);
  m.array(header.values, header.lengths.empty() ? 1 : header.lengths[0]);
}

struct SetLength {
  Header* header;
  int length;

  FERRY_HOST_DEVICE void operator()(std::size_t /*i*/) const {
    grow(header->lengths).clear();
    static_cast<void>(grow(header->lengths).try_push_back(length));
  }
};

TEST_P(Growable, ALengthAmongItsElementsIsALength) {
  shrink_blocks();
  Ints values(4);
  Header header{{}, values.data()};
  auto gpu = upload(header, settings());
  for (int round = 0; round != 2; ++round) {
    launch(1, SetLength{gpu.get(), 3});
    EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(); }));
    EXPECT_EQ(header.lengths, Ints(static_cast<std::size_t>(round), 1));
    launch(1, SetLength{gpu.get(), 1});
    gpu.pull();
    EXPECT_EQ(header.lengths, Ints{1});
  }
}

struct Watcher {
  std::vector<int> found;
  std::span<int> window;
  int* cursor;
};

void describe(members& m, const Watcher& watcher) {
  m.growable(watcher.found, 4);
  m.member(watcher.window);
  m.link(watcher.cursor);
}

TEST_P(Growable, NothingElseMayPointIntoOne) {
  std::vector<Watcher> all(2);
  auto gpu = upload(all, settings());
  all[0].found = {1, 2, 3};
  gpu.push();
  for (const std::size_t culprit : {0U, 1U}) {
    for (const bool by_link : {false, true}) {
      all[culprit].window = std::span(all[0].found).subspan(1, by_link ? 0 : 1);
      all[culprit].cursor = by_link ? &all[0].found[1] : nullptr;
      if (by_link) all[culprit].window = {};
      EXPECT_TRUE(throws(errc::bad_pointer, [&] { return upload(all, settings()); }, {"into a growable"}));
      EXPECT_TRUE(throws(errc::bad_pointer, [&] { gpu.update(only({culprit})); }, {"into a growable"}));
      EXPECT_FALSE(audit(all, settings()).empty());
    }
    all[culprit].cursor = nullptr;
  }
  EXPECT_TRUE(audit(all, settings()).empty());
}

/// A home-made vector whose members are private.
class Stack {
 public:
  explicit Stack(int capacity) : items_(new int[static_cast<std::size_t>(capacity)]()), capacity_(capacity) {}
  Stack(const Stack&) = delete;
  Stack& operator=(const Stack&) = delete;
  ~Stack() { delete[] items_; }

  [[nodiscard]] int* data() const { return items_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] int capacity() const { return capacity_; }

  FERRY_HOST_DEVICE void push(int item) {
    if (size_ != capacity_) items_[size_++] = item;
  }

 private:
  int* items_;
  int size_ = 0;
  int capacity_;
};

// [reserved]
void describe(ferry::members& m, const Stack& stack) { m.hidden(stack, stack.data(), stack.capacity()); }
// [/reserved]

struct FillStack {
  Stack* stacks;

  FERRY_HOST_DEVICE void operator()(std::size_t i) const {
    for (int turn = 0; turn != 100; ++turn) stacks[i].push(static_cast<int>(i) + 1);
  }
};

TEST_P(Growable, AHomeMadeVectorThatIsHiddenWithItsCapacityHasAllTheRoomThatItClaims) {
  Stack stacks[2] = {Stack(10), Stack(6)};
  stacks[1].push(9);
  auto gpu = upload(stacks, settings());
  launch(2, FillStack{gpu.get()});
  gpu.pull();
  EXPECT_EQ(Ints(stacks[0].data(), stacks[0].data() + stacks[0].size()), Ints(10, 1));
  EXPECT_EQ(Ints(stacks[1].data(), stacks[1].data() + stacks[1].size()), (Ints{9, 2, 2, 2, 2, 2}));
}

struct Junction {
  std::vector<int> visits;
};

void describe(members& m, const Junction& junction) { m.growable(junction.visits, 2); }

struct Yard {
  Junction* junction;
  int* left;
  int* right;
};

void describe(members& m, const Yard& yard) {
  m.object(yard.junction);
  m.object(yard.left);
  m.object(yard.right);
}

struct Shunt {
  Yard* yard;

  FERRY_HOST_DEVICE void operator()(std::size_t /*i*/) const {
    int* const left = yard->left;
    yard->left = yard->right;
    yard->right = left;
    grow(yard->junction->visits).pop_back();
    grow(yard->junction->visits).pop_back();
    static_cast<void>(grow(yard->junction->visits).try_push_back(*left));
  }
};

TEST_P(Growable, ComesBackWithARelinkAndKeepsItsRoom) {
  Ints ends = {1, 0, 2};
  Junction junction{Ints(5, 7)};
  Yard yard{&junction, ends.data(), &ends[2]};
  auto gpu = upload(yard, settings());
  for (const Ints& expected : {Ints{7, 7, 7, 1}, Ints{7, 7, 2}}) {
    launch(1, Shunt{gpu.get()});
    gpu.pull(relink);
    EXPECT_EQ(junction.visits, expected);
  }
  EXPECT_EQ(yard.left, ends.data());
  junction.visits.resize(5);
  gpu.push();
  gpu.push(only(0, 1));
  EXPECT_EQ(download(gpu)->junction->visits.size(), 5U);
}

}  // namespace
}  // namespace ferry::test
