// Each call against slow work on its own stream and on another. This file has per-thread default streams.

#ifdef __CUDACC__

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <string>
#include <thread>
#include <tuple>
#include <vector>

#include "memory/target.hpp"
#include "support/pages.hpp"
#include "support/table.hpp"
#include "support/targets.hpp"

namespace ferry::test {
namespace {

using namespace std::chrono_literals;

// Streams that share one of the GPU's queues hold each other up, and by default there are only 8.
[[maybe_unused]] const int more_queues = setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 1);

__device__ long long nanoseconds() {
  long long now = 0;  // NOLINT(misc-const-correctness): the assembly writes it
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__global__ void spin(const volatile int* open, long long most_nanoseconds) {
  const long long start = nanoseconds();
  while ((open == nullptr || *open == 0) && nanoseconds() - start < most_nanoseconds) {
  }
}

/// Keeps a stream busy until it is destroyed. It gives up after a second, so that a failure cannot hang the GPU.
class Gate {
 public:
  explicit Gate(cudaStream_t stream) : stream_(stream) {
    *flag() = 0;
    spin<<<1, 1, 0, stream>>>(flag(), std::chrono::nanoseconds(1s).count());
  }
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;
  ~Gate() {
    *flag() = 1;
    EXPECT_EQ(cudaStreamSynchronize(stream_), cudaSuccess);
  }

  [[nodiscard]] bool still_closed() const { return cudaStreamQuery(stream_) == cudaErrorNotReady; }

 private:
  static volatile int* flag() {
    static void* const mapped = [] {
      void* made = nullptr;
      EXPECT_EQ(cudaHostAlloc(&made, sizeof(int), cudaHostAllocMapped), cudaSuccess);
      return made;
    }();
    return static_cast<int*>(mapped);
  }

  cudaStream_t stream_;
};

/// Long enough for a call that does not wait to overtake what follows.
void delay(cudaStream_t stream) { spin<<<1, 1, 0, stream>>>(nullptr, std::chrono::nanoseconds(10ms).count()); }

template <class Body>
void enqueue(cudaStream_t stream, std::size_t count, Body body) {
  for_each_index<<<static_cast<unsigned>((count / 256) + 1), 256, 0, stream>>>(count, body);
  ASSERT_EQ(cudaGetLastError(), cudaSuccess);
}

struct Reverse {
  Row* rows;
  std::size_t count;

  __device__ void operator()(std::size_t i) const {
    const Row kept = rows[i];
    rows[i] = rows[count - 1 - i];
    rows[count - 1 - i] = kept;
  }
};

struct Scribble {
  unsigned char* bytes;

  __device__ void operator()(std::size_t i) const { bytes[i] = 0xff; }
};

/// Gives memory that its last user is still writing to, as a stream-ordered pool may.
class Recycling final : public memory_resource {
 public:
  void* allocate(std::size_t bytes, std::size_t alignment, stream_t stream) override {
    void* const memory = device_memory()->allocate(bytes, alignment, stream);
    delay(stream);
    enqueue(stream, bytes, Scribble{static_cast<unsigned char*>(memory)});
    return memory;
  }
  void deallocate(void* memory, std::size_t bytes, std::size_t alignment, stream_t stream) noexcept override {
    device_memory()->deallocate(memory, bytes, alignment, stream);
  }
};

/// The stream in the options, and where the kernels run.
enum class Use : std::uint8_t { own_stream, per_thread, legacy, none_beside_own, none_beside_per_thread };

class Streams : public testing::Test {
 protected:
  void SetUp() override {
    require_gpu();
    if (IsSkipped() || HasFailure()) return;
    ASSERT_EQ(cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking), cudaSuccess);
    ASSERT_EQ(cudaStreamCreate(&other), cudaSuccess);  // Blocking, so that any use of the legacy stream waits for it.
  }
  void TearDown() override {
    detail::tuned = {};
    if (own == nullptr) return;
    EXPECT_EQ(cudaStreamDestroy(own), cudaSuccess);
    EXPECT_EQ(cudaStreamDestroy(other), cudaSuccess);
  }

  cudaStream_t own = nullptr;
  cudaStream_t other = nullptr;
};

/// The second parameter spreads each call over several threads and many copies.
class GatedOrder : public Streams, public testing::WithParamInterface<std::tuple<Use, bool>> {
 protected:
  [[nodiscard]] static Use use() { return std::get<Use>(GetParam()); }
  [[nodiscard]] static bool wide() { return std::get<bool>(GetParam()); }

  [[nodiscard]] cudaStream_t kernels() const {
    if (use() == Use::own_stream || use() == Use::none_beside_own) return own;
    return use() == Use::legacy ? cudaStreamLegacy : nullptr;
  }

  [[nodiscard]] options settings(memory_resource* memory = device_memory()) const {
    cudaStream_t stream = use() == Use::per_thread ? cudaStreamPerThread : kernels();
    return {.memory = memory, .stream = use() == Use::none_beside_own ? nullptr : stream, .threads = 4};
  }

  void increment(const mirror<Row>& gpu) const { enqueue(kernels(), gpu.size(), Increment{gpu.get()}); }

  void increment_late(const mirror<Row>& gpu) const {
    delay(kernels());
    increment(gpu);
  }

  /// Runs `steps(table, mirror)` alone, since CUDA may wait for the device when it first loads a kernel, and then again
  /// while another stream is busy.
  template <class Steps>
  void check(const Steps& steps, memory_resource* memory = device_memory()) {
    const auto run = [&] {
      Table table(60);
      auto gpu = upload(table.rows, settings(memory));
      steps(table, gpu);
    };
    if (wide()) shrink_blocks();
    run();
    if (use() != Use::own_stream && use() != Use::per_thread) return;
    const Gate busy(other);
    run();
    EXPECT_TRUE(busy.still_closed()) << "a call waited for another stream";
  }
};

std::string use_name(const testing::TestParamInfo<GatedOrder::ParamType>& info) {
  const std::vector<std::string> names = {"own_stream", "per_thread", "legacy", "none_beside_own",
                                          "none_beside_per_thread"};
  return names[static_cast<std::size_t>(std::get<Use>(info.param))] + (std::get<bool>(info.param) ? "_wide" : "");
}

INSTANTIATE_TEST_SUITE_P(, GatedOrder,
                         testing::Combine(testing::Values(Use::own_stream, Use::per_thread, Use::legacy,
                                                          Use::none_beside_own, Use::none_beside_per_thread),
                                          testing::Bool()),
                         use_name);

TEST_P(GatedOrder, Upload) {
  Recycling memory;
  check(
      [&](Table& table, mirror<Row>& gpu) {
        table.fill(50);
        increment(gpu);
        gpu.pull();
        EXPECT_TRUE(table.holds(1));
      },
      &memory);
}

TEST_P(GatedOrder, Update) {
  check([&](Table& table, mirror<Row>& gpu) {
    increment_late(gpu);
    table.fill(100);
    gpu.update();
    table.fill(50);
    increment(gpu);
    gpu.pull();
    EXPECT_TRUE(table.holds(101));
  });
}

TEST_P(GatedOrder, SomeRoots) {
  check([&](Table& table, mirror<Row>& gpu) {
    increment_late(gpu);
    table.fill(100);
    gpu.update(only(table.half(0)));
    gpu.push(only(table.half(1)));
    table.fill(50);
    increment_late(gpu);
    gpu.pull(only(table.half(0)));
    gpu.pull(only(table.half(1)));
    EXPECT_TRUE(table.holds(101));
  });
}

TEST_P(GatedOrder, Push) {
  check([&](Table& table, mirror<Row>& gpu) {
    increment_late(gpu);
    table.fill(100);
    gpu.push();
    table.fill(50);
    increment(gpu);
    gpu.pull();
    EXPECT_TRUE(table.holds(101));
  });
}

TEST_P(GatedOrder, Pull) {
  check([&](Table& table, mirror<Row>& gpu) {
    increment_late(gpu);
    gpu.pull();
    EXPECT_TRUE(table.holds(1));
  });
}

TEST_P(GatedOrder, PushMembers) {
  check([&](Table& table, mirror<Row>& gpu) {
    for (const int base : {100, 200}) {
      increment_late(gpu);
      table.fill(base);
      gpu.push(&Row::value, &Row::items);
      table.fill(50);
      increment(gpu);
      gpu.pull();
      EXPECT_TRUE(table.holds(base + 1));
    }
  });
}

TEST_P(GatedOrder, PullMembers) {
  check([&](Table& table, mirror<Row>& gpu) {
    for (const int base : {1, 2}) {
      increment_late(gpu);
      gpu.pull(&Row::value, &Row::items);
      EXPECT_TRUE(table.holds(base));
    }
  });
}

TEST_P(GatedOrder, Relink) {
  check([&](Table& table, mirror<Row>& gpu) {
    increment_late(gpu);
    enqueue(kernels(), gpu.size() / 2, Reverse{gpu.get(), gpu.size()});
    gpu.pull(relink);
    std::ranges::reverse(table.rows);
    EXPECT_TRUE(table.holds(1));
  });
}

TEST_P(GatedOrder, Download) {
  check([&](Table& table, mirror<Row>& gpu) {
    increment_late(gpu);
    EXPECT_TRUE(table.is_copied_in(download(gpu).get(), 1));
    increment_late(gpu);
    EXPECT_TRUE(table.is_copied_in(download(gpu.get(), gpu.size(), settings()).get(), 2));
  });
}

TEST_P(GatedOrder, Root) {
  check([&](Table& /*table*/, mirror<Row>& gpu) {
    increment_late(gpu);
    EXPECT_EQ(gpu.root().value, 1);
  });
}

TEST_P(GatedOrder, Destruction) {
  check([&](Table& /*table*/, mirror<Row>& gpu) {
    cudaEvent_t used = nullptr;
    ASSERT_EQ(cudaEventCreateWithFlags(&used, cudaEventDisableTiming), cudaSuccess);
    increment_late(gpu);
    ASSERT_EQ(cudaEventRecord(used, kernels()), cudaSuccess);
    gpu = {};
    EXPECT_EQ(cudaEventQuery(used), cudaSuccess);
    EXPECT_EQ(cudaEventDestroy(used), cudaSuccess);
  });
}

using GatedStream = Streams;

/// How many small calls a thread can queue on a stream before the next one waits for a staging page.
constexpr std::size_t most_queued = 4;

TEST_F(GatedStream, SmallUploadsAndPushesReturnWithoutWaitingForIt) {
  std::vector<int> numbers(100, 1);
  mirror<int> gpu;
  {
    const Gate busy(own);
    gpu = upload(numbers, {.stream = own});
    numbers.assign(100, 2);
    gpu.push();
    numbers.assign(100, 3);
    EXPECT_TRUE(busy.still_closed());
  }
  gpu.pull();
  EXPECT_EQ(numbers, std::vector(100, 2));
}

TEST_F(GatedStream, CopiesQueuedOnItDoNotHoldUpAnotherThreadsDefaultStream) {
  const options settings{.stream = cudaStreamPerThread};
  ASSERT_TRUE(round_trip(settings, 10));
  std::vector<int> numbers(100);
  auto gpu = upload(numbers, settings);
  gpu.pull();

  const Gate busy(cudaStreamPerThread);
  for (std::size_t i = 0; i != most_queued; ++i) gpu.push();
  std::thread([&] { EXPECT_TRUE(round_trip(settings, 10)); }).join();
  EXPECT_TRUE(busy.still_closed());
}

TEST_F(GatedStream, AnotherThreadWaitsForTheDefaultStreamOfAMirrorsOwner) {
  Table table(10);
  auto gpu = upload(table.rows, {.stream = cudaStreamPerThread});
  const auto increment_late = [&] {
    delay(cudaStreamPerThread);
    enqueue(cudaStreamPerThread, gpu.size(), Increment{gpu.get()});
  };
  increment_late();
  std::thread([&] {
    EXPECT_TRUE(table.is_copied_in(download(gpu).get(), 1));
    increment_late();
  }).join();
  gpu.pull();
  EXPECT_TRUE(table.holds(2)) << "and the owner for the other thread's";

  gpu = upload(table.rows, {.stream = cudaStreamPerThread});
  increment_late();
  std::thread([&] { gpu = {}; }).join();
  EXPECT_EQ(cudaStreamQuery(cudaStreamPerThread), cudaSuccess);
}

struct Reader {
  const Row* row;
  int seen;
};

void describe(members& m, const Reader& reader) { m.link(reader.row); }

struct ReadRow {
  Reader* readers;

  __device__ void operator()(std::size_t i) const { readers[i].seen = readers[i].row->value; }
};

TEST_F(GatedStream, ABatchWaitsForTheTransfersOfWhatItLinksInto) {
  Table table(10);
  auto rows = upload(table.rows, {.stream = own});
  std::vector<Reader> readers = {{&table.rows[3], 0}};
  for (int base = 100; base <= 300; base += 100) {
    table.fill(base);
    delay(own);
    rows.push();
    auto batch = upload(readers, {.stream = other, .links_into = {rows}});
    enqueue(other, 1, ReadRow{batch.get()});
    batch.pull();
    EXPECT_EQ(readers[0].seen, base + 3);
  }
}

TEST_F(GatedStream, ACallerFarAheadOfItsStreamPinsNoMore) {
  Table table(10);
  auto gpu = upload(table.rows, {.stream = own});
  const std::size_t before = detail::pinned_bytes();
  delay(own);
  for (int base = 1; base <= 200; ++base) {
    table.fill(base);
    gpu.push();
  }
  table.fill(0);
  gpu.pull();
  EXPECT_TRUE(table.holds(200));
  EXPECT_LE(detail::pinned_bytes(), before + (most_queued * detail::pages::page_bytes));
}

}  // namespace
}  // namespace ferry::test

#endif
