// An `each` on memory that parents share, or that leads back to itself; and members that are easy to get wrong.

#include <gtest/gtest.h>

#include <atomic>
#include <cstddef>
#include <memory>
#include <vector>

#include <ferry/ferry.hpp>

#include "mirror/state.hpp"
#include "support/host_arrays.hpp"
#include "support/population.hpp"
#include "support/targets.hpp"

namespace {

using ferry::errc;
using ferry::test::Heap;
using ferry::test::throws;

FERRY_SUITE(Each);
FERRY_SUITE(OddMembers);

struct Window {
  enum Call : char { stateless, capturing, table } call;
  int width;
  int count;
  int** rows;
};

void describe(ferry::members& m, const Window& w) {
  if (w.call == Window::stateless)
    m.array(w.rows, w.count, [](ferry::members& e, int* const& row) { e.array(row, 2); });
  if (w.call == Window::capturing)
    m.array(w.rows, w.count, [&](ferry::members& e, int* const& row) { e.array(row, w.width); });
  if (w.call == Window::table) m.rows(w.rows, w.count, w.width);
}

TEST_P(Each, ASharedOrSlidingTableIsRecordedOnlyAFewTimes) {
  constexpr std::size_t size = 400;
  for (const auto call : {Window::stateless, Window::capturing, Window::table}) {
    for (const std::size_t slide : {0U, 1U}) {
      SCOPED_TRACE(testing::Message() << +call << ' ' << slide);
      Heap heap;
      std::vector<int*> rows(2 * size);
      for (int*& row : rows) row = heap.zeroed<int>(3);
      std::vector<Window> host;
      for (std::size_t i = 0; i != size; ++i) host.push_back({call, 2, size, &rows[i * slide]});
      host[300].width = 3;
      auto gpu = ferry::upload(host, settings(1));
      EXPECT_LT(gpu.core().state()->plan_bytes(), 1000 * size);

      const std::size_t last = call == Window::stateless ? 1 : 2;
      poke(gpu.device_address(&rows[350][last]), 5);
      gpu.pull();
      gpu.push();
      EXPECT_EQ(rows[350][last], 5);
      if (call == Window::stateless) continue;
      poke(&gpu.get()[200].width, 3);
      EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(); }, {"Window[200]"}));
      host[100].width = 1;
      EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.push(); }, {"Window[100]"}));
    }
  }
}

struct Fork {
  static inline std::atomic<std::size_t> descriptions = 0;

  Fork* next[2];
};

void follow(ferry::members& m, const Fork& fork) {
  ++Fork::descriptions;
  for (Fork* const& next : fork.next) m.object(next, follow);
}

TEST_P(Each, ManyWaysToOneElementDoNotMultiply) {
  std::vector<Fork> chain(40);
  for (std::size_t i = 1; i != chain.size(); ++i) chain[i - 1] = {{&chain[i], &chain[i]}};
  Fork::descriptions = 0;
  auto gpu = ferry::upload(chain.front(), follow, settings());
  gpu.push();
  EXPECT_LT(Fork::descriptions, 30 * chain.size());
  EXPECT_EQ(peek(gpu.get() + 38).next[1], gpu.get() + 39);
}

struct Capturing {
  int state;

  void operator()(ferry::members& m, const Fork& fork) const {
    for (Fork* const& next : fork.next) m.object(next, *this);
  }
};

TEST_P(Each, ACycleOrALongChainSaysToUseObjectAlone) {
  for (const std::size_t length : {2U, 200'000U}) {
    std::vector<Fork> chain(length);
    for (std::size_t i = 0; i != length; ++i) chain[i].next[0] = &chain[(i + 1) % length];
    EXPECT_TRUE(
        throws(errc::bad_count, [&] { return ferry::upload(chain[0], follow, settings()); }, {"m.object(p) alone"}));
    EXPECT_TRUE(throws(errc::bad_count, [&] { return ferry::upload(chain[0], Capturing{}, settings()); }));
  }
}

TEST_P(OddMembers, ChildrenCutFromOneBlockHaveTheirOwnParentsPath) {
  std::vector<Node> block(30);
  std::vector<Tour> tours;
  for (std::size_t i = 0; i != 10; ++i) tours.push_back({3, &block[3 * i], 0});
  Item item{};
  auto gpu = ferry::upload(tours, settings());
  tours[9].nodes[1] = {0, -1, &item};
  EXPECT_TRUE(throws(errc::bad_count, [&] { return ferry::upload(tours, settings()); }, {"Tour[9] > Node[1]\n"}));
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.push(); }, {"Tour[9] > Node[1]\n"}));
}

struct Padded {
  double wide = 1;
  char narrow = 2;
};

struct Crowded {
  [[no_unique_address]] std::allocator<int> allocator;
  int count;
  [[no_unique_address]] Padded padded;
  char neighbour;
};

void describe(ferry::members& m, const Crowded& c) { m.skip(c.allocator, c.padded); }

TEST_P(OddMembers, SkippingOneLeavesTheNeighboursThatShareItsBytes) {
  Crowded host{{}, 5, {}, 6};
  auto gpu = ferry::upload(host, settings());
  EXPECT_EQ(peek(gpu.device_address(&host.count)), 5);
  EXPECT_EQ(peek(gpu.device_address(&host.neighbour)), 6);
  EXPECT_EQ(peek(gpu.device_address(&host.padded.wide)), 0);
}

/// As glm's `vec2`: its constructor takes any two things, and does not compile for most.
struct Pair {
  template <class A, class B>
  constexpr Pair(A a, B b) : x(static_cast<int>(a)), y(static_cast<int>(b)) {}

  int x, y;
};

struct Raster {
  Pair size;
  int* pixels;
};

void describe(ferry::members& m, const Raster& r) { m.array(r.pixels, r.size.x * r.size.y); }

TEST_P(OddMembers, OneWithAnUnconstrainedConstructorCompiles) {
  Heap heap;
  Raster host{{2, 3}, heap.counting<int>(6)};
  EXPECT_EQ(peek(ferry::upload(host, settings()).root().pixels + 5), 5);
}

}  // namespace
