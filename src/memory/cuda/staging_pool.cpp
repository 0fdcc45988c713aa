#include "memory/cuda/staging_pool.hpp"

#include <cstdlib>
#include <map>

#include "memory/cuda/context.hpp"
#include "memory/cuda/runtime.hpp"
#include "memory/target.hpp"
#include "support/process_wide.hpp"
#include "support/trace.hpp"

namespace ferry::detail {
namespace {

static_assert(staging_buffer::capacity == pages::page_bytes / 4 * 3);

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

std::shared_ptr<staging_pool> staging_pool::of(std::uint64_t context) {
  auto& table = process_wide<pool_table>();
  const std::scoped_lock lock(table.mutex);
  if (const auto found = table.by_context.find(context); found != table.by_context.end()) return found->second;
  std::erase_if(table.by_context, [](const auto& entry) { return entry.second->outlived_its_context(); });
  return table.by_context.emplace(context, std::make_shared<staging_pool>()).first->second;
}

void staging_pool::stock(std::size_t count, std::size_t bytes, team& workers) {
  {
    const std::scoped_lock lock(mutex_);
    for (const staging_slot& slot : slots_) count -= static_cast<std::size_t>(count != 0 && slot.capacity() >= bytes);
  }
  if (count == 0) return;
  std::list<staging_slot> made = pin_slots(count, bytes, workers);
  give(made);
}

std::list<staging_slot> staging_pool::take_slot(std::size_t bytes, cudaStream_t stream) {
  std::list<staging_slot> taken = find_slot(bytes, stream);
  if (taken.empty()) {
    team alone(1);
    std::list<staging_slot> made = pin_slots(1, bytes, alone);
    taken.splice(taken.end(), made, made.begin());
    give(made);
  }
  staging_slot& slot = taken.front();
  slot.last_borrower = std::this_thread::get_id();
  if (slot.done == nullptr) {
    const cudaError_t status = cudaEventCreateWithFlags(&slot.done, cudaEventDisableTiming);
    if (status != cudaSuccess) give(taken);
    check(status, "preparing staging memory");
  }
  return taken;
}

std::list<staging_slot> staging_pool::find_slot(std::size_t bytes, cudaStream_t stream) {
  // A caller that runs this far ahead of its stream waits for it, rather than pin more.
  constexpr int most_queued = 4;
  std::list<staging_slot> taken;
  int queued = 0;
  const std::scoped_lock lock(mutex_);
  for (auto slot = slots_.begin(); slot != slots_.end(); ++slot) {
    if (slot->capacity() < bytes) continue;
    if (slot->in_flight) slot->in_flight = !has_happened(slot->done);
    const bool same_stream = slot->last_stream == stream && slot->last_borrower == std::this_thread::get_id();
    if (!slot->in_flight || (same_stream && ++queued == most_queued)) {
      taken.splice(taken.end(), slots_, slot);
      break;
    }
  }
  return taken;
}

void staging_pool::unpin_current_context() noexcept {
  auto& table = process_wide<pool_table>();
  const std::scoped_lock lock(table.mutex);
  const auto found =
      table.by_context.empty() ? table.by_context.end() : table.by_context.find(gpu_context::current_id());
  if (found == table.by_context.end()) return;
  staging_pool& pool = *found->second;
  const std::scoped_lock idle(pool.mutex_);
  std::size_t idle_bytes = 0;
  for (const staging_slot& slot : pool.slots_) {
    if (!slot.in_flight || cudaEventQuery(slot.done) == cudaSuccess) idle_bytes += slot.bytes;
  }
  if (idle_bytes != pool.pinned_bytes_) return;  // Some thread is still at work.
  pool.slots_.clear();
  pool.pinned_bytes_ = 0;
  pool.pages_.remove_if([](const pinned_pages& memory) { return succeeded(memory.unpin()); });
}

std::list<staging_slot> staging_pool::pin_slots(std::size_t count, std::size_t bytes, team& workers) {
  [[maybe_unused]] static const int unpinned_at_exit = std::atexit(unpin_current_context);
  const trace phase("pin");
  const std::size_t slots_in_page = bytes <= staging_buffer::capacity / 4 ? 4 : 1;
  const std::size_t page_count = divide_up(count, slots_in_page);
  std::list<staging_slot> slots(page_count * slots_in_page);
  std::list<pinned_pages> made(1);
  pinned_pages& memory = made.front();
  memory.pin(page_count, workers);
  std::size_t offset = 0;
  for (staging_slot& slot : slots) {
    slot.on_host = memory.on_host() + offset;
    slot.on_device = memory.on_device() + offset;
    slot.bytes = pages::page_bytes / slots_in_page;
    offset += slot.bytes;
  }
  const std::scoped_lock lock(mutex_);
  pinned_bytes_ += memory.bytes();
  pages_.splice(pages_.end(), made);
  return slots;
}

void staging_pool::give(std::list<staging_slot>& slot) noexcept {
  const std::scoped_lock lock(mutex_);
  slots_.splice(slots_.begin(), slot);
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
  return pinned_bytes_;
}

bool staging_pool::outlived_its_context() {
  const std::scoped_lock lock(mutex_);
  cudaPointerAttributes found{};
  return !pages_.empty() && succeeded(cudaPointerGetAttributes(&found, pages_.front().on_host())) &&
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
