#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include <ferry/options.hpp>

namespace ferry::detail {

class team;

/// Bytes that move between a staging buffer and the target: `rows` runs of `bytes`, adjacent in the buffer and
/// `stride` apart on the target.
struct extent {
  std::uintptr_t device;
  std::uint32_t staged;
  std::uint32_t bytes;
  std::uint32_t rows = 1;
  std::uint32_t stride = 0;
};

/// Host memory that the target can read and write quickly. It goes back to a pool when destroyed, even with a copy in
/// flight. One thread uses it at a time.
class staging_buffer {
 public:
  static constexpr std::size_t capacity = std::size_t{1536} * 1024;
  static constexpr std::size_t alignment = 256;
  /// With more in one call, `send` and `fetch` may wait for the first ones.
  static constexpr std::size_t most_extents = capacity / 3 / sizeof(extent);

  staging_buffer() = default;
  staging_buffer(const staging_buffer&) = delete;
  staging_buffer& operator=(const staging_buffer&) = delete;
  virtual ~staging_buffer() = default;

  /// Waits for this buffer's last `send` or `fetch`, and gives its bytes.
  virtual std::byte* wait() = 0;

  /// Start copies, with one call to the target however many extents there are.
  virtual void send(std::span<const extent> extents) = 0;
  virtual void fetch(std::span<const extent> extents) = 0;

  /// As `fetch`, for memory that only kernels can read.
  virtual void gather(std::span<const extent> extents) { fetch(extents); }
};

/// One call's use of the target, which keeps the promises about streams. The calling thread makes and finishes it.
class channel {
 public:
  channel() = default;
  channel(const channel&) = delete;
  channel& operator=(const channel&) = delete;

  /// If the call is abandoned, waits for whatever it started.
  virtual ~channel() = default;

  /// Waits for the earlier work that the call is ordered after. From then on any thread may take buffers, and their
  /// copies overlap. Without it only the calling thread may, and its copies queue on the user's stream.
  virtual void widen() = 0;

  virtual std::unique_ptr<staging_buffer> take_buffer() = 0;

  /// One that may hold no more than `bytes`, and so may take less time to pin.
  virtual std::unique_ptr<staging_buffer> take_buffer_for(std::size_t /*bytes*/) { return take_buffer(); }

  /// Says that so many such buffers are about to be taken. For the calling thread.
  virtual void stock(std::size_t /*buffers*/, std::size_t /*bytes*/, team& /*workers*/) {}

  /// For the calling thread. It is ordered before later copies; once the channel is wide, only by another `widen`.
  virtual void zero(std::uintptr_t device, std::size_t bytes) = 0;

  /// With no stream, or after `widen`, waits for all copies. Otherwise leaves them queued.
  virtual void finish() = 0;
};

}  // namespace ferry::detail
