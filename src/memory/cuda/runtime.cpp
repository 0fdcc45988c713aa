#include "memory/cuda/runtime.hpp"

#include <string>

#include <ferry/error.hpp>

#include "memory/target.hpp"

namespace ferry::detail {
namespace {

const char* fix_for(cudaError_t status) {
  switch (status) {
    case cudaErrorMemoryAllocation:
      return "Free some memory, and call again.";
    case cudaErrorStreamCaptureImplicit:
    case cudaErrorStreamCaptureUnsupported:
      return "While any stream is capturing a graph, give ferry another stream in its options.";
    case cudaErrorContextIsDestroyed:
      return "Make a live context current on this thread.";
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorUnsupportedPtxVersion:
      return "Build ferry with this GPU's architecture in FERRY_CUDA_ARCHITECTURES.";
    default:
      return "CUDA reports a kernel's fault at the next call that waits, so look first at the kernels launched before "
             "this one, under compute-sanitizer.";
  }
}

}  // namespace

void throw_cuda(cudaError_t status, const char* doing) {
  cudaGetLastError();
  const std::string cause = std::string(cudaGetErrorString(status)) + " (" + cudaGetErrorName(status) + ')';
  switch (status) {
    case cudaErrorInitializationError:
      throw_no_device((cause + ", as in a child that was forked after CUDA had started").c_str());
    case cudaErrorNoDevice:
    case cudaErrorDevicesUnavailable:
    case cudaErrorInsufficientDriver:
    case cudaErrorStubLibrary:
    case cudaErrorSystemDriverMismatch:
    case cudaErrorSystemNotReady:
    case cudaErrorCompatNotSupportedOnDevice:
      throw_no_device(cause.c_str());
    default:
      throw error(status == cudaErrorMemoryAllocation ? errc::out_of_memory : errc::cuda,
                  cause + " while " + doing + "\n  fix: " + fix_for(status));
  }
}

int current_device() {
  int device = 0;
  check(cudaGetDevice(&device), "asking for the current device");
  return device;
}

bool supports(cudaDeviceAttr feature, int device) {
  int supported = 0;
  check(cudaDeviceGetAttribute(&supported, feature, device), "asking what the device supports");
  return supported != 0;
}

}  // namespace ferry::detail
