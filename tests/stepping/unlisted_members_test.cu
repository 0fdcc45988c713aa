// Whose change wins in a member that no description lists.

#include <gtest/gtest.h>

#include <utility>
#include <vector>

#include <ferry/ferry.hpp>

#include "support/targets.hpp"

namespace {

using ferry::errc;
using ferry::test::throws;

FERRY_SUITE(UnlistedMembers);

struct Ledger {
  Ledger() : entries(nullptr) {}

  const int* cache = nullptr;
  int* entries;
  int total = 0;
};

void describe(ferry::members& m, const Ledger& l) { m.object(l.entries); }

struct Books {
  Ledger* closed;
  Ledger* open;
};

void describe(ferry::members& m, const Books& b) {
  m.input(b.closed, 1);
  m.array(b.open, 1);
}

struct Office {
  std::vector<Ledger> closed = std::vector<Ledger>(1);
  std::vector<Ledger> open = std::vector<Ledger>(1);
  Books books{closed.data(), open.data()};
  int cached = 0;
};

TEST_P(UnlistedMembers, TheHostsChangeIsKeptUntilItHasMoved) {
  Office host;
  auto gpu = ferry::upload(host.books, settings());
  const Books device = gpu.root();
  host.open[0].cache = &host.cached;
  poke(&gpu.get()->closed, nullptr);
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(ferry::relink); }, {"m.skip"}));
  EXPECT_EQ(host.open[0].cache, &host.cached);

  // Once the device has the host's value, any other there is a kernel's work, even the old one.
  poke(gpu.get(), device);
  gpu.push(&Ledger::cache);
  EXPECT_EQ(peek(device.open).cache, &host.cached);
  poke(&device.open->cache, nullptr);
  gpu.pull();
  EXPECT_EQ(host.open[0].cache, nullptr);
}

TEST_P(UnlistedMembers, RelinkKeepsTheHostsChangeToAnInputThatIsNowPulled) {
  enum Between : int { nothing, pull, relink };
  for (const Between between : {nothing, pull, relink}) {
    SCOPED_TRACE(between);
    Office host;
    auto gpu = ferry::upload(host.books, settings());
    const Books device = gpu.root();
    host.closed[0].cache = &host.cached;
    poke(&device.open->total, 1);
    if (between == relink) poke(&gpu.get()->open, nullptr);
    if (between != nothing) gpu.pull(ferry::relink);

    poke(gpu.get(), {nullptr, device.closed});
    EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(ferry::relink); }, {"m.skip"}));
    EXPECT_EQ(host.closed[0].cache, &host.cached);
    EXPECT_EQ(host.books.closed, host.closed.data());
  }
}

TEST_P(UnlistedMembers, AnInputThatIsAlsoPulledTakesTheKernelsNumbers) {
  Office host;
  host.open[0].cache = &host.cached;
  host.books.closed = host.books.open;
  auto gpu = ferry::upload(host.books, settings());
  const Books device = gpu.root();
  poke(&device.open->total, 1);
  gpu.pull();
  poke(&device.open->total, 2);
  poke(&gpu.get()->closed, nullptr);
  gpu.pull(ferry::relink);
  EXPECT_EQ(host.open[0].total, 2);
}

TEST_P(UnlistedMembers, InputsThatTheHostLeftAloneChangePlaces) {
  Office host;
  host.closed[0].cache = host.open[0].cache = &host.cached;
  auto gpu = ferry::upload(host.books, settings());
  for (int step = 1; step != 4; ++step) {
    Books device = gpu.root();
    std::swap(device.closed, device.open);
    poke(&device.open->total, step);
    poke(gpu.get(), device);
    gpu.pull(ferry::relink);
    EXPECT_EQ(host.books.open->total, step);
    EXPECT_EQ(host.books.open->cache, &host.cached);
  }
}

}  // namespace
