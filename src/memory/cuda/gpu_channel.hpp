#pragma once

#include <atomic>
#include <list>
#include <memory>

#include "memory/channel.hpp"
#include "memory/cuda/context.hpp"
#include "memory/cuda/staging_pool.hpp"
#include "support/spin_mutex.hpp"

namespace ferry::detail {

/// A small call queues its copies on the user's stream. A large one has to wait for that stream anyway, since staging
/// is bounded, so it does that first and then uses streams of its own, which therefore never hold up anyone's work.
class gpu_channel final : public channel {
 public:
  gpu_channel(const gpu_context& context, cudaStream_t stream);
  gpu_channel(const gpu_channel&) = delete;
  gpu_channel& operator=(const gpu_channel&) = delete;
  ~gpu_channel() override;

  void widen() override;
  std::unique_ptr<staging_buffer> take_buffer() override { return take_buffer_for(staging_buffer::capacity); }
  std::unique_ptr<staging_buffer> take_buffer_for(std::size_t bytes) override;
  void stock(std::size_t buffers, std::size_t bytes, team& workers) override;
  void zero(std::uintptr_t device, std::size_t bytes) override;
  void finish() override;

 private:
  const gpu_context* context_;
  context_scope scope_;
  cudaStream_t stream_;
  std::shared_ptr<staging_pool> pool_;
  std::list<cudaStream_t> own_streams_;
  spin_mutex submitting_;  ///< Threads take turns here, rather than sleep on the driver's lock.
  std::atomic<std::size_t> buffers_taken_ = 0;
  std::atomic<bool> unfinished_ = false;
};

}  // namespace ferry::detail
