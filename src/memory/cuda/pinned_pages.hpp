#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

#include "support/pages.hpp"
#include "support/team.hpp"

namespace ferry::detail {

/// Huge pages that the GPU can reach. They stay pinned until `unpin`, or the end of the context that was current for
/// `pin`.
class pinned_pages {
 public:
  pinned_pages() = default;
  pinned_pages(const pinned_pages&) = delete;
  pinned_pages& operator=(const pinned_pages&) = delete;
  ~pinned_pages();

  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] std::byte* on_host() const { return on_host_; }
  [[nodiscard]] std::byte* on_device() const { return on_device_; }

  void pin(std::size_t count, team& workers);
  [[nodiscard]] cudaError_t unpin() const noexcept;

 private:
  pages registered_;  ///< Empty where CUDA pins only memory of its own.
  std::size_t bytes_ = 0;
  std::byte* on_host_ = nullptr;
  std::byte* on_device_ = nullptr;
};

}  // namespace ferry::detail
