// No host address reaches the copy unnoticed, and none that is wild ends the program.

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include <ferry/ferry.hpp>

#include "support/host_arrays.hpp"
#include "support/population.hpp"
#include "support/targets.hpp"

namespace {

using ferry::errc;
using ferry::test::GuardedPages;
using ferry::test::Heap;
using ferry::test::Slice;
using ferry::test::throws;

FERRY_SUITE(Addresses);

/// Linux before 6.11 is asked in another way.
template <class Body>
void on_old_and_new_kernels(const Body& body) {
  for (const bool queries : {true, false}) {
    SCOPED_TRACE(queries);
    ferry::detail::tuned.queries_mappings = queries;
    body();
  }
}

struct Named {
  const char* name;
};

void describe(ferry::members& m, const Named& n) { m.string(n.name); }

TEST_P(Addresses, AWildPointerIsNamedWhateverItLeadsTo) {
  on_old_and_new_kernels([] {
    const GuardedPages pages;
    for (const std::uintptr_t address : {std::uintptr_t{0x100}, std::uintptr_t{0xDEADBEEFDEADBEE0}, ~std::uintptr_t{7},
                                         ferry::test::number(pages.last<char>(0))}) {
      Heap heap;
      auto tours = ferry::test::make_tours(heap);
      tours[3].nodes[17].items = reinterpret_cast<Item*>(address);
      EXPECT_TRUE(throws(errc::bad_pointer, [&] { return ferry::upload(tours, settings()); }, {"Tour[3] > Node[17]"}));
      tours[3].nodes = reinterpret_cast<Node*>(address);
      EXPECT_TRUE(throws(errc::bad_pointer, [&] { return ferry::upload(tours, settings()); }, {"Tour[3]\n"}));
      Named named{reinterpret_cast<const char*>(address)};
      EXPECT_TRUE(throws(errc::bad_pointer, [&] { return ferry::upload(named, settings()); }));
    }
  });
}

TEST_P(Addresses, SoIsACountOrAStringThatRunsOffTheEnd) {
  on_old_and_new_kernels([] {
    const GuardedPages pages;
    std::vector<Slice<int>> host(3, {pages.last<int>(2), 2});
    host[2].count = 3;
    EXPECT_TRUE(throws(errc::bad_count, [&] { return ferry::upload(host, settings()); }, {"[2]", "after 2"}));
    *pages.last<char>(1) = 'a';
    Named named{pages.last<char>(1)};
    EXPECT_TRUE(throws(errc::bad_count, [&] { return ferry::upload(named, settings()); }));
  });
}

TEST_P(Addresses, AnArrayOrAStringMaySpanMappings) {
  on_old_and_new_kernels([] {
    const auto page = static_cast<std::size_t>(getpagesize());
    const GuardedPages pages(2 * page);
    char* const seam = pages.last<char>(page);
    seam[-1] = seam[0] = 'a';
    ASSERT_EQ(mprotect(seam, page, PROT_READ), 0);
    Named named{seam - 1};
    auto gpu = ferry::upload(named, settings());
    gpu.push();
    EXPECT_EQ(peek(gpu.root().name, 3), (std::vector<char>{'a', 'a', 0}));
  });
}

TEST_P(Addresses, MemoryThatWasUnmappedSinceIsNamedByEveryCall) {
  on_old_and_new_kernels([] {
    for (const bool holders : {false, true}) {
      const GuardedPages pages;
      Node node{0, 1, pages.last<Item>(1)};
      Tour tour{1, holders ? pages.first<Node>() : &node, 0};
      auto gpu = ferry::upload(tour, settings());
      gpu.pull();
      gpu.push();
      pages.protect(PROT_NONE);
      EXPECT_TRUE(throws(errc::bad_pointer, [&] { gpu.push(); }, {"unmapped"}));
      EXPECT_TRUE(throws(errc::bad_pointer, [&] { gpu.pull(); }));
      EXPECT_TRUE(throws(errc::bad_pointer, [&] { gpu.pull(ferry::relink); }));
      EXPECT_TRUE(throws(errc::bad_pointer, [&] { gpu.pull(&Item::id); }));
      EXPECT_TRUE(throws(errc::bad_pointer, [&] { return ferry::upload(tour, settings()); }));
      poke(&gpu.get()->cost, 2);
      gpu.pull(&Tour::cost);
      EXPECT_EQ(tour.cost, 2);
    }
  });
}

TEST_P(Addresses, PullWritesNothingIfAnyOfItIsReadOnly) {
  on_old_and_new_kernels([] {
    const GuardedPages pages;
    Node node{0, 1, pages.first<Item>()};
    pages.protect(PROT_READ);
    auto gpu = ferry::upload(node, settings());
    gpu.push();
    poke(&gpu.get()->id, 1);
    EXPECT_TRUE(throws(errc::bad_pointer, [&] { gpu.pull(); }, {"read-only", "m.input", "Node[0]"}));
    EXPECT_TRUE(throws(errc::bad_pointer, [&] { gpu.pull(&Item::id); }, {"read-only"}));
    EXPECT_EQ(node.id, 0);
    pages.protect(PROT_READ | PROT_WRITE);
    gpu.pull();
    EXPECT_EQ(node.id, 1);
  });
}

int identity(int value) { return value; }

struct Model {
  int (*law)(int);
  int (Model::*method)() const;

  [[nodiscard]] int one() const { return 1; }
};

void describe(ferry::members& /*m*/, const Model& /*model*/) {}

TEST_P(Addresses, AFunctionPointerThatIsLeftOutIsUndescribed) {
  Model host{};
  EXPECT_EQ(ferry::upload(host, settings()).size(), 1U);
  for (const Model model : {Model{identity, nullptr}, Model{nullptr, &Model::one}}) {
    host = model;
    EXPECT_TRUE(throws(errc::undescribed, [&] { return ferry::upload(host, settings()); }, {"function pointer"}));
  }
}

template <class Referent>
struct Solver {
  enum Listing : std::uint8_t { forgotten, skipped, hidden } listing;
  Referent& table;
  std::vector<int> result;

  friend void describe(ferry::members& m, const Solver& s) {
    m.member(s.result);
    if (s.listing == skipped) m.skip(s.table);
    if (s.listing == hidden) m.hidden(s, &s.table, 1);
  }
};

TEST_P(Addresses, SoIsAReference) {
  const auto check = []<class Referent>(Referent& table) {
    using Host = Solver<Referent>;
    Host host{Host::forgotten, table, {1}};
    EXPECT_TRUE(throws(errc::undescribed, [&] { return ferry::upload(host, settings()); }, {"reference at byte 8"}));
    const auto reference_in = [](const ferry::mirror<Host>& gpu) {
      return peek(reinterpret_cast<int* const*>(gpu.get()) + 1);
    };
    host.listing = Host::skipped;
    auto gpu = ferry::upload(host, settings());
    gpu.pull();
    EXPECT_EQ(reference_in(gpu), nullptr);
    host.listing = Host::hidden;
    gpu = ferry::upload(host, settings());
    EXPECT_EQ(peek(reference_in(gpu)), 7);
  };
  const auto table = std::make_unique<int>(7);
  check(*table);
  check(static_cast<const int&>(*table));
}

struct Line {
  double* from_one;
};

void describe(ferry::members& m, const Line& l) { m.hidden(l.from_one, l.from_one + 1, 3); }

TEST_P(Addresses, AHiddenArrayMustBePointedAt) {
  Heap heap;
  Line host{heap.zeroed<double>(4)};
  EXPECT_TRUE(throws(errc::bad_pointer, [&] { return ferry::upload(host, settings()); }, {"m.hidden"}));
}

}  // namespace
