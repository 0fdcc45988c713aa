#include "memory/cuda/block_cache.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <iterator>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "memory/cuda/context.hpp"
#include "memory/cuda/driver.hpp"
#include "memory/cuda/runtime.hpp"
#include "support/process_wide.hpp"

namespace ferry::detail {
namespace {

constexpr std::size_t largest_block = std::size_t{16} << 20;
constexpr std::size_t most_bytes = std::size_t{64} << 20;
constexpr std::size_t most_blocks = 64;

/// One context's free blocks, oldest first.
class shelf {
 public:
  explicit shelf(std::uint64_t context) : context_(context) { blocks_.reserve(most_blocks); }

  [[nodiscard]] std::uint64_t context() const { return context_; }

  void* take(std::size_t size) {
    const auto found = std::ranges::find(blocks_.rbegin(), blocks_.rend(), size, &block::size);
    return found == blocks_.rend() ? nullptr : remove(std::prev(found.base()));
  }

  void give(void* memory, std::size_t size) noexcept {
    while (blocks_.size() == most_blocks || bytes_ + size > most_bytes) free_oldest();
    blocks_.push_back({memory, size});
    bytes_ += size;
  }

  void free_all() noexcept {
    while (!blocks_.empty()) free_oldest();
  }

 private:
  struct block {
    void* memory;
    std::size_t size;
  };

  void* remove(std::vector<block>::iterator place) noexcept {
    const block removed = *place;
    blocks_.erase(place);
    bytes_ -= removed.size;
    return removed.memory;
  }

  void free_oldest() noexcept { succeeded(cudaFree(remove(blocks_.begin()))); }

  std::uint64_t context_;
  std::vector<block> blocks_;
  std::size_t bytes_ = 0;
};

class block_cache {
 public:
  void* take(std::size_t size) {
    const gpu_context context = gpu_context::current();
    const std::scoped_lock lock(mutex_);
    shelf& own = by_handle_.try_emplace(address_of(context.handle()), context.id()).first->second;
    if (own.context() != context.id()) own = shelf(context.id());  // Its blocks went with the earlier context.
    return own.take(size);
  }

  bool give(void* memory, std::size_t size) noexcept {
    const address handle = driver::calls().ask(CU_POINTER_ATTRIBUTE_CONTEXT, address_of(memory));
    const std::scoped_lock lock(mutex_);
    const auto own = by_handle_.find(handle);
    if (own != by_handle_.end()) own->second.give(memory, size);
    return own != by_handle_.end();
  }

  /// Frees the current context's blocks.
  void free_all() noexcept {
    const std::scoped_lock lock(mutex_);
    for (auto& [handle, kept] : by_handle_) {
      if (kept.context() == gpu_context::current_id()) kept.free_all();
    }
  }

 private:
  std::mutex mutex_;
  std::map<address, shelf> by_handle_;
};

block_cache& cache() { return process_wide<block_cache>(); }

}  // namespace

cudaError_t allocate_block(void** memory, std::size_t bytes) {
  if (bytes <= largest_block) {
    bytes = std::bit_ceil(bytes);
    *memory = cache().take(bytes);
    if (*memory != nullptr) return cudaSuccess;
    // Or else compute-sanitizer would report what is kept as leaks.
    [[maybe_unused]] static const int freed_at_exit = std::atexit([] { cache().free_all(); });
  }
  if (succeeded(cudaMalloc(memory, bytes))) return cudaSuccess;
  cache().free_all();
  return cudaMalloc(memory, bytes);
}

void free_block(void* memory, std::size_t bytes) noexcept {
  if (bytes > largest_block || !cache().give(memory, std::bit_ceil(bytes))) succeeded(cudaFree(memory));
}

}  // namespace ferry::detail
