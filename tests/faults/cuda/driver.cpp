// The driver's functions, which ferry looks up once. Each stand-in asks the simulation if there is one.

#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>

#include <array>
#include <cstddef>
#include <mutex>
#include <string_view>
#include <utility>

#include "faults/cuda/simulation.hpp"

extern "C" decltype(cudaGetDriverEntryPointByVersion) __real_cudaGetDriverEntryPointByVersion;

namespace ferry::test {
namespace {

template <class Function>
Function real(const char* name) {
  void* found = nullptr;
  __real_cudaGetDriverEntryPointByVersion(name, &found, 12000, cudaEnableDefault, nullptr);
  return reinterpret_cast<Function>(found);
}

CUresult context_id(CUcontext context, unsigned long long* id) {
  Simulation* const gpu = Simulation::active();
  if (gpu == nullptr) {
    static const auto call = real<PFN_cuCtxGetId_v12000>("cuCtxGetId");
    return call != nullptr ? call(context, id) : CUDA_ERROR_NOT_INITIALIZED;
  }
  const std::scoped_lock lock(gpu->mutex);
  *id = gpu->device_of(context).context.id;
  return *id != 0 ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult current_context(CUcontext* context) {
  Simulation* const gpu = Simulation::active();
  if (gpu == nullptr) {
    static const auto call = real<PFN_cuCtxGetCurrent_v4000>("cuCtxGetCurrent");
    return call != nullptr ? call(context) : CUDA_ERROR_NOT_INITIALIZED;
  }
  *context = Simulation::handle_of(Simulation::current());
  return CUDA_SUCCESS;
}

CUresult set_context(CUcontext context) {
  if (Simulation::active() == nullptr) {
    static const auto call = real<PFN_cuCtxSetCurrent_v4000>("cuCtxSetCurrent");
    return call(context);
  }
  Simulation::current() = Simulation::ordinal_of(context);
  return CUDA_SUCCESS;
}

thread_local std::array<int, 8> pushed_from;
thread_local std::size_t pushed = 0;

CUresult push_context(CUcontext context) {
  if (Simulation::active() == nullptr) {
    static const auto call = real<PFN_cuCtxPushCurrent_v4000>("cuCtxPushCurrent");
    return call(context);
  }
  pushed_from.at(pushed++) = std::exchange(Simulation::current(), Simulation::ordinal_of(context));
  return CUDA_SUCCESS;
}

CUresult pop_context(CUcontext* context) {
  if (Simulation::active() == nullptr) {
    static const auto call = real<PFN_cuCtxPopCurrent_v4000>("cuCtxPopCurrent");
    return call(context);
  }
  *context = Simulation::handle_of(std::exchange(Simulation::current(), pushed != 0 ? pushed_from.at(--pushed) : 0));
  return CUDA_SUCCESS;
}

CUresult retain_primary(CUcontext* context, CUdevice device) {
  if (Simulation::active() == nullptr) {
    static const auto call = real<PFN_cuDevicePrimaryCtxRetain_v7000>("cuDevicePrimaryCtxRetain");
    return call(context, device);
  }
  *context = Simulation::handle_of(device);
  return CUDA_SUCCESS;
}

CUresult release_primary(CUdevice device) {
  if (Simulation::active() != nullptr) return CUDA_SUCCESS;
  static const auto call = real<PFN_cuDevicePrimaryCtxRelease_v11000>("cuDevicePrimaryCtxRelease");
  return call(device);
}

CUresult context_state(CUdevice device, unsigned* flags, int* active) {
  Simulation* const gpu = Simulation::active();
  if (gpu == nullptr) {
    static const auto call = real<PFN_cuDevicePrimaryCtxGetState_v7000>("cuDevicePrimaryCtxGetState");
    return call(device, flags, active);
  }
  const std::scoped_lock lock(gpu->mutex);
  *active = gpu->device_of(Simulation::handle_of(device)).context.id != 0 ? 1 : 0;
  return CUDA_SUCCESS;
}

CUresult pointer_attributes(unsigned count, CUpointer_attribute* questions, void** answers, CUdeviceptr place) {
  Simulation* const gpu = Simulation::active();
  if (gpu == nullptr) {
    static const auto call = real<PFN_cuPointerGetAttributes_v7000>("cuPointerGetAttributes");
    return call(count, questions, answers, place);
  }
  const std::scoped_lock lock(gpu->mutex);
  const detail::interval found = gpu->allocation_at(place);
  for (unsigned i = 0; i != count && found.size() != 0; ++i) {
    CUdeviceptr& answer = *static_cast<CUdeviceptr*>(answers[i]);
    answer = place;
    if (questions[i] == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR) answer = found.begin;
    if (questions[i] == CU_POINTER_ATTRIBUTE_RANGE_SIZE) answer = found.size();
    if (questions[i] == CU_POINTER_ATTRIBUTE_CONTEXT)
      answer = detail::address_of(Simulation::handle_of(gpu->owner_of(place)));
  }
  return CUDA_SUCCESS;
}

CUresult address_range(CUdeviceptr* first, std::size_t* bytes, CUdeviceptr place) {
  Simulation* const gpu = Simulation::active();
  if (gpu == nullptr) {
    static const auto call = real<PFN_cuMemGetAddressRange_v3020>("cuMemGetAddressRange");
    return call(first, bytes, place);
  }
  const std::scoped_lock lock(gpu->mutex);
  const detail::interval found = gpu->allocation_at(place);
  *first = found.begin;
  *bytes = found.size();
  return found.size() != 0 ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

}  // namespace

extern "C" cudaError_t __wrap_cudaGetDriverEntryPointByVersion(const char* symbol, void** found, unsigned version,
                                                               unsigned long long flags,
                                                               cudaDriverEntryPointQueryResult* result) {
  const std::string_view name = symbol;
  *found = nullptr;
  if (name == "cuCtxGetCurrent") *found = reinterpret_cast<void*>(&current_context);
  if (name == "cuDevicePrimaryCtxGetState") *found = reinterpret_cast<void*>(&context_state);
  if (name == "cuCtxSetCurrent") *found = reinterpret_cast<void*>(&set_context);
  if (name == "cuCtxPushCurrent") *found = reinterpret_cast<void*>(&push_context);
  if (name == "cuCtxPopCurrent") *found = reinterpret_cast<void*>(&pop_context);
  if (name == "cuDevicePrimaryCtxRetain") *found = reinterpret_cast<void*>(&retain_primary);
  if (name == "cuDevicePrimaryCtxRelease") *found = reinterpret_cast<void*>(&release_primary);
  if (name == "cuCtxGetId") *found = reinterpret_cast<void*>(&context_id);
  if (name == "cuPointerGetAttributes") *found = reinterpret_cast<void*>(&pointer_attributes);
  if (name == "cuMemGetAddressRange") *found = reinterpret_cast<void*>(&address_range);
  return *found != nullptr ? cudaSuccess
                           : __real_cudaGetDriverEntryPointByVersion(symbol, found, version, flags, result);
}

}  // namespace ferry::test
