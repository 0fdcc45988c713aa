#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include <ferry/ferry.hpp>

#include "support/tuning.hpp"

namespace ferry::test {

enum class Target : std::uint8_t { host, gpu };

#ifdef __CUDACC__
template <class Body>
__global__ void for_each_index(std::size_t count, Body body) {
  const std::size_t i = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  if (i < count) body(i);
}
#endif

inline bool have_gpu() {
#ifdef __CUDACC__
  int devices = 0;
  return cudaGetDeviceCount(&devices) == cudaSuccess && devices > 0;
#else
  return false;
#endif
}

/// Skips the current test if there is no GPU, or fails it if FERRY_REQUIRE_GPU=1. For `SetUp`.
inline void require_gpu() {
  if (have_gpu()) return;
  const char* const required = std::getenv("FERRY_REQUIRE_GPU");
  ASSERT_FALSE(required != nullptr && std::string_view(required) == "1") << "FERRY_REQUIRE_GPU=1, but there is no GPU";
  GTEST_SKIP() << "no GPU";
}

/// Makes small inputs cross the seams between blocks, buckets, loads and threads. `OnTarget` undoes it after each test.
inline void shrink_blocks() {
  detail::tuned = {.block_edges = 7,
                   .block_bytes = 200,
                   .thread_edges = 3,
                   .tile_bits = 10,
                   .load_bytes = 1024,
                   .thread_bytes = 256,
                   .rehearsed_bytes = 0};
}

/// A fixture whose tests run once on each target. Declare a suite with `FERRY_SUITE(Name);` and use `TEST_P`.
class OnTarget : public testing::TestWithParam<Target> {
 protected:
  void SetUp() override {
    if (on_gpu()) require_gpu();
  }
  void TearDown() override { detail::tuned = {}; }

  [[nodiscard]] static bool on_gpu() { return GetParam() == Target::gpu; }

  [[nodiscard]] static options settings(int threads = 0) {
    return {.memory = on_gpu() ? device_memory() : host_memory(), .threads = threads};
  }

  /// Runs `body(i)` for each i below `count` where the copy lives, and waits. `Body` is a functor at namespace scope
  /// whose call is `FERRY_HOST_DEVICE`.
  template <class Body>
  static void launch(std::size_t count, Body body) {
#ifdef __CUDACC__
    if (on_gpu()) {
      for_each_index<<<static_cast<unsigned>((count / 256) + 1), 256>>>(count, body);
      ASSERT_EQ(cudaGetLastError(), cudaSuccess);
      ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess);
      return;
    }
#endif
    for (std::size_t i = 0; i != count; ++i) body(i);
  }

  /// Copies bytes to or from the copy without ferry's help.
  static void copy(void* to, const void* from, std::size_t bytes) {
#ifdef __CUDACC__
    if (on_gpu()) {
      ASSERT_EQ(cudaMemcpy(to, from, bytes, cudaMemcpyDefault), cudaSuccess);
      ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess);
      return;
    }
#endif
    if (bytes != 0) std::memcpy(to, from, bytes);
  }

  template <class T>
  static T peek(const T* device) {
    T value{};
    copy(static_cast<void*>(&value), static_cast<const void*>(device), sizeof(T));
    return value;
  }

  template <class T>
  static std::vector<T> peek(const T* device, std::size_t count) {
    std::vector<T> values(count);
    copy(static_cast<void*>(values.data()), static_cast<const void*>(device), count * sizeof(T));
    return values;
  }

  template <class T>
  static void poke(T* device, const std::type_identity_t<T>& value) {
    copy(static_cast<void*>(device), static_cast<const void*>(&value), sizeof(T));
  }
};

/// Succeeds if `call()` throws a `ferry::error` with this code, whose text has each of `phrases`.
template <class Call>
testing::AssertionResult throws(errc code, const Call& call, std::initializer_list<std::string_view> phrases = {}) {
  try {
    static_cast<void>(call());
  } catch (const error& thrown) {
    if (thrown.code() != code) return testing::AssertionFailure() << "threw " << thrown.what();
    for (const std::string_view phrase : phrases) {
      if (std::string_view(thrown.what()).find(phrase) == std::string_view::npos) {
        return testing::AssertionFailure() << "no \"" << phrase << "\" in " << thrown.what();
      }
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "threw nothing, not " << to_string(code);
}

inline std::string target_name(const testing::TestParamInfo<Target>& info) {
  return info.param == Target::gpu ? "gpu" : "host";
}

}  // namespace ferry::test

#define FERRY_SUITE(Name)                                                                                \
  using Name = ferry::test::OnTarget;                                                                    \
  INSTANTIATE_TEST_SUITE_P(, Name, testing::Values(ferry::test::Target::host, ferry::test::Target::gpu), \
                           ferry::test::target_name)
