// Long uploads whose first blocks mislead: their size is forecast, and they are sent while the walk goes on.

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#include <ferry/ferry.hpp>

#include "support/host_arrays.hpp"
#include "support/targets.hpp"

namespace {

using ferry::errc;
using ferry::test::number;
using ferry::test::shrink_blocks;
using ferry::test::throws;

FERRY_SUITE(Forecast);

struct alignas(512) Pallet {
  int value;
};

struct Crate {
  enum Kind : std::uint8_t { array, input, output, scratch, link, pallet, crate, throwing } kind;
  int count;
  int* data;
};

void describe(ferry::members& m, const Crate& c) {
  if (c.kind == Crate::array) m.array(c.data, c.count);
  if (c.kind == Crate::input) m.input(c.data, c.count);
  if (c.kind == Crate::output) m.output(c.data, c.count);
  if (c.kind == Crate::scratch) m.scratch(c.data, c.count);
  if (c.kind == Crate::link) m.link(c.data);
  if (c.kind == Crate::pallet) m.array_as<Pallet>(c.data, 1);
  if (c.kind == Crate::crate) m.array_as<Crate>(c.data, 1);
  if (c.kind == Crate::throwing) throw std::domain_error("crate");
}

/// Like crates, whose arrays lie apart. There is unused memory after the last.
struct Freight {
  static constexpr int spare = 200'000;

  explicit Freight(std::size_t count = 3000, int length = 60) : stride(static_cast<std::size_t>(length) + 4) {
    numbers.resize((count * stride) + spare);
    std::iota(numbers.begin(), numbers.end(), 1);
    for (std::size_t i = 0; i != count; ++i) crates.push_back({Crate::array, length, &numbers[i * stride]});
  }

  int* unused() { return &numbers[crates.size() * stride]; }

  /// No thread starts here, so it is in none of the first blocks.
  Crate& late() { return crates[crates.size() - 2]; }

  std::size_t stride;
  std::vector<int> numbers;
  std::vector<Crate> crates;
};

class Inspector : ferry::test::OnTarget {
 public:
  static void expect_sent(const Freight& host, const ferry::mirror<Crate>& gpu) {
    const std::vector<Crate> device = peek(gpu.get(), gpu.size());
    const std::vector<Crate>& crates = host.crates;
    for (std::size_t i = 0; i != crates.size(); ++i) {
      const Crate& crate = crates[i];
      ASSERT_EQ(device[i].count, crate.count) << i;
      if (crate.count == 0) continue;
      ASSERT_EQ(device[i].data, crate.kind == Crate::scratch ? device[i].data : gpu.device_address(crate.data)) << i;
      // Each look at a GPU takes microseconds.
      if (i % 16 != 0 && i + 16 < crates.size() && on_gpu()) continue;
      std::vector<int> expected(crate.data, crate.data + crate.count);
      if (crate.kind == Crate::output || crate.kind == Crate::scratch) expected.assign(expected.size(), 0);
      ASSERT_EQ(peek(device[i].data, expected.size()), expected) << i;
    }
  }

  /// Uploads, pushes and pulls.
  static ferry::mirror<Crate> round_trip(Freight& host, int threads) {
    SCOPED_TRACE(std::to_string(threads) + " threads");
    auto gpu = ferry::upload(host.crates, settings(threads));
    expect_sent(host, gpu);
    for (int& value : host.numbers) ++value;
    gpu.push();
    expect_sent(host, gpu);

    std::vector<int> expected = host.numbers;
    for (const Crate& crate : host.crates) {
      for (int k = 0; crate.kind == Crate::output && k != crate.count; ++k)
        expected[static_cast<std::size_t>(crate.data + k - host.numbers.data())] = 0;
    }
    poke(peek(gpu.get()).data, expected.front() = -1);
    gpu.pull();
    EXPECT_TRUE(host.numbers == expected);
    return gpu;
  }
};

TEST_P(Forecast, ASizeThatProvesTooSmallOrTooLargeWastesLittle) {
  shrink_blocks();
  for (const int threads : {1, 2, 8}) {
    for (const int later : {0, 40, 52, 56, 60, 64, 124}) {
      SCOPED_TRACE(later);
      Freight host(3000, 124);
      std::size_t bytes = 0;
      for (std::size_t i = 0; i != host.crates.size(); ++i) {
        host.crates[i].count = i % 375 < 190 ? 56 : later;
        bytes += sizeof(Crate) + (sizeof(int) * static_cast<std::size_t>(host.crates[i].count));
      }
      const ferry::stats stats = Inspector::round_trip(host, threads).stats();
      EXPECT_GE(stats.device_bytes, bytes);
      EXPECT_LT(stats.device_bytes, bytes + (bytes / 3));
    }
  }
}

TEST_P(Forecast, ALateArrayOfAnotherKindOrSizeTravelsAsItShould) {
  shrink_blocks();
  for (const int threads : {1, 2, 8}) {
    for (const Crate::Kind kind : {Crate::array, Crate::input, Crate::output, Crate::scratch}) {
      for (const int count : {3, 1100, Freight::spare}) {
        SCOPED_TRACE("kind " + std::to_string(kind) + ", count " + std::to_string(count));
        Freight host;
        host.late() = {kind, count, host.unused()};
        const auto gpu = Inspector::round_trip(host, threads);
        EXPECT_EQ(gpu.stats().arrays, host.crates.size() + 1);
        EXPECT_EQ(number(peek(gpu.device_address(&host.late())).data) % (count == 3 ? 16 : 256), 0U);
      }
    }
  }
}

TEST_P(Forecast, LateSharingTouchingAndLinksKeepTheirDistances) {
  shrink_blocks();
  for (const int threads : {1, 2, 8}) {
    for (const int offset : {0, 7, 60}) {
      for (const int count : {0, 2}) {
        Freight host;
        host.late() = {count == 0 ? Crate::link : Crate::array, count, host.crates[1].data + offset};
        const auto gpu = Inspector::round_trip(host, threads);
        EXPECT_EQ(peek(gpu.device_address(&host.late())).data, peek(gpu.get() + 1).data + offset);
        EXPECT_EQ(gpu.stats().arrays, host.crates.size());
      }
    }
  }
}

TEST_P(Forecast, ALateOverAlignedArrayOrCycleIsPlacedRightly) {
  shrink_blocks();
  Pallet pallet{7};
  for (const int threads : {1, 2, 8}) {
    Freight host;
    host.late() = {Crate::pallet, 1, &pallet.value};
    auto gpu = Inspector::round_trip(host, threads);
    EXPECT_EQ(number(gpu.device_address(&pallet)) % alignof(Pallet), 0U);

    host.late() = {Crate::crate, 0, reinterpret_cast<int*>(&host.crates[1])};
    gpu = Inspector::round_trip(host, threads);
    EXPECT_EQ(number(peek(gpu.device_address(&host.late())).data), number(gpu.get() + 1));
  }
}

struct Tariff {
  virtual ~Tariff() = default;
  int rate = 0;
};

void describe(ferry::members& m, const Tariff& t) { m.keep(t.rate); }

struct Consignment {
  Crate crate;
  Tariff* tariff;
};

void describe(ferry::members& m, const Consignment& c) {
  m.member(c.crate);
  m.object(c.tariff);
}

TEST_P(Forecast, ALateVirtualObjectTravelsBothWays) {
  shrink_blocks();
  const Freight freight;
  Tariff tariff;
  std::vector<Consignment> host;
  host.reserve(freight.crates.size());
  for (const Crate& crate : freight.crates) host.push_back({crate, nullptr});
  host.back().tariff = &tariff;
  for (const int threads : {1, 2, 8}) {
    tariff.rate = threads;
    auto gpu = ferry::upload(host, settings(threads));
    const Consignment last = peek(gpu.get() + gpu.size() - 1);
    EXPECT_EQ(peek(last.crate.data), *host.back().crate.data);
    EXPECT_EQ(peek(&last.tariff->rate), threads);
    poke(&last.tariff->rate, -1);
    gpu.pull();
    EXPECT_EQ(tariff.rate, -1);
  }
}

TEST_P(Forecast, ALateMistakeOrExceptionReachesTheCaller) {
  shrink_blocks();
  for (const int threads : {1, 2, 8}) {
    Freight host;
    const auto upload_with = [&](const Crate& late) {
      host.late() = late;
      return ferry::upload(host.crates, settings(threads));
    };
    EXPECT_TRUE(throws(errc::bad_count, [&] { return upload_with({Crate::array, -1, host.unused()}); }, {"[2998]"}));
    EXPECT_TRUE(throws(errc::bad_link, [&] { return upload_with({Crate::link, 0, host.unused()}); }, {"[2998]"}));
    EXPECT_TRUE(throws(errc::bad_pointer, [&] { return upload_with({Crate::array, 1, ferry::test::wild<int>()}); }));
    EXPECT_THROW(static_cast<void>(upload_with({Crate::throwing, 0, nullptr})), std::domain_error);
    Inspector::expect_sent(host, upload_with({Crate::array, 1, host.unused()}));
  }
}

TEST_P(Forecast, ItsMirrorDownloadsRelinksAndPushesMembers) {
  shrink_blocks();
  for (const int threads : {1, 2, 8}) {
    Freight host;
    auto gpu = ferry::upload(host.crates, settings(threads));
    const std::size_t bytes = gpu.stats().device_bytes;
    int* const last = host.crates.back().data;
    const Crate first = peek(gpu.get());
    poke(gpu.get(), peek(gpu.get() + gpu.size() - 1));
    poke(gpu.get() + gpu.size() - 1, first);
    EXPECT_EQ(ferry::download(gpu)[0].data[59], last[59]);
    gpu.pull(ferry::relink);
    EXPECT_EQ(host.crates.front().data, last);
    for (int& value : host.numbers) ++value;
    gpu.push(&Crate::data);
    Inspector::expect_sent(host, gpu);
    EXPECT_EQ(gpu.stats().device_bytes, bytes);
  }
}

TEST_P(Forecast, ALateOutputInAFullSizedUploadStartsAsZeros) {
  Freight host(400'000, 12);
  for (const int threads : {1, 8}) {
    host.late() = {Crate::output, threads == 1 ? 5 : Freight::spare, host.unused()};
    Inspector::expect_sent(host, ferry::upload(host.crates, settings(threads)));
  }
}

}  // namespace
