#pragma once

#include <cuda_runtime_api.h>

namespace ferry::detail {

[[noreturn]] void throw_cuda(cudaError_t status, const char* doing);

/// Turns a failure into a `ferry::error`. `doing` completes "while ...".
inline void check(cudaError_t status, const char* doing) {
  if (status != cudaSuccess) [[unlikely]]
    throw_cuda(status, doing);
}

/// For clean-up, where nothing can be done about a failure but keep it from the user's next `cudaGetLastError`.
inline bool succeeded(cudaError_t status) noexcept {
  if (status != cudaSuccess) cudaGetLastError();
  return status == cudaSuccess;
}

int current_device();

bool supports(cudaDeviceAttr feature, int device);

}  // namespace ferry::detail
