// A mirror belongs to the context that was current, and every call leaves its thread as it found it.

#ifdef __CUDACC__

#include <cstddef>
#include <cstdlib>
#include <thread>

#include "support/driver.hpp"
#include "support/new_process.hpp"
#include "support/table.hpp"
#include "support/targets.hpp"

namespace ferry::test {
namespace {

CUcontext current_context() {
  CUcontext context = nullptr;
  call_driver("cuCtxGetCurrent", &context);
  return context;
}

/// It is left current.
CUcontext new_context() {
  CUcontext context = nullptr;
  call_driver("cuCtxCreate", &context, static_cast<void*>(nullptr), 0, 0U, CUdevice{0});
  return context;
}

void pop_context() {
  CUcontext popped = nullptr;
  call_driver("cuCtxPopCurrent", &popped);
}

CUcontext context_of(const void* memory) {
  CUcontext context = nullptr;
  call_driver("cuPointerGetAttribute", &context, CU_POINTER_ATTRIBUTE_CONTEXT, memory);
  return context;
}

bool primary_is_active() {
  unsigned flags = 0;
  int active = 0;
  call_driver("cuDevicePrimaryCtxGetState", CUdevice{0}, &flags, &active);
  return active != 0;
}

/// Remembers the context in which its memory was given back.
class Watched final : public memory_resource {
 public:
  void* allocate(std::size_t bytes, std::size_t alignment, stream_t stream) override {
    return device_memory()->allocate(bytes, alignment, stream);
  }
  void deallocate(void* memory, std::size_t bytes, std::size_t alignment, stream_t stream) noexcept override {
    freed_in = current_context();
    device_memory()->deallocate(memory, bytes, alignment, stream);
  }

  CUcontext freed_in = nullptr;
};

using ContextDeathTest = OnTarget;
INSTANTIATE_TEST_SUITE_P(, ContextDeathTest, testing::Values(Target::gpu), target_name);

TEST_P(ContextDeathTest, TheUsersOwnIsUsedAndNoOtherIsStarted) {
  expect_clean_exit([] {
    shrink_blocks();
    auto* const own = new_context();
    Table table(100);
    for (cudaStream_t stream : {cudaStream_t{}, cudaStreamPerThread}) {
      auto gpu = upload(table.rows, {.stream = stream, .threads = 4});
      EXPECT_TRUE(stream != nullptr || context_of(gpu.get()) == own);
      use_every_call(table, gpu);
      EXPECT_TRUE(audit(table.rows).empty());
      EXPECT_TRUE(table.is_copied_in(download(gpu.get(), gpu.size(), {.stream = stream}).get(), 4));
      std::thread([&] {
        use_every_call(table, gpu);
        gpu = {};
        EXPECT_EQ(current_context(), nullptr);
      }).join();
    }
    EXPECT_EQ(current_context(), own);
    EXPECT_FALSE(primary_is_active());
  });
}

TEST_P(ContextDeathTest, AMirrorWorksAndIsFreedWhileAnotherIsCurrent) {
  expect_clean_exit([] {
    shrink_blocks();
    Table table(100);
    Watched memory;
    auto in_primary = upload(table.rows, {.memory = &memory, .threads = 4});
    auto* const primary = current_context();
    auto* const own = new_context();
    use_every_call(table, in_primary);
    in_primary = {};
    EXPECT_EQ(memory.freed_in, primary);
    EXPECT_EQ(current_context(), own);

    auto in_own = upload(table.rows, {.memory = &memory, .threads = 4});
    EXPECT_EQ(context_of(in_own.get()), own) << "the block that was just freed is the other context's";
    pop_context();
    use_every_call(table, in_own);
    in_own = {};
    EXPECT_EQ(memory.freed_in, own);
    EXPECT_EQ(current_context(), primary);
  });
}

TEST_P(ContextDeathTest, AMirrorMayOutliveItsContext) {
  expect_clean_exit([] {
    shrink_blocks();
    Table table(100);
    for (int round = 0; round != 2; ++round) {
      auto* const own = new_context();
      auto plain = upload(table.rows, {.threads = 4});
      auto pooled = upload(table.rows, {.stream = cudaStreamPerThread, .threads = 4});
      use_every_call(table, plain);
      call_driver("cuCtxDestroy", own);
      EXPECT_TRUE(throws(errc::cuda, [&] { plain.pull(); }, {"destroyed"}));
      pooled = {};
      EXPECT_EQ(current_context(), nullptr);

      auto* const next = new_context();  // It may well have the same handle.
      EXPECT_TRUE(round_trip({.threads = 4}, 100));
      EXPECT_TRUE(throws(errc::cuda, [&] { plain.push(); }, {"destroyed"}));
      call_driver("cuCtxDestroy", next);
    }
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  });
}

using CaptureMode = OnTarget;
INSTANTIATE_TEST_SUITE_P(, CaptureMode, testing::Values(Target::gpu), target_name);

TEST_P(CaptureMode, EveryCallRestoresIt) {
  for (const auto chosen : {cudaStreamCaptureModeThreadLocal, cudaStreamCaptureModeRelaxed}) {
    cudaStreamCaptureMode mode = chosen;
    ASSERT_EQ(cudaThreadExchangeStreamCaptureMode(&mode), cudaSuccess);
    Table table(10);
    EXPECT_TRUE(audit(table.rows).empty());
    auto gpu = upload(table.rows);
    use_every_call(table, gpu);
    gpu = {};
    table.rows[3].count = -1;
    EXPECT_TRUE(throws(errc::bad_count, [&] { return upload(table.rows); }));
    ASSERT_EQ(cudaThreadExchangeStreamCaptureMode(&mode), cudaSuccess);
    EXPECT_EQ(mode, chosen);
  }
}

}  // namespace
}  // namespace ferry::test

#endif
