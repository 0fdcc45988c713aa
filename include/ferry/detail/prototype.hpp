#pragma once

// No language feature gives the address of a vtable, so ferry reads it from a prototype: one object of the class,
// built once on the device. Each .cu file that describes a virtual class enrols a way to build it there.

#include <cstddef>
#include <new>
#include <type_traits>
#include <typeinfo>

#include <ferry/detail/unit.hpp>

namespace ferry::detail {

/// How one translation unit builds a prototype of one class. It is enrolled for as long as it lives.
class prototype_maker {
 public:
  struct outcome {
    const char* complaint = nullptr;  ///< CUDA's, if it failed.
    bool out_of_memory = false;
  };

  /// Fills `bytes` with a prototype's, unless no constructor runs on the device.
  using device_builder = outcome (*)(void* bytes);

  /// Gives a prototype that lives until the program ends, or null if there is no constructor to use.
  using host_builder = const void* (*)();

  prototype_maker(const std::type_info& of, const void* in_unit, device_builder device, host_builder host) noexcept;
  prototype_maker(const prototype_maker&) = delete;
  prototype_maker& operator=(const prototype_maker&) = delete;
  ~prototype_maker();

  const std::type_info* type;
  const void* unit;
  device_builder on_device;
  host_builder on_host;
  prototype_maker* next = nullptr;
};

#ifdef __CUDACC__

enum class built_by : char { default_constructor, copy_of_zeros };

/// No trait says where a constructor can run. One that cannot throw is likely the compiler's own, which runs on both
/// sides and has no effects, so it goes first.
template <class T>
inline constexpr bool copy_first =
    std::is_copy_constructible_v<T> &&
    (!std::is_default_constructible_v<T> ||
     (std::is_nothrow_copy_constructible_v<T> && !std::is_nothrow_default_constructible_v<T>));

#pragma nv_exec_check_disable
template <class T, built_by Way>
__host__ __device__ void construct(void* place, const void* zeros) {
  if constexpr (Way == built_by::default_constructor) {
    ::new (place) T;
  } else {
    ::new (place) T(*static_cast<const T*>(zeros));
  }
}

template <class T>
struct prototype_site {
  alignas(T) std::byte object[sizeof(T)];
  alignas(T) std::byte zeros[sizeof(T)];
  bool built;
};

namespace {  // NOLINT(misc-anonymous-namespace-in-header): each file needs its own kernels

/// nvcc drops a call to a host-only constructor, or the whole body with it. Either way `built` stays false.
template <class T, built_by Way>
__global__ void build_prototype(prototype_site<T>* site) {
  if (site->built) return;
  construct<T, Way>(site->object, site->zeros);
  site->built = *reinterpret_cast<void* const volatile*>(site->object) != nullptr;
}

template <class T>
struct prototypes {
  static prototype_maker::outcome on_device(void* bytes) {
    const cudaError_t status = build(bytes);
    if (status == cudaSuccess) return {};
    cudaGetLastError();  // It is thrown instead.
    return {cudaGetErrorString(status), status == cudaErrorMemoryAllocation};
  }

  static cudaError_t build(void* bytes) {
    cudaError_t status = cudaSuccess;
    const auto succeeds = [&](cudaError_t result) {
      if (status == cudaSuccess) status = result;
      return status == cudaSuccess;
    };
    cudaStream_t stream = nullptr;
    if (!succeeds(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking))) return status;
    // Only a pool frees without waiting for other streams.
    int device = 0;
    int has_pools = 0;
    prototype_site<T>* site = nullptr;
    if (succeeds(cudaGetDevice(&device)) &&
        succeeds(cudaDeviceGetAttribute(&has_pools, cudaDevAttrMemoryPoolsSupported, device)) &&
        succeeds(has_pools != 0 ? cudaMallocAsync(&site, sizeof(*site), stream) : cudaMalloc(&site, sizeof(*site)))) {
      const auto launch = [&](void (*kernel)(prototype_site<T>*)) {
        void* arguments[] = {static_cast<void*>(&site)};
        if (status == cudaSuccess) status = cudaLaunchKernel(kernel, 1, 1, arguments, 0, stream);
      };
      succeeds(cudaMemsetAsync(site, 0, sizeof(*site), stream));
      if constexpr (copy_first<T>) launch(build_prototype<T, built_by::copy_of_zeros>);
      if constexpr (std::is_default_constructible_v<T>) launch(build_prototype<T, built_by::default_constructor>);
      succeeds(cudaMemcpyAsync(bytes, site, sizeof(T), cudaMemcpyDeviceToHost, stream));
      if (has_pools != 0) succeeds(cudaFreeAsync(site, stream));
      succeeds(cudaStreamSynchronize(stream));
      if (has_pools == 0) succeeds(cudaFree(site));
    }
    succeeds(cudaStreamDestroy(stream));
    return status;
  }

  static const void* on_host() {
    if constexpr (copy_first<T> || std::is_default_constructible_v<T>) {
      static prototype_site<T> site;
      construct<T, copy_first<T> ? built_by::copy_of_zeros : built_by::default_constructor>(site.object, site.zeros);
      return site.object;
    } else {
      return nullptr;
    }
  }

  static prototype_maker maker;
};

/// The priority puts it before every static of the user's, which may be a mirror.
template <class T>
__attribute__((init_priority(101))) prototype_maker prototypes<T>::maker{typeid(T), &this_unit, &on_device, &on_host};

}  // namespace

#endif

/// Does nothing when run. Being instantiated under nvcc enrols T's maker for this translation unit.
template <class T>
void enrol_prototype() {
#ifdef __CUDACC__
  if constexpr (!std::is_abstract_v<T>) static_cast<void>(&prototypes<T>::maker);
#endif
}

}  // namespace ferry::detail
