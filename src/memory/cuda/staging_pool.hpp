#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "support/pages.hpp"
#include "support/spin_mutex.hpp"

namespace ferry::detail {

/// One huge page that the GPU can reach, and the event that marks the end of its last copy.
struct pinned_page {
  pinned_page() = default;
  pinned_page(const pinned_page&) = delete;
  pinned_page& operator=(const pinned_page&) = delete;
  ~pinned_page();

  /// Both work in the current context.
  void pin();
  [[nodiscard]] cudaError_t unpin() const noexcept;

  pages registered;  ///< Empty where CUDA pins only memory of its own.
  std::byte* on_host = nullptr;
  std::byte* on_device = nullptr;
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

  /// A list of one page. It is idle, or else busy only with earlier work on `stream`.
  std::list<pinned_page> take_page(cudaStream_t stream);
  void give(std::list<pinned_page>& page) noexcept;

  /// Adds a stream that waits for no other to `streams`.
  void take_stream(std::list<cudaStream_t>& streams);
  void give(std::list<cudaStream_t>& streams) noexcept;

  [[nodiscard]] std::size_t pinned_bytes();

 private:
  /// For the end of the process, or else compute-sanitizer would report the pages as leaks.
  static void unpin_current_context() noexcept;

  std::list<pinned_page> pin_page();

  /// A reset unpins everything, which is how it shows.
  [[nodiscard]] bool outlived_its_context();

  spin_mutex mutex_;
  std::list<pinned_page> pages_;
  std::list<cudaStream_t> streams_;
  std::size_t page_count_ = 0;
};

}  // namespace ferry::detail
