// Descriptions that check their data, loop over it, or reach it by other ways than their element's pointers.

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <list>
#include <map>
#include <numeric>
#include <stdexcept>
#include <vector>

#include <ferry/ferry.hpp>

#include "support/fault_guard.hpp"
#include "support/host_arrays.hpp"
#include "support/targets.hpp"

namespace {

using ferry::errc;
using ferry::test::Heap;
using ferry::test::shrink_blocks;
using ferry::test::Target;
using ferry::test::throws;

/// Its structures take the ways of large ones.
class AwkwardDescriptions : public ferry::test::OnTarget {
 protected:
  void SetUp() override {
    OnTarget::SetUp();
    shrink_blocks();
  }

  /// `values` is a member of `host`, with at least two elements.
  template <class T>
  static void expect_round_trips(T& host, int* T::* values) {
    auto gpu = ferry::upload(host, settings(2));
    int* const on_device = gpu.device_address(host.*values);
    poke(on_device + 1, 5);
    gpu.pull();
    EXPECT_EQ((host.*values)[1], 5);
    poke(on_device + 1, 6);
    gpu.pull(values);
    EXPECT_EQ((host.*values)[1], 6);
    (host.*values)[1] = 7;
    gpu.push(values);
    EXPECT_EQ(peek(on_device + 1), 7);
  }
};

INSTANTIATE_TEST_SUITE_P(, AwkwardDescriptions, testing::Values(Target::host, Target::gpu), ferry::test::target_name);

template <class Sizes>
struct Summed {
  Sizes sizes;
  int* values;
};

void describe(ferry::members& m, const Summed<std::map<int, int>>& s) {
  m.member(s.sizes);
  int total = 0;
  for (const auto& [key, size] : s.sizes) total += size;
  m.array(s.values, total);
}

void describe(ferry::members& m, const Summed<std::list<int>>& s) {
  m.skip(s.sizes);
  m.array(s.values, std::accumulate(s.sizes.begin(), s.sizes.end(), 0));
}

struct Edge {
  Edge* next;
  int* values;
};

void describe(ferry::members& m, const Edge& e) {
  m.object(e.next);
  int sides = 1;
  for (const Edge* other = e.next; other != &e; other = other->next) ++sides;
  m.array(e.values, sides);
}

TEST_P(AwkwardDescriptions, ALoopThatEndsAtTheElementItselfEnds) {
  Heap heap;
  Summed<std::map<int, int>> map{{{1, 2}, {2, 2}, {3, 1}}, heap.zeroed<int>(5)};
  expect_round_trips(map, &decltype(map)::values);
  Summed<std::list<int>> list{{2, 2}, heap.zeroed<int>(4)};
  expect_round_trips(list, &decltype(list)::values);
  auto* const ring = heap.zeroed<Edge>(3);
  for (int i = 0; i != 3; ++i) ring[i] = {ring + ((i + 1) % 3), heap.zeroed<int>(3)};
  expect_round_trips(*ring, &Edge::values);
}

struct Checked {
  int count;
  int* ends;
  int* values;
};

int failed_checks = 0;

void describe(ferry::members& m, const Checked& c) {
  if (std::accumulate(c.ends, c.ends + 2, 0) != c.count) ++failed_checks;
  m.array(c.ends, 2);
  m.array(c.values, c.count);
}

TEST_P(AwkwardDescriptions, ACheckThroughAPointerSeesTheTrueValues) {
  Heap heap;
  Checked host{3, heap.of({1, 2}), heap.zeroed<int>(3)};
  expect_round_trips(host, &Checked::values);
  EXPECT_EQ(failed_checks, 0);
}

struct Family {
  Family* parent;
  Family* child;
  int* values;
};

void describe(ferry::members& m, const Family& f) {
  if (f.child != nullptr && f.child->parent != &f) throw std::logic_error("not its parent");
  m.object(f.child);
  m.link(f.parent);
  m.array(f.values, 2);
}

struct Bounded {
  int* values;
  int* limit;
};

void describe(ferry::members& m, const Bounded& b) {
  if (b.values > b.limit) std::abort();
  m.array(b.values, 2);
  m.keep(b.limit);
}

TEST_P(AwkwardDescriptions, ACheckThatHoldsOnlyInPlaceDoesNoHarm) {
  Heap heap;
  auto* const two = heap.zeroed<Family>(2);
  two[0] = {nullptr, two + 1, heap.zeroed<int>(2)};
  two[1] = {two, nullptr, heap.zeroed<int>(2)};
  expect_round_trips(*two, &Family::values);
  Bounded bounded{heap.zeroed<int>(2), nullptr};
  bounded.limit = bounded.values + 2;
  expect_round_trips(bounded, &Bounded::values);
}

struct Stair {
  int count;
  int* values;
};

const Stair* first_stair = nullptr;

void describe(ferry::members& m, const Stair& s) { m.array(s.values, s.count + (&s - first_stair)); }

TEST_P(AwkwardDescriptions, AKernelsChangeIsSeenWhereOnlyTheHostsElementCanBeDescribed) {
  Heap heap;
  std::vector<Stair> host{{2, heap.zeroed<int>(2)}, {2, heap.zeroed<int>(3)}};
  first_stair = host.data();
  auto gpu = ferry::upload(host, settings());
  gpu.pull(&Stair::values);
  poke(&gpu.get()[1].count, 1);
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(&Stair::values); }));
  EXPECT_EQ(host[1].count, 2);
}

struct Grid {
  int side;
};

Grid grid{2};

struct Field {
  Grid* on;
  int* values;
};

void describe(ferry::members& m, const Field& f) {
  m.object(f.on);
  m.array(f.values, grid.side * grid.side);
}

TEST_P(AwkwardDescriptions, ALengthInAGlobalIsALength) {
  Heap heap;
  Field host{&grid, heap.zeroed<int>(4)};
  auto gpu = ferry::upload(host, settings());
  poke(gpu.device_address(&grid.side), 40);
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(); }));
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(&Grid::side); }));
  EXPECT_EQ(grid.side, 2);
}

struct Segment {
  int* length;
  float* points;
};

TEST_P(AwkwardDescriptions, ALengthInACapturedTableIsALength) {
  Heap heap;
  std::vector<int> lengths{1, 1};
  std::vector<Segment> host{{lengths.data(), heap.zeroed<float>(3)}, {&lengths[1], heap.zeroed<float>(3)}};
  const auto each = [&](ferry::members& m, const Segment& s, std::size_t i) {
    m.object(s.length);
    m.array(s.points, 3 * lengths[i]);
  };
  auto gpu = ferry::upload(host, each, settings());
  poke(gpu.device_address(&lengths[1]), 400);
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(); }));
  EXPECT_EQ(lengths[1], 1);
}

struct Either {
  int indirect;
  int count;
  int* kept_count;
  int* values;
};

void describe(ferry::members& m, const Either& e) {
  m.object(e.kept_count);
  m.array(e.values, e.indirect != 0 ? *e.kept_count : e.count);
}

TEST_P(AwkwardDescriptions, RelinkFindsWhatOnlyTheNewShapeReads) {
  Heap heap;
  std::vector<Either> host{{0, 4, heap.of({4}), heap.zeroed<int>(4)}, {0, 4, heap.of({4}), heap.zeroed<int>(4)}};
  auto gpu = ferry::upload(host, settings());
  std::vector<Either> device = peek(gpu.get(), 2);
  device[1].indirect = 1;
  poke(gpu.get(), device[1]);
  poke(gpu.get() + 1, device[0]);
  poke(device[1].kept_count, 400);
  EXPECT_TRUE(throws(errc::bad_link, [&] { gpu.pull(ferry::relink); }));
  EXPECT_EQ(*host[0].kept_count + *host[1].kept_count, 8);
  poke(device[1].kept_count, 3);
  gpu.pull(ferry::relink);
  EXPECT_EQ(*host[0].kept_count, 3);
}

TEST_P(AwkwardDescriptions, PullFindsWhatADescriptionHasBegunToRead) {
  Heap heap;
  Either host{0, 4, heap.of({4}), heap.zeroed<int>(4)};
  auto gpu = ferry::upload(host, settings());
  gpu.pull();
  host.indirect = 1;
  gpu.push();
  poke(gpu.device_address(host.kept_count), 400);
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(); }));
  EXPECT_EQ(*host.kept_count, 4);
}

std::vector<Either> make_eithers(Heap& heap) {
  std::vector<Either> all;
  for (int i = 0; i != 40; ++i) all.push_back({0, 4, heap.of({4}), heap.zeroed<int>(4)});
  return all;
}

TEST_P(AwkwardDescriptions, EitherSideMayBeginToReadBeforeAnyTransfer) {
  for (int step = 0; step != 9; ++step) {
    SCOPED_TRACE(step);
    const int who = step % 3;
    const int call = step / 3;
    Heap heap;
    std::vector<Either> host = make_eithers(heap);
    auto gpu = ferry::upload(host, settings(2));
    const auto transfer = [&] {
      if (call == 0) gpu.pull();
      if (call == 1) gpu.pull(&Either::kept_count);
      if (call == 2) gpu.push(&Either::kept_count);
    };
    transfer();
    if (who != 0) host[33].indirect = 1;
    if (who != 1) poke(&gpu.get()[33].indirect, 1);
    int* const on_device = gpu.device_address(host[33].kept_count);
    if (call == 2) {
      *host[33].kept_count = 400;
    } else {
      poke(on_device, 400);
    }
    // The side that is written does not read the count, or no longer will.
    if (who == (call == 1 ? 0 : 1)) {
      transfer();
      continue;
    }
    EXPECT_TRUE(throws(errc::shape_changed, transfer));
    EXPECT_EQ(call == 2 ? peek(on_device) : *host[33].kept_count, 4);
    *host[33].kept_count = 4;
    poke(on_device, 4);
    transfer();
  }
}

struct Chained {
  int first_half;
  int second_half;
  int* choice;
  int* count;
  int* values;
};

void describe(ferry::members& m, const Chained& c) {
  m.object(c.choice);
  m.object(c.count);
  m.array(c.values, c.first_half + c.second_half + *c.choice == 2 ? *c.count : 4);
}

TEST_P(AwkwardDescriptions, AnArrayThatIsReadMayLeadToAnother) {
  Heap heap;
  Chained host{1, 0, heap.of({0}), heap.of({4}), heap.zeroed<int>(4)};
  auto gpu = ferry::upload(host, settings());
  gpu.pull();
  poke(gpu.root().choice, 1);
  poke(gpu.root().count, 400);
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(); }));
  EXPECT_EQ(*host.choice + *host.count, 4);
  poke(gpu.root().count, 4);
  gpu.pull();
  EXPECT_EQ(*host.choice, 1);
}

TEST_P(AwkwardDescriptions, OnlyTheMixOfBothSidesValuesMayRead) {
  Heap heap;
  Chained host{0, 0, heap.of({0}), heap.of({4}), heap.zeroed<int>(4)};
  auto gpu = ferry::upload(host, settings());
  gpu.pull(&Chained::second_half, &Chained::count);
  host.first_half = 1;
  poke(&gpu.get()->second_half, 1);
  poke(gpu.root().count, 400);
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(&Chained::second_half, &Chained::count); }));
  EXPECT_EQ(host.second_half + *host.count, 4);
}

struct Marked {
  std::uint64_t mark;
  int* values;
};

void describe(ferry::members& m, const Marked& x) { m.array(x.values, 1); }

TEST_P(AwkwardDescriptions, AValueThatChangesAsIfTaggedIsPulled) {
  Heap heap;
  Marked host{1 << 20, heap.of({1})};
  auto gpu = ferry::upload(host, settings());
  const std::uint64_t changed = host.mark | ferry::detail::tag_bits;
  poke(&gpu.get()->mark, changed);
  gpu.pull();
  EXPECT_EQ(host.mark, changed);
}

struct Strip {
  int index;
  float* points;
};

struct Mesh {
  int* corners;
  std::vector<Strip> strips;
};

const int* corner_table = nullptr;

void describe(ferry::members& m, const Strip& s) { m.array(s.points, 3 * corner_table[s.index]); }
void describe(ferry::members& m, const Mesh& mesh) {
  m.array(mesh.corners, 2);
  m.member(mesh.strips);
}

TEST_P(AwkwardDescriptions, ALengthComputedThroughAGlobalPointerIsALength) {
  Heap heap;
  Mesh host{heap.of({1, 2}), {{0, heap.zeroed<float>(3)}, {1, heap.zeroed<float>(6)}}};
  corner_table = host.corners;
  auto gpu = ferry::upload(host, settings());
  gpu.pull();
  int* const on_device = gpu.device_address(host.corners);
  poke(on_device + 1, 400);
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(); }));
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(&Mesh::corners); }));
  EXPECT_TRUE(throws(errc::bad_link, [&] { gpu.pull(ferry::relink); }));
  EXPECT_EQ(host.corners[1], 2);
  poke(on_device + 1, 2);
  host.corners[1] = 1;
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.push(&Mesh::corners); }));
  EXPECT_EQ(peek(on_device + 1), 2);
  corner_table = nullptr;
}

}  // namespace
