#include "memory/cuda/gpu_channel.hpp"

#include <iterator>
#include <new>

#include <ferry/error.hpp>

#include "memory/cuda/pinned_buffer.hpp"
#include "memory/cuda/runtime.hpp"
#include "support/address.hpp"
#include "support/trace.hpp"

namespace ferry::detail {

gpu_channel::gpu_channel(const gpu_context& context, cudaStream_t stream)
    : context_(&context), scope_(context), stream_(stream) {
  // Asked of the null stream, this fails if a blocking stream is capturing. Waiting would break that capture as well.
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  check(cudaStreamIsCapturing(stream_, &capture), "looking at the stream");
  if (capture != cudaStreamCaptureStatusNone) {
    throw error(errc::cuda,
                "the stream is capturing a graph, which cannot hold the host's share of a transfer"
                "\n  fix: Transfer before cudaStreamBeginCapture or after cudaStreamEndCapture.");
  }
  if (stream_ == nullptr) check(cudaDeviceSynchronize(), "waiting for the device's earlier work");
  pool_ = staging_pool::of(context.id());
}

gpu_channel::~gpu_channel() {
  if (unfinished_) {
    if (own_streams_.empty()) succeeded(cudaStreamSynchronize(stream_));
    for (auto* const own : own_streams_) succeeded(cudaStreamSynchronize(own));
  }
  pool_->give(own_streams_);
}

void gpu_channel::widen() {
  // Enough to keep a copy queued behind the one on the link.
  constexpr std::size_t streams = 4;
  const trace phase("widen");
  check(cudaStreamSynchronize(stream_), "waiting for the stream's earlier work");
  while (own_streams_.size() != streams) pool_->take_stream(own_streams_);
}

std::unique_ptr<staging_buffer> gpu_channel::take_buffer_for(std::size_t bytes) {
  unfinished_ = true;
  if (own_streams_.empty()) return std::make_unique<pinned_buffer>(*pool_, submitting_, *context_, stream_, bytes);
  const context_scope scope(*context_);
  const auto turn = static_cast<std::ptrdiff_t>(buffers_taken_++ % own_streams_.size());
  return std::make_unique<pinned_buffer>(*pool_, submitting_, *context_, *std::next(own_streams_.begin(), turn), bytes);
}

void gpu_channel::stock(std::size_t buffers, std::size_t bytes, team& workers) {
  try {
    pool_->stock(buffers, bytes, workers);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): fewer buffers will do
  } catch (const error& failure) {
    if (failure.code() != errc::out_of_memory) throw;
  }
}

void gpu_channel::zero(std::uintptr_t device, std::size_t bytes) {
  unfinished_ = true;
  check(cudaMemsetAsync(bytes_at(device), 0, bytes, stream_), "zeroing device memory");
}

void gpu_channel::finish() {
  if (own_streams_.empty() && stream_ == nullptr) check(cudaStreamSynchronize(stream_), "waiting for the copies");
  for (auto* const own : own_streams_) check(cudaStreamSynchronize(own), "waiting for the copies");
  unfinished_ = false;
}

}  // namespace ferry::detail
