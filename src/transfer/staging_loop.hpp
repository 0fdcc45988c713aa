#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "memory/channel.hpp"
#include "record/record.hpp"
#include "support/address.hpp"
#include "support/growing_array.hpp"
#include "support/team.hpp"

namespace ferry::detail {

/// A load's extents. Neighbours are joined, so that most loads are one copy.
class extent_list {
 public:
  /// `bridge`: whatever lies between the last extent and this one may be copied too.
  void add(address device, std::size_t staged, std::size_t bytes, bool bridge = false) {
    if (!extents_.empty()) {
      extent& last = extents_.back();
      const std::size_t distance = staged - last.staged;
      if (device - last.device == distance && last.rows == 1 && (bridge || distance == last.bytes)) {
        last.bytes = static_cast<std::uint32_t>(distance + bytes);
        return;
      }
    }
    extents_.push_back(
        {.device = device, .staged = static_cast<std::uint32_t>(staged), .bytes = static_cast<std::uint32_t>(bytes)});
  }

  void add(const extent& strided) { extents_.push_back(strided); }
  void reserve(std::size_t count) { extents_.resize(count); }
  void clear() { extents_.clear(); }
  [[nodiscard]] std::span<const extent> span() const { return extents_.span(); }

 private:
  growing_array<extent> extents_;
};

/// Bytes that are staged side by side. They are numbered so that byte n is staged at a multiple of 256, plus n.
struct request {
  interval bytes;
  std::size_t index;
  std::size_t most_extents;
  std::uint8_t kind = 0;

  /// If not, it must fit in a buffer.
  bool divisible = true;
  /// On the device, only padding lies between the request before it and this one.
  bool after_padding = false;
};

/// What a thread has for handling requests, as far as the hints asked for it.
struct workbench {
  block_reader reader;
  pages scratch;  ///< As large as a buffer.
};

/// More threads than this add pinned memory and no speed.
inline constexpr std::size_t most_lanes = 16;

/// What a staging loop moves. It is called on several threads at once, with requests or parts of them.
class stager {
 public:
  stager() = default;
  stager(const stager&) = delete;
  stager& operator=(const stager&) = delete;

  /// Says where the bytes are on the device, given the offset of the first in the buffer.
  virtual void locate(const request& part, std::size_t staged, extent_list& extents, workbench& own) const = 0;

  /// Fills the bytes before they are sent, or takes them once they are fetched.
  virtual void handle(const request& part, std::byte* staged, workbench& own) = 0;

 protected:
  ~stager() = default;
};

struct staging_hints {
  std::size_t effort = 0;  ///< Counts as bytes when threads are called in.
  bool scratch = false;
  const record* reads = nullptr;
  /// Requests come near their `most_extents`.
  bool scattered = false;

  /// Runs once nothing but CUDA can fail, before the first byte moves. What it zeroes is ordered before the copies.
  const std::function<void()>* before_first = nullptr;
};

/// Streams requests over the link: each thread works on one staging buffer while its other one is in flight.
/// Once the first byte has moved, only CUDA, or the stager, can make it fail.
void send(channel& bus, team& workers, std::span<const request> requests, stager& contents, staging_hints hints = {});
void fetch(channel& bus, team& workers, std::span<const request> requests, stager& contents, staging_hints hints = {});

}  // namespace ferry::detail
