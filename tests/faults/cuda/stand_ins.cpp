// One stand-in for each CUDA call that ferry makes here. options.cmake reads their names from this file.

#include "faults/cuda/stand_ins.hpp"

#include <atomic>
#include <cstring>
#include <mutex>
#include <span>
#include <string_view>
#include <utility>

#include "faults/cuda/simulation.hpp"
#include "faults/injection.hpp"
#include "memory/cuda/gather.hpp"
#include "memory/cuda/runtime.hpp"

#pragma GCC diagnostic ignored "-Wunused-parameter"

namespace ferry::test {
namespace {

constexpr cudaError_t no_memory = cudaErrorMemoryAllocation;
constexpr cudaError_t other = cudaErrorUnknown;

thread_local cudaError_t last_error = cudaSuccess;
std::atomic<bool> real_gpu_in_use = false;

bool frees_device_memory(std::string_view name, const auto&... /*arguments*/) { return name == "cudaFreeAsync"; }
bool frees_device_memory(std::string_view name, void* const& memory) { return name == "cudaFree" && memory != nullptr; }

template <class... Parameters>
cudaError_t dispatch(const char* name, cudaError_t failure, cudaError_t (*real)(Parameters...),
                     cudaError_t (*simulated)(Parameters...), Parameters... arguments) {
  ++ledger.calls;
  if (must_fail(Call::cuda, name, failure == no_memory)) return last_error = failure;
  const Exemption inside_cuda;
  std::unique_lock<std::mutex> lock;
  if (Simulation::active() != nullptr) lock = std::unique_lock(Simulation::active()->mutex);
  if (lock && !std::string_view(name).ends_with("etDevice")) Simulation::active()->device();  // It would start GPU 0.
  const cudaError_t status = lock ? simulated(arguments...) : real(arguments...);
  if (!lock && status == cudaSuccess) real_gpu_in_use = true;
  if (lock && status != cudaSuccess && status != cudaErrorNotReady) last_error = status;
  if (status == cudaSuccess && std::string_view(name).starts_with("cudaMalloc")) ++ledger.live_allocations;
  if (status == cudaSuccess && frees_device_memory(name, arguments...)) --ledger.live_allocations;
  return status;
}

Simulation& gpu() { return *Simulation::active(); }

template <class Result, class Value>
cudaError_t answer(Result* result, Value value) {
  *result = static_cast<Result>(value);
  return cudaSuccess;
}

template <class Work>
cudaError_t enqueue(cudaStream_t stream, Work work) {
  gpu().stream_here(stream).queued.emplace_back(work);
  return cudaSuccess;
}

void gather(std::span<const detail::extent> extents, std::byte* staging, detail::direction way) {
  for (const detail::extent& moved : extents) {
    for (std::size_t row = 0; row != moved.rows; ++row) {
      std::byte* const far = gpu().resolve(detail::bytes_at(moved.device + (row * moved.stride)), moved.bytes);
      std::byte* const near = staging + moved.staged + (row * moved.bytes);
      const bool up = way == detail::direction::to_device;
      std::memcpy(up ? far : near, up ? near : far, moved.bytes);
    }
  }
}

}  // namespace

#define AFTER_COMMA(...) __VA_OPT__(, ) __VA_ARGS__

/// The body that follows is the call on a simulated GPU.
#define STAND_IN(name, failure, parameters, arguments)                                      \
  extern "C" cudaError_t __real_##name parameters;                                          \
  static cudaError_t simulated_##name parameters;                                           \
  extern "C" cudaError_t __wrap_##name parameters {                                         \
    return dispatch(#name, failure, __real_##name, simulated_##name AFTER_COMMA arguments); \
  }                                                                                         \
  static cudaError_t simulated_##name parameters

// Devices and threads.

STAND_IN(cudaGetDevice, other, (int* device), (device)) { return answer(device, Simulation::current()); }

STAND_IN(cudaSetDevice, other, (int device), (device)) {
  gpu().select(device);
  return cudaSuccess;
}

STAND_IN(cudaDeviceGetAttribute, other, (int* value, cudaDeviceAttr asked, int device), (value, asked, device)) {
  if (asked == cudaDevAttrHostRegisterSupported) return answer(value, gpu().device().registers_host_memory);
  return answer(value, asked != cudaDevAttrMemoryPoolsSupported || gpu().device().has_pools);
}

STAND_IN(cudaMemGetInfo, other, (size_t* free, size_t* total), (free, total)) {
  *free = *total = size_t{8} << 30;
  return cudaSuccess;
}

STAND_IN(cudaThreadExchangeStreamCaptureMode, other, (cudaStreamCaptureMode * mode), (mode)) { return cudaSuccess; }

extern "C" cudaError_t __real_cudaGetLastError();
extern "C" cudaError_t __wrap_cudaGetLastError() {
  if (last_error != cudaSuccess || Simulation::active() != nullptr) return std::exchange(last_error, cudaSuccess);
  return __real_cudaGetLastError();
}

// Device memory.

STAND_IN(cudaMalloc, no_memory, (void** memory, size_t bytes), (memory, bytes)) {
  *memory = gpu().allocate(bytes);
  gpu().device().context.plain_allocations.insert(detail::address_of(*memory));
  return cudaSuccess;
}

STAND_IN(cudaMallocFromPoolAsync, no_memory, (void** memory, size_t bytes, cudaMemPool_t pool, cudaStream_t stream),
         (memory, bytes, pool, stream)) {
  return answer(memory, gpu().allocate(bytes));
}

STAND_IN(cudaFree, other, (void* memory), (memory)) {
  gpu().select(Simulation::current());
  if (memory != nullptr) gpu().free(memory);
  return cudaSuccess;
}

STAND_IN(cudaFreeAsync, other, (void* memory, cudaStream_t stream), (memory, stream)) {
  return gpu().device().has_pools ? enqueue(stream, [=] { gpu().free(memory); }) : cudaErrorNotSupported;
}

STAND_IN(cudaMemPoolCreate, no_memory, (cudaMemPool_t * pool, const cudaMemPoolProps* wanted), (pool, wanted)) {
  return answer(pool, static_cast<void*>(&++gpu().device().pools));
}

STAND_IN(cudaMemPoolSetAttribute, other, (cudaMemPool_t pool, cudaMemPoolAttr name, void* value), (pool, name, value)) {
  return cudaSuccess;
}

STAND_IN(cudaMemPoolDestroy, other, (cudaMemPool_t pool), (pool)) {
  --gpu().device().pools;
  return cudaSuccess;
}

STAND_IN(cudaPointerGetAttributes, other, (cudaPointerAttributes * found, const void* place), (found, place)) {
  // Pages that an earlier test pinned on a real GPU must not pass for free ones.
  if (!real_gpu_in_use || __real_cudaPointerGetAttributes(found, place) != cudaSuccess) *found = {};
  if (gpu().is_pinned(place)) found->type = cudaMemoryTypeHost;
  if (gpu().allocation_at(detail::address_of(place)).size() != 0) {
    found->type = cudaMemoryTypeDevice;
    found->device = gpu().owner_of(detail::address_of(place));
  }
  return cudaSuccess;
}

extern "C" cudaError_t __wrap_cudaMallocManaged(void** memory, size_t bytes, unsigned /*flags*/) {
  ++ledger.managed_requests;
  return __wrap_cudaMalloc(memory, bytes);
}

#if CUDART_VERSION >= 13000
extern "C" cudaError_t __wrap_cudaMemPrefetchAsync(const void* memory, size_t bytes, cudaMemLocation location,
                                                   unsigned /*flags*/, cudaStream_t stream) {
  const int device = location.id;
#else
extern "C" cudaError_t __wrap_cudaMemPrefetchAsync(const void* memory, size_t bytes, int device, cudaStream_t stream) {
#endif
  if (must_fail(Call::cuda, "cudaMemPrefetchAsync", false)) return last_error = other;
  ledger.last_prefetch = {memory, bytes, device, stream};
  return cudaSuccess;
}

// Pinned memory.

STAND_IN(cudaHostRegister, no_memory, (void* page, size_t bytes, unsigned flags), (page, bytes, flags)) {
  if (!gpu().device().registers_host_memory) return cudaErrorNotSupported;
  if (gpu().is_pinned(page)) return cudaErrorHostMemoryAlreadyRegistered;
  gpu().device().context.pinned.emplace(page, bytes);
  return cudaSuccess;
}

STAND_IN(cudaHostUnregister, other, (void* page), (page)) {
  return gpu().device().context.pinned.erase(page) == 1 ? cudaSuccess : cudaErrorHostMemoryNotRegistered;
}

STAND_IN(cudaHostAlloc, no_memory, (void** page, size_t bytes, unsigned flags), (page, bytes, flags)) {
  *page = gpu().device().context.host_allocations.emplace_back(bytes).data();
  gpu().device().context.pinned.emplace(*page, bytes);
  return cudaSuccess;
}

STAND_IN(cudaFreeHost, other, (void* page), (page)) { return simulated_cudaHostUnregister(page); }

STAND_IN(cudaHostGetDevicePointer, other, (void** mapped, void* page, unsigned flags), (mapped, page, flags)) {
  return answer(mapped, page);
}

// Queued work.

STAND_IN(cudaMemcpyAsync, other, (void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream),
         (to, from, bytes, kind, stream)) {
  return enqueue(stream, [=] { std::memcpy(gpu().resolve(to, bytes), gpu().resolve(from, bytes), bytes); });
}

STAND_IN(cudaMemsetAsync, other, (void* to, int value, size_t bytes, cudaStream_t stream), (to, value, bytes, stream)) {
  return enqueue(stream, [=] { std::memset(gpu().resolve(to, bytes), value, bytes); });
}

// The only kernel that these tests make ferry launch is the one in gather.cu.
STAND_IN(cudaLaunchKernel, other,
         (const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared, cudaStream_t stream),
         (kernel, grid, block, arguments, shared, stream)) {
  const std::span extents(*static_cast<const detail::extent**>(arguments[0]), *static_cast<size_t*>(arguments[1]));
  std::byte* const staging = *static_cast<std::byte**>(arguments[2]);
  const auto way = *static_cast<detail::direction*>(arguments[3]);
  return enqueue(stream, [=] { gather(extents, staging, way); });
}

// Streams and events.

STAND_IN(cudaStreamCreateWithFlags, no_memory, (cudaStream_t * stream, unsigned flags), (stream, flags)) {
  auto& made = gpu().device().context.streams.emplace_back(Simulation::Stream{Simulation::current()});
  return answer(stream, static_cast<void*>(&made));
}

STAND_IN(cudaStreamIsCapturing, other, (cudaStream_t stream, cudaStreamCaptureStatus* status), (stream, status)) {
  gpu().stream(stream);
  return answer(status, cudaStreamCaptureStatusNone);
}

STAND_IN(cudaStreamSynchronize, other, (cudaStream_t stream), (stream)) {
  gpu().stream(stream).run_until(gpu().stream(stream).end());
  return cudaSuccess;
}

STAND_IN(cudaDeviceSynchronize, other, (), ()) {
  for (Simulation::Stream& each : gpu().device().context.streams) each.run_until(each.end());
  return cudaSuccess;
}

STAND_IN(cudaEventCreateWithFlags, no_memory, (cudaEvent_t * event, unsigned flags), (event, flags)) {
  return answer(event, static_cast<void*>(&gpu().device().context.events.emplace_back()));
}

STAND_IN(cudaEventRecord, other, (cudaEvent_t event, cudaStream_t stream), (event, stream)) {
  Simulation::Stream& marked = gpu().stream_here(stream);
  gpu().event(event) = {&marked, marked.end()};
  return cudaSuccess;
}

STAND_IN(cudaEventQuery, other, (cudaEvent_t event), (event)) {
  const auto [stream, position] = gpu().event(event);
  return stream == nullptr || stream->finished >= position ? cudaSuccess : cudaErrorNotReady;
}

STAND_IN(cudaEventSynchronize, other, (cudaEvent_t event), (event)) {
  if (const auto [stream, position] = gpu().event(event); stream != nullptr) stream->run_until(position);
  return cudaSuccess;
}

bool stand_ins_are_linked() {
  // Volatile, since a compiler takes two functions' addresses to differ.
  auto* const volatile linked = &cudaMallocManaged;
  const Simulation no_real_calls;
  const long before = ledger.calls;
  return linked == &__wrap_cudaMallocManaged && detail::current_device() == Simulation::current() &&
         ledger.calls > before;
}

}  // namespace ferry::test
