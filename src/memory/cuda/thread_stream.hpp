#pragma once

#include <cuda_runtime_api.h>

#include <atomic>
#include <cstdint>

namespace ferry::detail {

/// `cudaStreamPerThread` is another stream on each thread, and no thread can name another's. So once a second thread
/// has used a mirror on it, every call waits for the device, as with no stream.
class thread_stream {
 public:
  /// What the calling thread must order its call on, if it was asked to use `stream`.
  cudaStream_t resolve(cudaStream_t stream) {
    if (stream != cudaStreamPerThread) return stream;
    std::uint64_t user = nobody;
    if (user_.compare_exchange_strong(user, this_thread()) || user == this_thread()) return stream;
    user_ = several;
    return nullptr;
  }

 private:
  static constexpr std::uint64_t nobody = 0;
  static constexpr std::uint64_t several = UINT64_MAX;

  /// Unlike a `std::thread::id`, it does not pass to a later thread.
  static std::uint64_t this_thread() {
    static std::atomic<std::uint64_t> threads = 0;
    thread_local const std::uint64_t number = ++threads;
    return number;
  }

  std::atomic<std::uint64_t> user_ = nobody;
};

}  // namespace ferry::detail
