#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstdint>

#include "support/address.hpp"

namespace ferry::detail {

/// A CUDA context: a device's primary one, which `cudaDeviceReset` ends, or one of the user's. This may outlive it.
class gpu_context {
 public:
  /// The calling thread's. If it has none, that of its current device is started, as for any call of the runtime.
  static gpu_context current();

  /// The id of the calling thread's, but 0 rather than start one. For use after `current` has succeeded.
  static std::uint64_t current_id() noexcept;

  /// Never that of another context, whereas handles are used again.
  [[nodiscard]] std::uint64_t id() const { return id_; }
  [[nodiscard]] CUcontext handle() const { return handle_; }
  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] bool is_primary() const { return witness_ == 0; }

  /// False once it has been reset or destroyed. Throws if a kernel's fault has broken it.
  [[nodiscard]] bool exists() const;

 private:
  gpu_context(CUcontext handle, std::uint64_t id, int device);

  CUcontext handle_;
  std::uint64_t id_;
  int device_;

  /// A destroyed context's handle may not even be asked about. So one of the user's holds a small allocation, which
  /// goes when it does.
  address witness_ = 0;
  std::uint64_t witness_id_ = 0;
};

/// Keeps this thread's calls from breaking a graph capture on another stream. It starts a context if none is current.
class relaxed_capture {
 public:
  relaxed_capture();
  relaxed_capture(const relaxed_capture&) = delete;
  relaxed_capture& operator=(const relaxed_capture&) = delete;
  ~relaxed_capture();

 private:
  cudaStreamCaptureMode before_ = cudaStreamCaptureModeRelaxed;
};

/// Encloses every use of a context, which must exist, and leaves a user's thread as it was. On a thread with no
/// context, any call of the runtime outside one would start a context on GPU 0.
class context_scope {
 public:
  explicit context_scope(const gpu_context& context) : current_(context.handle()) {}

 private:
  /// `cudaSetDevice` would replace a context of the user's, and could not go back to having none.
  class pushed {
   public:
    explicit pushed(CUcontext context);
    pushed(const pushed&) = delete;
    pushed& operator=(const pushed&) = delete;
    ~pushed();

   private:
    bool must_pop_ = false;
  };

  pushed current_;
  relaxed_capture capture_;
};

}  // namespace ferry::detail
