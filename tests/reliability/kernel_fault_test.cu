// A kernel's fault ends its CUDA context, so this runs in a process of its own.

#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>
#include <memory>
#include <vector>

#include <ferry/ferry.hpp>

#include "support/host_arrays.hpp"
#include "support/targets.hpp"

namespace {

class Solver {
 public:
  explicit Solver(int* table) : forgotten_(table) {}

 private:
  friend void describe(ferry::members& m, const Solver& s) { m.member(s.values_); }

  std::vector<int> values_ = {1};
  [[maybe_unused]] int* forgotten_;
};

#ifdef __CUDACC__
__global__ void write_to(int* place) { *place = 1; }
#endif

/// Where the GPU can read the host's memory, the forgotten pointer itself would not fault.
void fault_in_a_kernel() {
#ifdef __CUDACC__
  write_to<<<1, 1>>>(ferry::test::wild<int>());
#endif
}

template <class Call>
[[noreturn]] void print_error_after_fault(const Call& call) {
  const auto table = std::make_unique<int>(0);
  Solver host(table.get());
  auto gpu = ferry::upload(host);
  fault_in_a_kernel();
  try {
    static_cast<void>(call(gpu));
  } catch (const ferry::error& failure) {
    std::cerr << failure.what();
  }
  std::_Exit(0);
}

class KernelFaultDeathTest : public testing::Test {
 protected:
  void SetUp() override {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    ferry::test::require_gpu();
  }
};

TEST_F(KernelFaultDeathTest, TheErrorNamesAPointerThatAnOpaqueClassLeftOut) {
  constexpr const char* expected = "ferry: cuda: an illegal memory access.*byte 24 of Solver.*Solver\\[0\\]";
  EXPECT_EXIT(print_error_after_fault([](auto& gpu) { gpu.pull(); }), testing::ExitedWithCode(0), expected);
  EXPECT_EXIT(print_error_after_fault([](auto& gpu) { return ferry::download(gpu); }), testing::ExitedWithCode(0),
              expected);
}

}  // namespace
