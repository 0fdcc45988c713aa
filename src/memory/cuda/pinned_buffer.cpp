#include "memory/cuda/pinned_buffer.hpp"

#include <algorithm>
#include <mutex>

#include "memory/cuda/runtime.hpp"
#include "support/address.hpp"

namespace ferry::detail {
namespace {

/// A few extents, or long ones, go by the copy engines. Any more calls would cost more than one kernel.
constexpr std::size_t few_extents = 4;
constexpr std::size_t long_extent = std::size_t{192} * 1024;

/// Calls `use` with pieces of `whole` that are small enough for the gather kernel.
template <class Use>
void cut_for_kernel(const extent& whole, const Use& use) {
  if (whole.rows == 1 && whole.bytes <= gather_extent_bytes) {
    use(whole);
    return;
  }
  const std::uint32_t rows_at_once = std::max(1U, gather_extent_bytes / whole.bytes);
  for (std::uint32_t row = 0; row < whole.rows; row += rows_at_once) {
    for (std::uint32_t at = 0; at < whole.bytes; at += gather_extent_bytes) {
      use({.device = whole.device + (std::size_t{row} * whole.stride) + at,
           .staged = whole.staged + (row * whole.bytes) + at,
           .bytes = std::min(gather_extent_bytes, whole.bytes - at),
           .rows = std::min(rows_at_once, whole.rows - row),
           .stride = whole.stride});
    }
  }
}

}  // namespace

std::byte* pinned_buffer::wait() {
  staging_slot& slot = loan_.front();
  if (slot.in_flight) {
    const context_scope scope(*context_);
    check(cudaEventSynchronize(slot.done), "waiting for a copy");
  }
  slot.in_flight = false;
  return slot.on_host;
}

void pinned_buffer::start(std::span<const extent> extents, direction way, bool kernel_only) {
  if (extents.empty()) return;
  const context_scope scope(*context_);
  wait();
  staging_slot& slot = loan_.front();
  try {
    enqueue(extents, way, kernel_only);
    const std::scoped_lock turn(*submitting_);
    check(cudaEventRecord(slot.done, stream_), "marking the end of a copy");
  } catch (...) {
    succeeded(cudaStreamSynchronize(stream_));  // The slot must be idle when its next user gets it.
    throw;
  }
  slot.in_flight = true;
  slot.last_stream = stream_;
}

void pinned_buffer::enqueue(std::span<const extent> extents, direction way, bool kernel_only) {
  const staging_slot& slot = loan_.front();
  const std::span table(reinterpret_cast<extent*>(slot.on_host + slot.capacity()),
                        (slot.bytes - slot.capacity()) / sizeof(extent));
  std::size_t listed = 0;
  std::size_t listed_bytes = 0;
  const auto launch = [&] {
    const auto* const on_device = reinterpret_cast<const extent*>(slot.on_device + slot.capacity());
    const std::scoped_lock turn(*submitting_);
    check(launch_gather(on_device, listed, listed_bytes, slot.on_device, way, stream_), "launching the gather kernel");
    listed = listed_bytes = 0;
  };

  for (const extent& moved : extents) {
    if (moved.bytes == 0) continue;
    if (!kernel_only && moved.rows == 1 && (extents.size() <= few_extents || moved.bytes >= long_extent)) {
      std::byte* const near = slot.on_host + moved.staged;
      std::byte* const far = bytes_at(moved.device);
      const bool up = way == direction::to_device;
      const std::scoped_lock turn(*submitting_);
      check(cudaMemcpyAsync(up ? far : near, up ? near : far, moved.bytes, cudaMemcpyDefault, stream_),
            "starting a copy");
      continue;
    }
    cut_for_kernel(moved, [&](const extent& piece) {
      if (listed == table.size()) {
        launch();
        check(cudaStreamSynchronize(stream_), "waiting for the gather kernel");
      }
      table[listed++] = piece;
      listed_bytes += std::size_t{piece.bytes} * piece.rows;
    });
  }
  if (listed != 0) launch();
}

}  // namespace ferry::detail
