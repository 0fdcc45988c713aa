#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace ferry::detail {

/// How much freed memory a pool keeps for later allocations.
inline constexpr std::uint64_t pool_kept_bytes = std::uint64_t{256} << 20;

/// ferry's own stream-ordered pool on the current device, which the first call makes. Null if the device has no pools.
/// It and its allocations belong to no context, and so outlive `cudaDeviceReset`.
cudaMemPool_t device_pool();

/// Whether `device_pool` has made one on the current device.
bool has_device_pool() noexcept;

/// For memory that a stream allocated on `device`, in a context that has ended. Any context may be current, or none.
void free_if_pooled(void* memory, int device);

}  // namespace ferry::detail
