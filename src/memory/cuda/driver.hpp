#pragma once

#include <cudaTypedefs.h>

#include <algorithm>
#include <array>
#include <cstddef>

#include "memory/cuda/runtime.hpp"
#include "support/address.hpp"

namespace ferry::detail {

/// The driver's functions that the runtime has no counterpart of. They are found through the runtime, so that a program
/// links and starts on a machine with no driver.
class driver {
 public:
  /// Throws `no_device`.
  static const driver& calls() {
    static const driver found;
    return found;
  }

  /// Zeros for an unknown address. The call does not fail for one, which compute-sanitizer would report.
  template <std::size_t Count>
  [[nodiscard]] std::array<address, Count> ask(std::array<CUpointer_attribute, Count> questions, address place) const {
    std::array<address, Count> answers{};
    std::array<void*, Count> places{};
    std::ranges::transform(answers, places.begin(), [](address& answer) { return &answer; });
    return attributes(Count, questions.data(), places.data(), place) == CUDA_SUCCESS ? answers : decltype(answers){};
  }

  [[nodiscard]] address ask(CUpointer_attribute question, address place) const {
    return ask(std::array{question}, place).front();
  }

  PFN_cuCtxGetCurrent_v4000 current_context = find<decltype(current_context)>("cuCtxGetCurrent");
  PFN_cuCtxSetCurrent_v4000 set_context = find<decltype(set_context)>("cuCtxSetCurrent");
  PFN_cuCtxPushCurrent_v4000 push_context = find<decltype(push_context)>("cuCtxPushCurrent");
  PFN_cuCtxPopCurrent_v4000 pop_context = find<decltype(pop_context)>("cuCtxPopCurrent");
  PFN_cuCtxGetId_v12000 context_id = find<decltype(context_id)>("cuCtxGetId");
  PFN_cuDevicePrimaryCtxGetState_v7000 primary_state = find<decltype(primary_state)>("cuDevicePrimaryCtxGetState");
  PFN_cuDevicePrimaryCtxRetain_v7000 retain_primary = find<decltype(retain_primary)>("cuDevicePrimaryCtxRetain");
  PFN_cuDevicePrimaryCtxRelease_v11000 release_primary = find<decltype(release_primary)>("cuDevicePrimaryCtxRelease");
  PFN_cuMemGetAddressRange_v3020 address_range = find<decltype(address_range)>("cuMemGetAddressRange");
  PFN_cuPointerGetAttributes_v7000 attributes = find<decltype(attributes)>("cuPointerGetAttributes");

 private:
  template <class Function>
  static Function find(const char* name) {
    constexpr unsigned cuda_12 = 12000;
    void* found = nullptr;
    check(cudaGetDriverEntryPointByVersion(name, &found, cuda_12, cudaEnableDefault), "looking for a driver function");
    if (found == nullptr) throw_cuda(cudaErrorSymbolNotFound, "looking for a driver function");
    return reinterpret_cast<Function>(found);
  }
};

/// The driver and the runtime number their errors alike.
inline void check(CUresult status, const char* doing) { check(static_cast<cudaError_t>(status), doing); }

}  // namespace ferry::detail
