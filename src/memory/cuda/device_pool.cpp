#include "memory/cuda/device_pool.hpp"

#include <map>
#include <mutex>

#include "memory/cuda/driver.hpp"
#include "memory/cuda/runtime.hpp"
#include "support/process_wide.hpp"

namespace ferry::detail {
namespace {

struct device_pools {
  std::mutex mutex;
  std::map<int, cudaMemPool_t> by_device;
};

cudaMemPool_t make_pool(int device) {
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = device;
  cudaMemPool_t pool = nullptr;
  check(cudaMemPoolCreate(&pool, &properties), "creating a memory pool");

  std::uint64_t threshold = pool_kept_bytes;
  int make_streams_wait = 0;
  cudaError_t status = cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold);
  if (status == cudaSuccess)
    status = cudaMemPoolSetAttribute(pool, cudaMemPoolReuseAllowInternalDependencies, &make_streams_wait);
  if (status != cudaSuccess) cudaMemPoolDestroy(pool);
  check(status, "setting up a memory pool");
  return pool;
}

bool has_pool(int device) noexcept {
  auto& pools = immortal<device_pools>();
  const std::scoped_lock lock(pools.mutex);
  const auto found = pools.by_device.find(device);
  return found != pools.by_device.end() && found->second != nullptr;
}

}  // namespace

cudaMemPool_t device_pool() {
  const int device = current_device();
  auto& pools = immortal<device_pools>();
  const std::scoped_lock lock(pools.mutex);
  if (const auto found = pools.by_device.find(device); found != pools.by_device.end()) return found->second;
  std::map<int, cudaMemPool_t> entry{{device, nullptr}};  // First, so that a new pool cannot be lost.
  if (supports(cudaDevAttrMemoryPoolsSupported, device)) entry[device] = make_pool(device);
  return pools.by_device.insert(entry.extract(device)).position->second;
}

bool has_device_pool() noexcept {
  int device = 0;
  return succeeded(cudaGetDevice(&device)) && has_pool(device);
}

void free_if_pooled(void* memory, int device) {
  if (!has_pool(device)) return;
  CUcontext context = nullptr;
  const bool needs_context = driver::calls().current_context(&context) == CUDA_SUCCESS && context == nullptr;
  if (needs_context && !succeeded(cudaSetDevice(device))) return;
  succeeded(cudaFree(memory));
  if (needs_context) driver::calls().pop_context(&context);
}

}  // namespace ferry::detail
