#pragma once

#include <list>
#include <span>

#include "memory/channel.hpp"
#include "memory/cuda/context.hpp"
#include "memory/cuda/gather.hpp"
#include "memory/cuda/staging_pool.hpp"
#include "support/spin_mutex.hpp"

namespace ferry::detail {

/// A slot of the pool, on loan.
class pinned_buffer final : public staging_buffer {
 public:
  pinned_buffer(staging_pool& pool, spin_mutex& submitting, const gpu_context& context, cudaStream_t stream,
                std::size_t bytes)
      : pool_(&pool),
        submitting_(&submitting),
        context_(&context),
        stream_(stream),
        loan_(pool.take_slot(bytes, stream)) {}
  pinned_buffer(const pinned_buffer&) = delete;
  pinned_buffer& operator=(const pinned_buffer&) = delete;
  ~pinned_buffer() override { pool_->give(loan_); }

  std::byte* wait() override;
  void send(std::span<const extent> extents) override { start(extents, direction::to_device); }
  void fetch(std::span<const extent> extents) override { start(extents, direction::to_host); }
  void gather(std::span<const extent> extents) override { start(extents, direction::to_host, true); }

 private:
  void start(std::span<const extent> extents, direction way, bool kernel_only = false);
  void enqueue(std::span<const extent> extents, direction way, bool kernel_only);

  staging_pool* pool_;
  spin_mutex* submitting_;
  const gpu_context* context_;
  cudaStream_t stream_;
  std::list<staging_slot> loan_;
};

}  // namespace ferry::detail
