// What one ordinary GPU cannot show: managed memory with none allocated, a failing first call, other devices.

#ifdef __CUDACC__

#include <cstddef>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "faults/backends.hpp"
#include "faults/injection.hpp"
#include "memory/target.hpp"
#include "support/pages.hpp"
#include "support/table.hpp"

namespace ferry::test {
namespace {

using namespace std::string_view_literals;

// The fixture fails before the test's body unless the stand-ins have replaced cudaMallocManaged.
using Managed = OnBackend;
INSTANTIATE_TEST_SUITE_P(, Managed, testing::Values(Backend::simulated, Backend::gpu), backend_name);

TEST_P(Managed, OneAllocationIsPrefetchedUsedAndFreed) {
  int device = -1;
  ASSERT_EQ(cudaGetDevice(&device), cudaSuccess);
  for (const stream_t chosen : {stream, stream_t{}}) {
    const long before = ledger.managed_requests;
    Table table(100);
    auto copy = upload(table.rows, {.memory = managed_memory(), .stream = chosen});
    EXPECT_EQ(ledger.managed_requests, before + 1);
    EXPECT_EQ(ledger.live_allocations, 1);

    const auto& [first, bytes, placed_on, ordered_on] = ledger.last_prefetch;
    EXPECT_LT(detail::address_of(copy.get()) - detail::address_of(first), bytes);
    EXPECT_EQ(bytes, copy.stats().device_bytes);
    EXPECT_EQ(placed_on, device);
    EXPECT_EQ(ordered_on, chosen);

    use_every_call(table, copy);
    copy = {};
    EXPECT_EQ(ledger.live_allocations, 0);
  }
}

TEST_P(Managed, MoreThanHostAndDeviceHoldIsNeverAskedFor) {
  const long before = ledger.managed_requests;
  Table table(3);
  const options huge{.memory = managed_memory(), .spare_bytes = std::size_t{1} << 50};
  EXPECT_TRUE(throws(errc::out_of_memory, [&] { return upload(table.rows, huge); }, {"1.0 PiB"}));
  EXPECT_EQ(ledger.managed_requests, before);
}

TEST_P(Managed, EachFailingCallLeavesNothingAllocated) {
  Table table(3);
  for (long nth = 1; nth == 1 || Failure::victim() != nullptr; ++nth) {
    try {
      const Failure failure(Call::cuda, nth);
      auto copy = upload(table.rows, {.memory = managed_memory()});
      // A failed cudaFree cannot be made good.
      const Exemption destruction;
      copy = {};
    } catch (const error& thrown) {
      EXPECT_STRNE(Failure::victim(), "cudaMemPrefetchAsync") << "it is only a hint";
      EXPECT_EQ(thrown.code(), Failure::lacked_memory() ? errc::out_of_memory : errc::cuda) << thrown.what();
    }
    EXPECT_EQ(ledger.live_allocations, 0) << Failure::victim();
  }
}

class Devices : public OnBackend {
 protected:
  /// The pools and streams on the current device.
  auto holdings() { return std::pair(simulation->device().pools, simulation->device().context.streams.size()); }

  /// How many pages a call pins depends on how many threads get to it, but none may be lost.
  bool staging_adds_up(std::size_t on_other_devices) {
    const Simulation::Context& context = simulation->device().context;
    std::size_t pinned = 0;
    for (const auto& [first, bytes] : context.pinned) pinned += bytes;
    return context.events.size() <= 4 * pinned / detail::pages::page_bytes &&
           detail::pinned_bytes() == on_other_devices + pinned;
  }

  /// The staging that earlier tests left on a real GPU.
  static std::size_t pinned_elsewhere() {
    static_cast<void>(detail::target::open({})->connect());  // Drops that of earlier simulations.
    return detail::pinned_bytes();
  }
};

INSTANTIATE_TEST_SUITE_P(, Devices, testing::Values(Backend::simulated), backend_name);

TEST_P(Devices, EachFailingStepOfAFirstCallCanBeRetried) {
  shrink_blocks();
  const std::size_t elsewhere = pinned_elsewhere();
  const auto on_new_device = [&] {
    simulation->reset_device();
    simulation->add_device();
    return options{.stream = new_stream(), .threads = 2};
  };
  ASSERT_TRUE(round_trip(on_new_device(), 24));
  const auto usual = holdings();

  Table table(24);
  for (const Call kind : {Call::cuda, Call::operator_new}) {
    for (long nth = 1; nth == 1 || Failure::victim() != nullptr; ++nth) {
      const options settings = on_new_device();
      try {
        const Failure failure(kind, nth);
        static_cast<void>(upload(table.rows, settings));
      } catch (const error& thrown) {
        EXPECT_EQ(thrown.code(), Failure::lacked_memory() ? errc::out_of_memory : errc::cuda) << thrown.what();
      }
      ASSERT_TRUE(round_trip(settings, 24)) << "after call " << nth;
      ASSERT_EQ(holdings(), usual) << "after call " << nth;
      // If ferry cannot tell that the last device was reset, it keeps that one's staging until the next.
      const bool kept_stale = Failure::victim() != nullptr && Failure::victim() == "cudaPointerGetAttributes"sv;
      ASSERT_TRUE(kept_stale || staging_adds_up(elsewhere)) << "after call " << nth;
      ASSERT_EQ(ledger.live_allocations, 0) << "after call " << nth;
    }
  }
}

TEST_P(Devices, AMirrorWorksWhileAnotherIsCurrent) {
  Table table(60);
  for (const stream_t chosen : {stream, stream_t{}}) {
    const int home = Simulation::current();
    auto copy = upload(table.rows, {.memory = &counted, .stream = chosen, .threads = 4});
    const int elsewhere = simulation->add_device();
    const auto unused = holdings();
    use_every_call(table, copy);
    copy = {};
    EXPECT_EQ(Simulation::current(), elsewhere);
    EXPECT_EQ(holdings(), unused);
    EXPECT_TRUE(simulation->device().context.pinned.empty());
    EXPECT_EQ(counted.live, 0);
    ASSERT_EQ(cudaSetDevice(home), cudaSuccess);
    shrink_blocks();
  }
}

// The simulation stops at any call that would start a context on GPU 0.
TEST_P(Devices, AThreadWithNoContextIsGivenNone) {
  shrink_blocks();
  Table table(60);
  for (const stream_t chosen : {stream, stream_t{}}) {
    auto copy = upload(table.rows, {.memory = &counted, .stream = chosen, .threads = 4});
    std::thread([&] {
      use_every_call(table, copy);
      copy = {};
      EXPECT_EQ(Simulation::current(), 0);
    }).join();
    EXPECT_EQ(counted.live, 0);
  }
}

TEST_P(Devices, AFirstCallPinsInProportionToItsSize) {
  const std::size_t elsewhere = pinned_elsewhere();
  std::vector<int> numbers(2'000'000, 3);
  auto copy = upload(numbers, {.threads = 16});
  numbers.assign(numbers.size(), 0);
  copy.pull();
  EXPECT_EQ(numbers, std::vector(numbers.size(), 3));
  EXPECT_LE(detail::pinned_bytes() - elsewhere, 8 * detail::pages::page_bytes);
}

TEST_P(Devices, OneThatCannotRegisterHostMemoryPinsItsOwn) {
  shrink_blocks();
  simulation->add_device();
  simulation->device().registers_host_memory = false;
  EXPECT_TRUE(round_trip({.threads = 4}, 60));
  EXPECT_FALSE(simulation->device().context.host_allocations.empty());
}

TEST_P(Devices, AFreedBlockIsUsedAgainOnlyInItsOwnContext) {
  Table table(10);
  const auto address_of_a_copy = [&] { return upload(table.rows).get(); };
  for (int round = 0; round != 100; ++round) {
    const Row* const first = address_of_a_copy();
    EXPECT_EQ(simulation->owner_of(detail::address_of(first)), Simulation::current());
    ASSERT_EQ(address_of_a_copy(), first) << "in round " << round;
    if (round % 10 == 0) {
      simulation->add_device();
    } else {
      simulation->reset_device();
    }
    ASSERT_NE(address_of_a_copy(), first);
  }
}

TEST_P(Devices, FreedBlocksAreKeptWithinBoundsAndGivenUpWhenMemoryIsShort) {
  std::vector<int> numbers(1);
  const auto free_many = [&](std::size_t count, std::size_t spare_bytes) {
    std::vector<mirror<int>> copies(count);
    for (mirror<int>& copy : copies) copy = upload(numbers, {.spare_bytes = spare_bytes});
  };
  free_many(200, 0);
  EXPECT_EQ(ledger.live_allocations, 64);
  free_many(6, 10 << 20);
  EXPECT_EQ(ledger.live_allocations, 4);

  const Failure no_room(Call::cuda, 1);
  void* const large = device_memory()->allocate(20 << 20, 256, nullptr);
  EXPECT_STREQ(Failure::victim(), "cudaMalloc");
  EXPECT_EQ(ledger.live_allocations, 1);
  device_memory()->deallocate(large, 20 << 20, 256, nullptr);
  EXPECT_EQ(ledger.live_allocations, 0);
}

TEST_P(Devices, OneWithNoPoolsUsesPlainAllocations) {
  simulation->add_device(false);
  const options settings{.stream = new_stream()};
  const Failure users_own(Call::cuda, 1);
  ASSERT_EQ(cudaDeviceSynchronize(), cudaErrorUnknown);
  EXPECT_TRUE(round_trip(settings, 10));
  EXPECT_EQ(simulation->device().pools, 0);
  EXPECT_EQ(ledger.live_allocations, 0);
  EXPECT_EQ(cudaGetLastError(), cudaErrorUnknown);
}

TEST_P(Devices, ResetsLeaveNoStagingOrMirrorBehind) {
  shrink_blocks();
  Table table(60);
  const std::size_t elsewhere = pinned_elsewhere();
  for (int round = 0; round != 5; ++round) {
    auto pooled = upload(table.rows, {.stream = new_stream(), .threads = 4});
    auto plain = upload(table.rows, {.threads = 4});
    EXPECT_TRUE(staging_adds_up(elsewhere));

    simulation->reset_device();
    EXPECT_TRUE(throws(errc::cuda, [&] { pooled.pull(); }, {"reset"}));
    EXPECT_TRUE(throws(errc::cuda, [&] { plain.pull(); }, {"reset"}));
    const long after_reset = ledger.live_allocations;
    pooled = {};
    EXPECT_EQ(ledger.live_allocations, after_reset - 1) << "a pool's memory outlives a reset";
  }
}

}  // namespace
}  // namespace ferry::test

#endif
