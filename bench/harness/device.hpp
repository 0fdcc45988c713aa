#pragma once

// What the baselines and checks need from CUDA. Without nvcc, ordinary memory stands in, to try out the harness.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>

#include <ferry/ferry.hpp>

namespace bench {

/// Sums `job(i)` for i below `count`. Little jobs wake no threads.
template <class Job>
std::uint64_t sum_on_host(std::size_t count, const Job& job) {
  std::uint64_t sum = 0;
#pragma omp parallel for reduction(+ : sum) if (count > 10000)
  for (std::size_t i = 0; i < count; ++i) sum += job(i);
  return sum;
}

using buffer = std::unique_ptr<std::byte, void (*)(void*)>;

inline buffer pageable_buffer(std::size_t bytes) { return {static_cast<std::byte*>(std::malloc(bytes)), std::free}; }

#ifdef __CUDACC__

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

inline ferry::options default_options() { return {}; }

inline std::string device_name() {
  check(cudaFree(nullptr));
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, 0));
  return properties.name;
}

inline buffer device_buffer(std::size_t bytes) {
  std::byte* memory = nullptr;
  check(cudaMalloc(&memory, bytes));
  return {memory, [](void* block) { cudaFree(block); }};
}

inline buffer pinned_buffer(std::size_t bytes) {
  std::byte* memory = nullptr;
  check(cudaMallocHost(&memory, bytes));
  return {memory, [](void* block) { cudaFreeHost(block); }};
}

inline void copy_up(void* to, const void* from, std::size_t bytes) {
  check(cudaMemcpy(to, from, bytes, cudaMemcpyHostToDevice));
}

/// From pinned memory, on the calling thread's own stream.
inline void start_copy_up(void* to, const void* from, std::size_t bytes) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, cudaStreamPerThread));
}

/// A thread's first call makes its stream.
inline void ready_own_stream() { check(cudaStreamSynchronize(cudaStreamPerThread)); }

inline void copy_down(void* to, const void* from, std::size_t bytes) {
  check(cudaMemcpy(to, from, bytes, cudaMemcpyDeviceToHost));
}

/// Copies `width` bytes from each of `count` places.
inline void copy_column_down(void* to, std::size_t to_step, const void* from, std::size_t from_step, std::size_t width,
                             std::size_t count) {
  check(cudaMemcpy2D(to, to_step, from, from_step, width, count, cudaMemcpyDeviceToHost));
}

inline void set_device_heap(std::size_t bytes) { check(cudaDeviceSetLimit(cudaLimitMallocHeapSize, bytes)); }

/// A copy from pageable memory may return before its bytes have arrived.
inline void wait_for_device() { check(cudaDeviceSynchronize()); }

template <class Job>
__global__ void run_kernel(std::size_t count, Job job) {
  const std::size_t i = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  if (i < count) job(i);
}

template <class Job>
void run_on_device(std::size_t count, const Job& job) {
  constexpr unsigned block = 256;
  run_kernel<<<static_cast<unsigned>(count / block) + 1, block>>>(count, job);
  check(cudaGetLastError());
  wait_for_device();
}

template <class Job>
__global__ void sum_kernel(std::size_t count, Job job, unsigned long long* total) {
  std::uint64_t sum = 0;
  const std::size_t threads = std::size_t{gridDim.x} * blockDim.x;
  for (std::size_t i = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x; i < count; i += threads) sum += job(i);
  if (sum != 0) atomicAdd(total, static_cast<unsigned long long>(sum));
}

template <class Job>
std::uint64_t sum_on_device(std::size_t count, const Job& job) {
  static auto* const total = reinterpret_cast<unsigned long long*>(device_buffer(sizeof(std::uint64_t)).release());
  constexpr unsigned block = 64;
  const auto blocks = static_cast<unsigned>(std::min<std::size_t>((count / block) + 1, 4096));
  check(cudaMemset(total, 0, sizeof(*total)));
  sum_kernel<<<blocks, block>>>(count, job, total);
  check(cudaGetLastError());
  std::uint64_t sum = 0;
  copy_down(&sum, total, sizeof(sum));
  return sum;
}

#else

inline ferry::options default_options() { return {.memory = ferry::host_memory()}; }
inline std::string device_name() { return "the host target (no GPU)"; }
inline buffer device_buffer(std::size_t bytes) { return pageable_buffer(bytes); }
inline buffer pinned_buffer(std::size_t bytes) { return pageable_buffer(bytes); }
inline void copy_up(void* to, const void* from, std::size_t bytes) { std::memcpy(to, from, bytes); }
inline void start_copy_up(void* to, const void* from, std::size_t bytes) { std::memcpy(to, from, bytes); }
inline void copy_down(void* to, const void* from, std::size_t bytes) { std::memcpy(to, from, bytes); }
inline void set_device_heap(std::size_t /*bytes*/) {}
inline void ready_own_stream() {}
inline void wait_for_device() {}

inline void copy_column_down(void* to, std::size_t to_step, const void* from, std::size_t from_step, std::size_t width,
                             std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    std::memcpy(static_cast<char*>(to) + (i * to_step), static_cast<const char*>(from) + (i * from_step), width);
  }
}

template <class Job>
void run_on_device(std::size_t count, const Job& job) {
  for (std::size_t i = 0; i < count; ++i) job(i);
}

template <class Job>
std::uint64_t sum_on_device(std::size_t count, const Job& job) {
  return sum_on_host(count, job);
}

#endif

inline void ready_streams() {
#pragma omp parallel
  ready_own_stream();
}

}  // namespace bench
