#include "memory/cuda/staging_pool.hpp"

#include <sys/mman.h>

#include <cstdlib>
#include <map>

#include "memory/cuda/context.hpp"
#include "memory/cuda/runtime.hpp"
#include "memory/target.hpp"
#include "support/process_wide.hpp"

namespace ferry::detail {
namespace {

struct pool_table {
  std::mutex mutex;
  std::map<std::uint64_t, std::shared_ptr<staging_pool>> by_context;
};

bool has_happened(cudaEvent_t event) {
  const cudaError_t status = cudaEventQuery(event);
  if (status != cudaErrorNotReady) check(status, "looking at an earlier copy");
  return status == cudaSuccess;
}

}  // namespace

pinned_page::~pinned_page() {
  if (registered.data() != nullptr) madvise(registered.data(), registered.size(), MADV_DOFORK);
}

void pinned_page::pin() {
  constexpr const char* doing = "pinning 2 MiB of staging memory";
  if (!supports(cudaDevAttrHostRegisterSupported, current_device())) {
    constexpr unsigned flags = cudaHostAllocPortable | cudaHostAllocMapped;
    check(cudaHostAlloc(reinterpret_cast<void**>(&on_host), pages::page_bytes, flags), doing);
    return;
  }
  registered = pages(pages::page_bytes);
  on_host = registered.data();
  // After a fork, copy-on-write could give the parent a new page and leave the GPU with the old one.
  madvise(on_host, registered.size(), MADV_DONTFORK);
  *on_host = std::byte{};  // Faults the page in on this thread, rather than under the driver's lock.
  check(cudaHostRegister(on_host, registered.size(), cudaHostRegisterPortable | cudaHostRegisterMapped), doing);
}

cudaError_t pinned_page::unpin() const noexcept {
  return registered.data() != nullptr ? cudaHostUnregister(on_host) : cudaFreeHost(on_host);
}

std::shared_ptr<staging_pool> staging_pool::of(std::uint64_t context) {
  auto& table = process_wide<pool_table>();
  const std::scoped_lock lock(table.mutex);
  if (const auto found = table.by_context.find(context); found != table.by_context.end()) return found->second;
  std::erase_if(table.by_context, [](const auto& entry) { return entry.second->outlived_its_context(); });
  return table.by_context.emplace(context, std::make_shared<staging_pool>()).first->second;
}

std::list<pinned_page> staging_pool::take_page(cudaStream_t stream) {
  // A caller that runs this far ahead of its stream waits for it, rather than pin more.
  constexpr int most_queued = 4;
  {
    const std::scoped_lock lock(mutex_);
    int queued = 0;
    for (auto page = pages_.begin(); page != pages_.end(); ++page) {
      if (page->in_flight) page->in_flight = !has_happened(page->done);
      const bool same_stream = page->last_stream == stream && page->last_borrower == std::this_thread::get_id();
      if (!page->in_flight || (same_stream && ++queued == most_queued)) {
        page->last_borrower = std::this_thread::get_id();
        std::list<pinned_page> taken;
        taken.splice(taken.end(), pages_, page);
        return taken;
      }
    }
  }
  return pin_page();
}

void staging_pool::unpin_current_context() noexcept {
  auto& table = process_wide<pool_table>();
  const std::scoped_lock lock(table.mutex);
  const auto found =
      table.by_context.empty() ? table.by_context.end() : table.by_context.find(gpu_context::current_id());
  if (found == table.by_context.end()) return;
  staging_pool& pool = *found->second;
  const std::scoped_lock idle(pool.mutex_);
  pool.page_count_ -= pool.pages_.remove_if([](const pinned_page& page) {
    return (!page.in_flight || cudaEventQuery(page.done) == cudaSuccess) && succeeded(page.unpin());
  });
}

std::list<pinned_page> staging_pool::pin_page() {
  [[maybe_unused]] static const int unpinned_at_exit = std::atexit(unpin_current_context);
  std::list<pinned_page> made(1);
  pinned_page& page = made.front();
  page.pin();
  cudaError_t status = cudaHostGetDevicePointer(reinterpret_cast<void**>(&page.on_device), page.on_host, 0);
  if (status == cudaSuccess) status = cudaEventCreateWithFlags(&page.done, cudaEventDisableTiming);
  if (status != cudaSuccess) succeeded(page.unpin());
  check(status, "preparing staging memory");
  const std::scoped_lock lock(mutex_);
  ++page_count_;
  return made;
}

void staging_pool::give(std::list<pinned_page>& page) noexcept {
  const std::scoped_lock lock(mutex_);
  pages_.splice(pages_.begin(), page);
}

void staging_pool::take_stream(std::list<cudaStream_t>& streams) {
  const std::scoped_lock lock(mutex_);
  if (streams_.empty()) {
    std::list<cudaStream_t> made(1);
    check(cudaStreamCreateWithFlags(&made.front(), cudaStreamNonBlocking), "creating a stream");
    streams_.splice(streams_.end(), made);
  }
  streams.splice(streams.end(), streams_, streams_.begin());
}

void staging_pool::give(std::list<cudaStream_t>& streams) noexcept {
  const std::scoped_lock lock(mutex_);
  streams_.splice(streams_.begin(), streams);
}

std::size_t staging_pool::pinned_bytes() {
  const std::scoped_lock lock(mutex_);
  return page_count_ * pages::page_bytes;
}

bool staging_pool::outlived_its_context() {
  const std::scoped_lock lock(mutex_);
  cudaPointerAttributes found{};
  return !pages_.empty() && succeeded(cudaPointerGetAttributes(&found, pages_.front().on_host)) &&
         found.type == cudaMemoryTypeUnregistered;
}

std::size_t pinned_bytes() {
  auto& table = process_wide<pool_table>();
  const std::scoped_lock lock(table.mutex);
  std::size_t total = 0;
  for (const auto& [context, pool] : table.by_context) total += pool->pinned_bytes();
  return total;
}

}  // namespace ferry::detail
