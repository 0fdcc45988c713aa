#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

namespace ferry::detail {

/// `cudaMalloc` in the current context. That takes longer than a small upload, so small blocks that were freed are used
/// again.
cudaError_t allocate_block(void** memory, std::size_t bytes);

/// Nothing may be using the block, or have ended its context. Any context may be current.
void free_block(void* memory, std::size_t bytes) noexcept;

}  // namespace ferry::detail
