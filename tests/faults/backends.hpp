#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <new>
#include <optional>
#include <string>

#include "faults/injection.hpp"
#include "support/targets.hpp"

#ifdef __CUDACC__
#include "faults/cuda/simulation.hpp"
#include "faults/cuda/stand_ins.hpp"
#endif

namespace ferry::test {

/// Runs `call` under a `Failure`, and returns the code of the error that came of it, which must fit the failure.
template <class Body>
std::optional<errc> run_failing(Call kind, long nth, bool lasting, const Body& call) {
  try {
    const Failure failure(kind, nth, lasting);
    call();
    return std::nullopt;
  } catch (const error& thrown) {
    EXPECT_NE(Failure::victim(), nullptr) << thrown.what();
    EXPECT_EQ(thrown.code(), Failure::lacked_memory() ? errc::out_of_memory : errc::cuda) << thrown.what();
    return thrown.code();
  } catch (const std::bad_alloc&) {
    EXPECT_TRUE(lasting) << "std::bad_alloc escaped, though there was memory for a ferry::error";
    return errc::out_of_memory;
  }
}

enum class Backend : std::uint8_t { host, simulated, gpu };

inline std::string backend_name(const testing::TestParamInfo<Backend>& info) {
  if (info.param == Backend::host) return "host";
  return info.param == Backend::gpu ? "gpu" : "simulated";
}

/// Counts what another resource has given and not got back. CUDA's own count would include what that one keeps.
class Counted final : public memory_resource {
 public:
  explicit Counted(memory_resource* upstream) : upstream_(upstream) {}

  void* allocate(std::size_t bytes, std::size_t alignment, stream_t stream) override {
    void* const memory = upstream_->allocate(bytes, alignment, stream);
    if (memory != nullptr) ++live;
    return memory;
  }
  void deallocate(void* memory, std::size_t bytes, std::size_t alignment, stream_t stream) noexcept override {
    --live;
    upstream_->deallocate(memory, bytes, alignment, stream);
  }
  [[nodiscard]] memory_kind kind() const noexcept override { return upstream_->kind(); }

  int live = 0;

 private:
  memory_resource* upstream_;
};

/// As `OnTarget`, with a simulated GPU for a third choice.
class OnBackend : public testing::TestWithParam<Backend> {
 protected:
  void SetUp() override {
    if (GetParam() == Backend::host) return;
#ifdef __CUDACC__
    ASSERT_TRUE(stand_ins_are_linked()) << "these tests need a static ferry, and the linker's --wrap";
    if (GetParam() == Backend::simulated) {
      simulation.emplace();
    } else {
      require_gpu();
    }
    if (IsSkipped() || HasFailure()) return;
    stream = new_stream();
    ledger.live_allocations = 0;
#else
    GTEST_SKIP() << "built without CUDA";
#endif
  }

  void TearDown() override {
    detail::tuned = {};
#ifdef __CUDACC__
    if (GetParam() == Backend::gpu && stream != nullptr) cudaStreamDestroy(stream);
#endif
  }

#ifdef __CUDACC__
  static stream_t new_stream() {
    stream_t made = nullptr;
    EXPECT_EQ(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking), cudaSuccess);
    return made;
  }
#endif

  /// Copies bytes to or from the copy without ferry's help, after all earlier work.
  static void copy_bytes(void* to, const void* from, std::size_t bytes) {
#ifdef __CUDACC__
    if (GetParam() != Backend::host) {
      ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess);
      ASSERT_EQ(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault), cudaSuccess);
      ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess);
      return;
    }
#endif
    std::memcpy(to, from, bytes);
  }

  Counted counted{GetParam() == Backend::host ? host_memory() : device_memory()};
  stream_t stream = nullptr;
#ifdef __CUDACC__
  std::optional<Simulation> simulation;
#endif
};

}  // namespace ferry::test
