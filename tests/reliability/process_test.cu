// The life of a process: forks, faults, resets, limits, a long run, and exit.

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "memory/target.hpp"
#include "support/new_process.hpp"
#include "support/peak_memory.hpp"
#include "support/table.hpp"
#include "support/targets.hpp"

namespace ferry::test {
namespace {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool sanitized = true;
#else
constexpr bool sanitized = false;
#endif

constexpr std::size_t mebibyte = std::size_t{1} << 20;

FERRY_SUITE(ProcessDeathTest);

/// The wait status of a forked child that runs `succeeds`.
int status_after_fork(const std::function<bool()>& succeeds) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(most_seconds);
    _exit(succeeds() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

TEST_P(ProcessDeathTest, TheHostTargetWorksAfterForkAndTheParentGoesOn) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer cannot start threads after a fork";
#endif
  const options host{.memory = host_memory(), .threads = 4};
  shrink_blocks();
  Table table(100);
  auto inherited = upload(table.rows, host);
  ASSERT_TRUE(round_trip(settings(4), 100));
  const auto in_child = [&] {
    table.fill(1);
    inherited.pull();
    inherited = {};
    return table.holds(0) && round_trip(host, 100) && status_after_fork([&] { return round_trip(host, 100); }) == 0;
  };
  EXPECT_EQ(status_after_fork(in_child), 0);
  EXPECT_TRUE(round_trip(settings(4), 200));
}

TEST(ForkDeathTest, InTheMiddleOfAnotherThreadsCalls) {
  if (sanitized) GTEST_SKIP() << "a sanitizer's own locks do not survive it";
  const options host{.memory = host_memory(), .threads = 3};
  shrink_blocks();
  ASSERT_TRUE(round_trip(host, 50));
  {
    const std::jthread busy([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) EXPECT_TRUE(round_trip(host, 50));
    });
    for (int i = 0; i != 20; ++i) EXPECT_EQ(status_after_fork([&] { return round_trip(host, 50); }), 0);
  }
  detail::tuned = {};
}

/// Made before CUDA starts, and so destroyed after it has shut down.
mirror<Row> global_mirror;

TEST_P(ProcessDeathTest, ExitWithLiveWorkersAndMirrorsInStatics) {
  expect_clean_exit([] {
    shrink_blocks();
    static Table table(100);
    global_mirror = upload(table.rows, settings(4));
    static auto local_mirror = upload(table.rows, settings(4));
    thread_local const auto threads_mirror = upload(table.rows, settings(4));
    table.fill(1);
    EXPECT_EQ(0, std::atexit([] {
                local_mirror.pull();
                if (!table.holds(0)) _exit(2);
              }));
  });
}

TEST(ExitDeathTest, InTheMiddleOfAnotherThreadsCalls) {
  expect_clean_exit([] {
    shrink_blocks();
    static std::atomic<int> rounds = 0;
    std::thread([] {
      while (round_trip({.memory = host_memory(), .threads = 4}, 100)) ++rounds;
      _exit(2);
    }).detach();
    while (rounds < 2) std::this_thread::yield();
  });
}

struct Buffer {
  std::int64_t count;
  double* values;
};

TEST_P(ProcessDeathTest, WhatCannotFitIsRefusedAtOnceWithItsSize) {
  expect_clean_exit([] {
    ASSERT_TRUE(round_trip(settings(4), 10));
    const rlim_t most = process_bytes("VmData:") + (512 * mebibyte);
    const rlimit cap{most, most};
    ASSERT_EQ(setrlimit(RLIMIT_DATA, &cap), 0);

    const auto as_array = [](members& m, const Buffer& buffer) { m.array(buffer.values, buffer.count); };
    const auto as_scratch = [](members& m, const Buffer& buffer) { m.scratch(buffer.values, buffer.count); };
    const auto refused = [](errc code, std::vector<Buffer> buffers, const auto& each, const char* phrase) {
      return throws(code, [&] { return upload(buffers, each, settings(4)); }, {phrase});
    };
    double one = 0;
    EXPECT_TRUE(refused(errc::out_of_memory, {{std::int64_t{1} << 42, &one}}, as_array, "32.0 TiB"));
    EXPECT_TRUE(refused(errc::out_of_memory, {{std::int64_t{1} << 57, &one}}, as_scratch, "1.0 EiB"));
    EXPECT_TRUE(refused(errc::bad_count, {{INT64_MAX, &one}}, as_array, "9223372036854775807"));
    EXPECT_TRUE(refused(errc::bad_count, {{-1, &one}}, as_array, "-1"));

    // Each would fit, but not all of them.
    EXPECT_TRUE(refused(errc::out_of_memory, {1 << 16, {1 << 26, nullptr}}, as_scratch, "32.0 TiB"));

    Table table(10);
    const auto too_many_roots = [&] { return upload(table.rows.data(), std::size_t{1} << 42, settings(4)); };
    EXPECT_TRUE(throws(errc::out_of_memory, too_many_roots, {"96.0 TiB"}));
    for (const std::size_t spare_bytes : {std::size_t{1} << 50, SIZE_MAX}) {
      options roomy = settings();
      roomy.spare_bytes = spare_bytes;
      EXPECT_TRUE(throws(errc::out_of_memory, [&] { return upload(table.rows, roomy); }, {"iB ("}));
    }
    EXPECT_TRUE(round_trip(settings(4), 10));
  });
}

class Soak : public OnTarget {
 protected:
  void SetUp() override {
    if (sanitized) GTEST_SKIP() << "a sanitizer holds on to freed memory";
    OnTarget::SetUp();
  }

  /// Uploads and pulls, with both layouts and with and without a stream. Once warm, no memory may grow by `slack`.
  static void expect_flat(std::size_t rows, int rounds, std::size_t slack) {
    std::array<Table, 2> tables = {Table(rows), Table(rows, Spacing::touching)};
    const auto run = [&](int count) {
      for (int round = 0; round != count; ++round) {
        Table& table = tables.at(round % 2 == 0 ? 0 : 1);
        options chosen = settings(4);
#ifdef __CUDACC__
        if (on_gpu() && round % 4 >= 2) chosen.stream = cudaStreamPerThread;
#endif
        table.fill(round);
        auto copy = upload(table.rows, chosen);
        table.fill(-1);
        copy.pull();
        ASSERT_TRUE(table.holds(round));
      }
    };
    run(8);
    const std::size_t resident = process_bytes("VmRSS:");
    const std::size_t pinned = detail::pinned_bytes();
    const std::size_t free = free_on_device();
    ASSERT_GT(resident, 0U);

    run(rounds);
    EXPECT_LT(process_bytes("VmRSS:"), resident + slack);
    EXPECT_LT(detail::pinned_bytes(), pinned + slack);
    EXPECT_GT(free_on_device() + slack, free);
  }

 private:
  static std::size_t free_on_device() {
    std::size_t free = 0;
#ifdef __CUDACC__
    std::size_t total = 0;
    if (on_gpu()) cudaMemGetInfo(&free, &total);
#endif
    return free;
  }
};

INSTANTIATE_TEST_SUITE_P(, Soak, testing::Values(Target::host, Target::gpu), target_name);

TEST_P(Soak, AHundredThousandSmallUploadsAndPulls) { expect_flat(4, 100000, 3 * mebibyte); }

// Threads that join in only after the warm-up bring pages of their own, but a page lost in each round would show.
TEST_P(Soak, ManyThatNeedWorkersAndWholePages) { expect_flat(20000, 60, 96 * mebibyte); }

#ifdef __CUDACC__

using DeviceDeathTest = OnTarget;
INSTANTIATE_TEST_SUITE_P(, DeviceDeathTest, testing::Values(Target::gpu), target_name);

__global__ void trap() { __trap(); }

TEST_P(DeviceDeathTest, AnEarlierKernelsFaultIsReportedByEveryCall) {
  expect_clean_exit([] {
    Table table(10);
    auto gpu = upload(table.rows);
    auto streamed = upload(table.rows, {.stream = cudaStreamPerThread});
    streamed.pull();
    table.fill(1);
    trap<<<1, 1>>>();

    EXPECT_TRUE(throws(errc::cuda, [&] { streamed.pull(); }, {"kernel"}));

    const cudaError_t fault = cudaDeviceSynchronize();
    ASSERT_NE(fault, cudaSuccess);
    const auto reported = [&](const auto& call) { return throws(errc::cuda, call, {cudaGetErrorName(fault)}); };
    for (mirror<Row>* const copy : {&streamed, &gpu}) {
      EXPECT_TRUE(reported([&] { copy->pull(); }));
      EXPECT_TRUE(reported([&] { copy->pull(&Row::value); }));
      EXPECT_TRUE(reported([&] { copy->pull(relink); }));
      EXPECT_TRUE(reported([&] { copy->push(); }));
      EXPECT_TRUE(reported([&] { return copy->root(); }));
      EXPECT_TRUE(reported([&] { return download(*copy); }));
    }
    EXPECT_TRUE(reported([&] { return upload(table.rows); }));
    EXPECT_TRUE(table.holds(1));
    gpu = {};
    EXPECT_EQ(cudaDeviceSynchronize(), fault);
    EXPECT_TRUE(round_trip({.memory = host_memory()}, 10));
  });
}

TEST_P(DeviceDeathTest, ResetBetweenUsesAndUnderALiveMirror) {
  expect_clean_exit([] {
    shrink_blocks();
    ASSERT_TRUE(round_trip(settings(4), 100));
    ASSERT_EQ(cudaDeviceReset(), cudaSuccess);
    ASSERT_TRUE(round_trip(settings(4), 100));

    Table table(100);
    auto stale = upload(table.rows, settings(4));
    auto pooled = upload(table.rows, {.stream = cudaStreamPerThread, .threads = 4});
    ASSERT_EQ(cudaDeviceReset(), cudaSuccess);
    EXPECT_TRUE(throws(errc::cuda, [&] { stale.pull(); }, {"reset", "Upload the structure again"}));
    auto fresh = upload(table.rows, settings(4));
    EXPECT_TRUE(throws(errc::cuda, [&] { stale.push(); }, {"reset"}));
    stale = {};
    pooled = {};
    EXPECT_TRUE(round_trip({.stream = cudaStreamPerThread, .threads = 4}, 100)) << "the pool outlives a reset";
    launch(fresh.size(), Increment{fresh.get()});
    fresh.pull();
    EXPECT_TRUE(table.holds(1));
    EXPECT_LE(detail::pinned_bytes(), 16 * mebibyte) << "four threads need two pages each";
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  });
}

#endif

}  // namespace
}  // namespace ferry::test
