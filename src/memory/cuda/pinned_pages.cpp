#include "memory/cuda/pinned_pages.hpp"

#include <sys/mman.h>

#include "memory/cuda/runtime.hpp"

namespace ferry::detail {

void pinned_pages::pin(std::size_t count, team& workers) {
  bytes_ = count * pages::page_bytes;
  constexpr const char* doing = "pinning staging memory";
  if (supports(cudaDevAttrHostRegisterSupported, current_device())) {
    registered_ = pages(bytes_);
    on_host_ = registered_.data();
    // After a fork, copy-on-write could give the parent a new page and leave the GPU with the old one.
    madvise(on_host_, bytes_, MADV_DONTFORK);
    // The driver would fault them in one at a time, under its lock.
    workers.for_each(count, [&](std::size_t page) { on_host_[page * pages::page_bytes] = std::byte{}; });
    check(cudaHostRegister(on_host_, bytes_, cudaHostRegisterPortable | cudaHostRegisterMapped), doing);
  } else {
    check(cudaHostAlloc(reinterpret_cast<void**>(&on_host_), bytes_, cudaHostAllocPortable | cudaHostAllocMapped),
          doing);
  }
  const cudaError_t status = cudaHostGetDevicePointer(reinterpret_cast<void**>(&on_device_), on_host_, 0);
  if (status != cudaSuccess) succeeded(unpin());
  check(status, doing);
}

pinned_pages::~pinned_pages() {
  if (registered_.data() != nullptr) madvise(on_host_, bytes_, MADV_DOFORK);
}

cudaError_t pinned_pages::unpin() const noexcept {
  return registered_.data() != nullptr ? cudaHostUnregister(on_host_) : cudaFreeHost(on_host_);
}

}  // namespace ferry::detail
