#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "memory/cuda/pinned_pages.hpp"
#include "support/spin_mutex.hpp"

namespace ferry::detail {

/// A pinned page, or a quarter of one, and the event that marks the end of its last copy. Data fills its first three
/// quarters, and the extents for the gather kernel the rest.
struct staging_slot {
  [[nodiscard]] std::size_t capacity() const { return bytes / 4 * 3; }

  std::byte* on_host = nullptr;
  std::byte* on_device = nullptr;
  std::size_t bytes = 0;
  cudaEvent_t done = nullptr;
  bool in_flight = false;
  cudaStream_t last_stream = nullptr;

  /// `cudaStreamPerThread` names another stream on each thread.
  std::thread::id last_borrower = std::this_thread::get_id();
};

/// The pinned pages and streams of one CUDA context. They are made as calls need them and kept, because pinning is
/// slow and unpinning waits for the whole device. Lists lend them out, so that giving one back cannot fail.
class staging_pool {
 public:
  /// The pool of the current context, whose id is `context`.
  static std::shared_ptr<staging_pool> of(std::uint64_t context);

  /// Sees that `count` slots have room for `bytes`. Pinning them together is several times as quick as one by one.
  void stock(std::size_t count, std::size_t bytes, team& workers);

  /// A list of one slot with room for `bytes`. It is idle, or else busy only with earlier work on `stream`.
  std::list<staging_slot> take_slot(std::size_t bytes, cudaStream_t stream);
  void give(std::list<staging_slot>& slot) noexcept;

  /// Adds a stream that waits for no other to `streams`.
  void take_stream(std::list<cudaStream_t>& streams);
  void give(std::list<cudaStream_t>& streams) noexcept;

  [[nodiscard]] std::size_t pinned_bytes();

 private:
  /// For the end of the process, or else compute-sanitizer would report the pages as leaks.
  static void unpin_current_context() noexcept;

  std::list<staging_slot> find_slot(std::size_t bytes, cudaStream_t stream);

  /// Makes at least `count` slots with room for `bytes`.
  std::list<staging_slot> pin_slots(std::size_t count, std::size_t bytes, team& workers);

  /// A reset unpins everything, which is how it shows.
  [[nodiscard]] bool outlived_its_context();

  spin_mutex mutex_;
  std::list<pinned_pages> pages_;
  std::size_t pinned_bytes_ = 0;
  std::list<staging_slot> slots_;
  std::list<cudaStream_t> streams_;
};

}  // namespace ferry::detail
