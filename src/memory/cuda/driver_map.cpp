#include "memory/cuda/driver_map.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include "memory/cuda/driver.hpp"
#include "memory/cuda/heap_probe.hpp"
#include "memory/cuda/runtime.hpp"
#include "support/mapped_memory.hpp"

namespace ferry::detail {
namespace {

/// Virtual memory management may map several allocations into one range of addresses, and leave parts of it empty.
interval reservation_at(address place) {
  const auto [start, size] =
      driver::calls().ask(std::array{CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE}, place);
  return place - start < size ? interval{start, start + size} : interval{};
}

class driver_map final : public device_map {
 public:
  explicit driver_map(const gpu_context& context) : context_(context) {}

  interval allocation_at(address place) override {
    const context_scope scope(context_);
    // Threads that ask at once would only contend for the driver's own lock, a query at a time.
    const std::scoped_lock turn(mutex_);
    const auto later = joined_.upper_bound(place);
    if (later != joined_.end() && later->second.contains(place)) return later->second;
    const interval found = range_at(place);
    // Another GPU's memory has no device pointer here, unless peer access is on.
    if (found.size() == 0 || driver::calls().ask(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, place) != place) return {};
    return found.size() < block_size ? found : join_mappings(found);
  }

  interval neighbour_at(address place) override { return range_at(place); }

  interval heap_around(address place) override {
    // The heap is one stretch, which neither the host nor the driver's other allocations have a part in. As for all
    // device memory, the driver keeps the same addresses on the host, mapped and unreadable.
    const address block = place & ~(block_size - 1);
    if (host_.readable(place, 1) || !host_.allows({block, block + block_size}, permission::mapped)) return {};
    const context_scope scope(context_);
    const std::scoped_lock turn(mutex_);
    if (heap_seen_.contains(place)) return heap_;
    if (has_allocations(block)) return {};
    if (heap_.size() == 0) locate_heap(place);
    if (!heap_.contains(place)) return {};
    heap_seen_ = {std::min(heap_seen_.begin, block), std::max(heap_seen_.end, block + block_size)};
    return heap_;
  }

 private:
  /// The allocation, or mapped part of one, that holds `place`.
  [[nodiscard]] interval range_at(address place) const {
    const interval reserved = reservation_at(place);
    if (reserved.size() < block_size) return reserved;
    const context_scope scope(context_);
    CUdeviceptr first = 0;
    std::size_t bytes = 0;
    const driver& calls = driver::calls();
    if (calls.ask(CU_POINTER_ATTRIBUTE_MAPPED, place) == 0 ||
        calls.address_range(&first, &bytes, place) != CUDA_SUCCESS)
      return {};
    return place - first < bytes ? interval{first, first + bytes} : interval{};
  }

  /// One array may lie across all the mappings that adjoin `part` in its reservation.
  interval join_mappings(interval part) {
    const interval reserved = reservation_at(part.begin);
    const auto mapped_at = [&](address place) { return reserved.contains(place) ? range_at(place) : interval{}; };
    for (interval next = mapped_at(part.end); next.size() != 0; next = mapped_at(part.end)) part.end = next.end;
    for (interval next = mapped_at(part.begin - 1); next.size() != 0; next = mapped_at(part.begin - 1))
      part.begin = next.begin;
    return joined_[part.end] = part;
  }

  [[nodiscard]] bool has_allocations(address block) const {
    constexpr std::size_t usual_alignment = 512;
    for (address place = block; place != block + block_size; place += usual_alignment) {
      if (range_at(place).size() != 0) return true;
    }
    return false;
  }

  /// The heap reaches no further from a block of its own than its size, or than the next allocation of the driver's.
  void locate_heap(address suspect) {
    std::size_t size = 0;
    check(cudaDeviceGetLimit(&size, cudaLimitMallocHeapSize), "asking for the size of the device's heap");
    // CUDA adds its own bookkeeping to the size that was asked for.
    const std::size_t reach = align_up(size + (size / 2), block_size) + (2 * block_size);
    const address probed = probe_heap();
    const address inside = (probed != 0 ? probed : suspect) & ~(block_size - 1);
    const auto is_free = [&](address block) { return block != 0 && range_at(block).size() == 0; };
    heap_ = heap_seen_ = {inside, inside + block_size};
    while (inside - heap_.begin < reach && is_free(heap_.begin - block_size)) heap_.begin -= block_size;
    while (heap_.end - inside < reach && is_free(heap_.end)) heap_.end += block_size;
  }

  gpu_context context_;
  mapped_memory host_;
  std::mutex mutex_;
  std::map<address, interval> joined_;  ///< By their ends.
  interval heap_{};

  /// From the lowest to the highest block that has been taken for the heap's.
  interval heap_seen_{};
};

}  // namespace

std::unique_ptr<device_map> open_driver_map(const gpu_context& context) {
  return std::make_unique<driver_map>(context);
}

}  // namespace ferry::detail
