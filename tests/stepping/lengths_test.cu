// Lengths that descriptions read from outside their own element are lengths, in every call and at every size.

#include <gtest/gtest.h>

#include <cstddef>
#include <map>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include <ferry/ferry.hpp>

#include "support/host_arrays.hpp"
#include "support/targets.hpp"

namespace {

using ferry::errc;
using ferry::test::Heap;
using ferry::test::OnTarget;
using ferry::test::shrink_blocks;
using ferry::test::Target;
using ferry::test::throws;
using Ints = std::vector<int>;

/// With shrunk blocks, a small structure takes the ways of a large one.
class Lengths : public OnTarget {
 protected:
  template <class Body>
  static void at_both_sizes(const Body& body) {
    body();
    SCOPED_TRACE("shrunk blocks");
    shrink_blocks();
    body();
  }
};

INSTANTIATE_TEST_SUITE_P(, Lengths, testing::Values(Target::host, Target::gpu), ferry::test::target_name);

struct Csr {
  int rows;
  int* start;
  double* value;
  double norm;
};

void describe(ferry::members& m, const Csr& a) {
  m.array(a.start, a.rows + 1);
  m.array(a.value, a.start[a.rows]);
}

std::vector<Csr> make_matrices(Heap& heap) {
  std::vector<Csr> all;
  for (int i = 0; i != 20; ++i) all.push_back({2, heap.of({0, 1, 3}), heap.zeroed<double>(3), 0});
  return all;
}

TEST_P(Lengths, AKernelsChangeStopsEveryCallThatWouldActOnIt) {
  at_both_sizes([] {
    Heap heap;
    auto host = make_matrices(heap);
    auto gpu = ferry::upload(host, settings(3));
    for (int round = 0; round != 2; ++round) {
      poke(gpu.device_address(&host[7].start[2]), 100);
      poke(gpu.device_address(&host[3].start[1]), 2);
      poke(gpu.device_address(&host[3].value[0]), 5);
      poke(&gpu.get()[3].norm, 6);
      EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(); }, {"kernel", "Csr[7]", "from 3 to 100"}));
      EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(&Csr::start); }));
      EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(&Csr::value); }));
      EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.push(&Csr::value); }));
      EXPECT_TRUE(throws(errc::bad_link, [&] { gpu.pull(ferry::relink); }));
      EXPECT_EQ((Ints{host[7].start[2], host[3].start[1]}), (Ints{3, 1}));
      EXPECT_EQ(host[3].value[0] + host[3].norm, 0);
    }
    poke(gpu.device_address(&host[7].start[2]), 3);
    gpu.pull();
    EXPECT_EQ(host[3].start[1], 2);
    EXPECT_EQ(host[3].value[0] + host[3].norm, 11);
  });
}

TEST_P(Lengths, TheHostsChangeStopsAPushOfThatMemberOnly) {
  at_both_sizes([] {
    Heap heap;
    auto host = make_matrices(heap);
    auto gpu = ferry::upload(host, settings(3));
    for (Csr& a : host) a.start[2] = 2;
    EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.push(&Csr::start); }));
    EXPECT_EQ(peek(gpu.device_address(&host[7].start[2])), 3);
    host[7].norm = 4;
    gpu.push(&Csr::norm);
    EXPECT_EQ(peek(gpu.get() + 7).norm, 4);
    for (Csr& a : host) a.start[2] = 3;
    host[7].start[1] = 2;
    gpu.push(&Csr::start);
    EXPECT_EQ(peek(gpu.device_address(&host[7].start[1])), 2);
  });
}

TEST_P(Lengths, RelinkTakesAShorterOneAsTheNewShape) {
  at_both_sizes([] {
    Heap heap;
    auto host = make_matrices(heap);
    auto gpu = ferry::upload(host, settings(3));
    poke(gpu.device_address(&host[7].start[2]), 2);
    gpu.pull(ferry::relink);
    EXPECT_EQ(host[7].start[2], 2);
    EXPECT_EQ(gpu.device_address(&host[7].value[2]), nullptr);
    gpu.push();
    gpu.pull();
  });
}

struct Size {
  int width;
  int height;
  int frame;
};

struct Picture {
  Size* size;
  int* pixels;
};

std::mutex pictures_mutex;

/// The count is a temporary, so only a fault shows that it came through a pointer.
void describe(ferry::members& m, const Picture& p) {
  const std::scoped_lock lock(pictures_mutex);
  m.object(p.size);
  m.array(p.pixels, p.size->width * p.size->height);
}

TEST_P(Lengths, OneFactorBehindAPointerCannotMoveAlone) {
  at_both_sizes([] {
    Heap heap;
    Picture host{heap.of<Size>({{2, 3, 0}}), heap.zeroed<int>(6)};
    auto gpu = ferry::upload(host, settings());
    Size* const device = gpu.root().size;
    poke(device, {3, 2, 1});
    EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(&Size::width); }));
    EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.push(&Size::width); }));
    EXPECT_EQ(host.size->width, 2);
    EXPECT_EQ(peek(device).width, 3);
    gpu.pull(&Size::frame);
    EXPECT_EQ(host.size->frame, 1);
    gpu.pull(&Size::width, &Size::height);
    EXPECT_EQ(host.size->width, 3);
    poke(&device->height, 5);
    EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(); }));
    EXPECT_EQ(host.size->height, 2);
  });
}

struct Grid;

struct Row {
  const Grid* grid;
  int* cells;
};

struct Grid {
  int width;
  int height;
  Row* rows;
  bool skips_parents;
};

void describe(ferry::members& m, const Row& r) {
  if (r.grid->skips_parents) {
    m.skip(r.grid);
  } else {
    m.link(r.grid);
  }
  m.array(r.cells, r.grid->width + 1);
}
void describe(ferry::members& m, const Grid& g) { m.array(g.rows, g.height); }

TEST_P(Lengths, MayBeInAParentThatIsLinkedOrSkipped) {
  at_both_sizes([] {
    for (const bool skips : {false, true}) {
      Heap heap;
      Grid host{3, 10, heap.zeroed<Row>(10), skips};
      for (Row& r : std::span(host.rows, 10)) r = {&host, heap.zeroed<int>(4)};
      auto gpu = ferry::upload(host, settings(3));
      poke(gpu.device_address(host.rows[9].cells), 7);
      poke(&gpu.get()->width, 9);
      EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(); }));
      EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(&Grid::width); }));
      EXPECT_EQ((Ints{host.width, host.rows[9].cells[0]}), (Ints{3, 0}));
      poke(&gpu.get()->width, 3);
      gpu.pull();
      EXPECT_EQ(host.rows[9].cells[0], 7);
      host.width = 2;
      EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.push(&Grid::width); }));
      EXPECT_EQ(gpu.root().width, 3);
    }
  });
}

struct Channel {
  int gain;
  int* samples;
};

struct Recording {
  int* lengths;
  Channel* channels;
};

constexpr std::size_t channel_count = 12;

void describe(ferry::members& m, const Recording& r) {
  m.array(r.lengths, channel_count);
  m.array(r.channels, channel_count,
          [&](ferry::members& each, const Channel& c) { each.array(c.samples, r.lengths[&c - r.channels]); });
}

Recording make_recording(Heap& heap) {
  const Recording made{heap.counting<int>(channel_count, 1), heap.zeroed<Channel>(channel_count)};
  for (std::size_t i = 0; i != channel_count; ++i) made.channels[i].samples = heap.zeroed<int>(i + 1);
  return made;
}

TEST_P(Lengths, ADescriptionMayUseItsElementsAddress) {
  at_both_sizes([] {
    Heap heap;
    Recording host = make_recording(heap);
    auto gpu = ferry::upload(host, settings(3));
    poke(gpu.device_address(&host.channels[5].gain), 2);
    poke(gpu.device_address(&host.channels[5].samples[5]), 3);
    gpu.pull();
    EXPECT_EQ((Ints{host.channels[5].gain, host.channels[5].samples[5]}), (Ints{2, 3}));
    host.channels[6].gain = 4;
    gpu.push(&Channel::gain);
    poke(gpu.device_address(&host.channels[7].gain), 5);
    gpu.pull(&Channel::gain);
    EXPECT_EQ((Ints{host.channels[6].gain, host.channels[7].gain}), (Ints{4, 5}));
    poke(gpu.device_address(&host.channels[7].samples), nullptr);
    gpu.pull(ferry::relink);
    EXPECT_EQ(host.channels[7].samples, nullptr);
    poke(gpu.device_address(&host.lengths[5]), 9);
    EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(); }));
    EXPECT_EQ(host.lengths[5], 6);
  });
}

TEST_P(Lengths, ARootEachMayUseCapturedAddresses) {
  at_both_sizes([] {
    Heap heap;
    const Recording host = make_recording(heap);
    const auto each = [&](ferry::members& m, const Channel& c) {
      m.array(c.samples, host.lengths[&c - host.channels]);
    };
    auto gpu = ferry::upload(host.channels, channel_count, each, settings(3));
    poke(&gpu.get()[3].gain, 2);
    gpu.pull();
    host.channels[4].gain = 3;
    gpu.push(&Channel::gain);
    EXPECT_EQ((Ints{host.channels[3].gain, peek(gpu.get() + 4).gain}), (Ints{2, 3}));
  });
}

TEST_P(Lengths, MayBeLookedUpByAPointerOrAnElementsAddress) {
  at_both_sizes([] {
    for (const bool by_element : {false, true}) {
      Heap heap;
      Channel host{0, heap.zeroed<int>(3)};
      const std::map<const void*, int> sizes = {{host.samples, 3}, {&host, 3}};
      const auto each = [&](ferry::members& m, const Channel& c) {
        m.array(c.samples, by_element ? sizes.at(&c) : sizes.at(c.samples));
      };
      auto gpu = ferry::upload(host, each, settings());
      poke(&gpu.get()->gain, 2);
      gpu.pull();
      ++host.gain;
      gpu.push(&Channel::gain);
      EXPECT_EQ(gpu.root().gain, 3);
    }
  });
}

struct Ragged {
  Ints lengths;
  Channel channels[3];
};

TEST_P(Lengths, ACapturedTableThatIsAlsoUploadedIsALength) {
  at_both_sizes([] {
    Heap heap;
    Ragged host{{1, 2, 3}, {{0, heap.zeroed<int>(1)}, {0, heap.zeroed<int>(2)}, {0, heap.zeroed<int>(3)}}};
    const auto each = [lengths = host.lengths.data()](ferry::members& m, const Ragged& r) {
      for (std::size_t i = 0; i != 3; ++i) m.array(r.channels[i].samples, lengths[i]);
      m.member(r.lengths);
    };
    auto gpu = ferry::upload(host, each, settings());
    poke(gpu.device_address(&host.lengths[1]), 7);
    EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(); }));
    EXPECT_EQ(host.lengths[1], 2);
  });
}

struct Table {
  int* lengths;
  int** rows;
};

void describe(ferry::members& m, const Table& t) {
  m.input(t.lengths, 2);
  m.array(t.rows, 2, [&](ferry::members& each, int* const& row, std::size_t i) { each.array(row, t.lengths[i]); });
}

TEST_P(Lengths, AKernelMayNotChangeThemInAnInputEither) {
  at_both_sizes([] {
    Heap heap;
    Table host{heap.of({1, 2}), heap.of({heap.zeroed<int>(1), heap.zeroed<int>(2)})};
    auto gpu = ferry::upload(host, settings());
    gpu.pull();
    poke(gpu.root().lengths, 5);
    EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(); }, {"from 1 to 5"}));
  });
}

struct Terminated {
  int* values;
};

void describe(ferry::members& m, const Terminated& t) {
  m.until(t.values, [](int value) { return value == -1; });
}

TEST_P(Lengths, ASentinelIsOne) {
  at_both_sizes([] {
    Heap heap;
    Terminated host{heap.of({1, 2, -1})};
    auto gpu = ferry::upload(host, settings());
    int* const device = gpu.root().values;
    for (const auto& [at, wrong] : {std::pair(2, 3), std::pair(1, -1)}) {
      poke(device + at, wrong);
      EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(); }));
      EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(&Terminated::values); }));
      EXPECT_EQ(Ints(host.values, host.values + 3), (Ints{1, 2, -1}));
      gpu.push();
    }
    poke(device, 8);
    gpu.pull();
    EXPECT_EQ(host.values[0], 8);
  });
}

struct Tagged {
  int* kind;
  union {
    int* values;
    std::size_t number;
  };
};

void describe(ferry::members& m, const Tagged& t) {
  m.object(t.kind);
  if (*t.kind == 7) m.array(t.values, 2);
}

TEST_P(Lengths, SoIsATagBehindAPointer) {
  at_both_sizes([] {
    Heap heap;
    Tagged host{.kind = heap.of({0}), .number = 5};
    auto gpu = ferry::upload(host, settings());
    poke(gpu.root().kind, 7);
    EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(); }));
    EXPECT_EQ(*host.kind, 0);
  });
}

}  // namespace
