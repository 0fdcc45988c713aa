#include <atomic>
#include <memory>
#include <string>

#include <ferry/error.hpp>

#include "memory/cuda/context.hpp"
#include "memory/cuda/device_pool.hpp"
#include "memory/cuda/driver_map.hpp"
#include "memory/cuda/gpu_channel.hpp"
#include "memory/cuda/runtime.hpp"
#include "memory/cuda/thread_stream.hpp"
#include "memory/target.hpp"
#include "support/address.hpp"

namespace ferry::detail {
namespace {

class gpu_target final : public target {
 public:
  explicit gpu_target(const options& settings) : memory_(settings.memory), stream_(settings.stream) {}

  [[nodiscard]] bool is_gpu() const override { return true; }
  [[nodiscard]] std::uint64_t context_id() const override { return context_.id(); }

  [[nodiscard]] std::size_t capacity() const override {
    if (capacity_ == 0) {
      const context_scope scope(context_);
      std::size_t free = 0;
      std::size_t total = 0;
      check(cudaMemGetInfo(&free, &total), "asking for the device's size");
      // Any other resource may spill into host memory.
      capacity_ = total + (memory_ == device_memory() ? 0 : host_capacity());
    }
    return capacity_;
  }

  [[nodiscard]] residence locate(std::uintptr_t place) const override {
    const context_scope scope(context_);
    cudaPointerAttributes found{};
    check(cudaPointerGetAttributes(&found, bytes_at(place)), "asking where an array lives");
    if (found.type == cudaMemoryTypeDevice) return residence::device;
    return found.type == cudaMemoryTypeUnregistered ? residence::host : residence::anywhere;
  }

  [[nodiscard]] std::unique_ptr<device_map> open_map() const override { return open_driver_map(context_); }

  [[nodiscard]] std::unique_ptr<channel> connect() const override { return connect_on(stream_); }

  [[nodiscard]] std::unique_ptr<channel> connect_on(stream_t stream) const override {
    if (!context_.exists()) {
      throw error(errc::cuda,
                  std::string(context_.is_primary() ? "the device was reset" : "its context was destroyed") +
                      " after this mirror was made\n  fix: Upload the structure again.");
    }
    return std::make_unique<gpu_channel>(context_, per_thread_.resolve(stream));
  }

  void follow(const target& earlier) const override {
    const auto& other = static_cast<const gpu_target&>(earlier);
    auto* const own = per_thread_.resolve(stream_);
    if (own == nullptr || other.stream_ == nullptr) return;
    auto* const theirs = other.per_thread_.resolve(other.stream_);
    if (theirs == own) return;
    constexpr const char* doing = "waiting for a mirror that links lead into";
    if (theirs == nullptr) {
      check(cudaDeviceSynchronize(), doing);
      return;
    }
    cudaEvent_t made = nullptr;
    check(cudaEventCreateWithFlags(&made, cudaEventDisableTiming), doing);
    const std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)> done(made, &cudaEventDestroy);
    check(cudaEventRecord(made, theirs), doing);
    check(cudaStreamWaitEvent(own, made), doing);
  }

  void deallocate(void* memory, std::size_t bytes, std::size_t alignment) noexcept override {
    try {
      if (!context_.exists()) {
        // The stream went with it, and all memory but a pool's. The address may be someone else's by now.
        if (memory_ == device_memory() && stream_ != nullptr) free_if_pooled(memory, context_.device());
        return;
      }
      const context_scope scope(context_);
      wait_and_free(memory, bytes, alignment);
    } catch (const std::exception&) {
      wait_and_free(memory, bytes, alignment);  // CUDA has failed or shut down; the resource may not have.
    }
  }

 private:
  void wait_and_free(void* memory, std::size_t bytes, std::size_t alignment) noexcept {
    succeeded(per_thread_.resolve(stream_) == nullptr ? cudaDeviceSynchronize() : cudaStreamSynchronize(stream_));
    memory_->deallocate(memory, bytes, alignment, stream_);
  }

  void* try_allocate(std::size_t bytes, std::size_t alignment) override {
    void* const memory = memory_->allocate(bytes, alignment, stream_);
    // To a resource compiled with per-thread default streams, null is a stream that ferry's copies do not follow.
    if (stream_ == nullptr && memory != nullptr && memory_ != device_memory()) {
      const cudaError_t status = cudaDeviceSynchronize();
      if (status != cudaSuccess) wait_and_free(memory, bytes, alignment);
      check(status, "waiting for the memory resource");
    }
    return memory;
  }

  memory_resource* memory_;
  cudaStream_t stream_;
  gpu_context context_ = gpu_context::current();
  mutable thread_stream per_thread_;
  mutable std::atomic<std::size_t> capacity_ = 0;
};

}  // namespace

std::unique_ptr<target> open_gpu(const options& settings) { return std::make_unique<gpu_target>(settings); }

}  // namespace ferry::detail
