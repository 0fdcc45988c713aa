#pragma once

#include <cstddef>

#include "support/address.hpp"

namespace ferry::detail {

/// Which addresses the kernels of one GPU can read, during one call. Any thread may ask.
class device_map {
 public:
  /// The driver maps memory in blocks of this size, and aligns allocations at least this well.
  static constexpr std::size_t block_size = std::size_t{2} << 20;
  static constexpr std::size_t alignment = 256;

  device_map() = default;
  device_map(const device_map&) = delete;
  device_map& operator=(const device_map&) = delete;
  virtual ~device_map() = default;

  /// The driver's allocation that holds `place`; empty if there is none.
  virtual interval allocation_at(address place) = 0;

  /// The same, but quicker, for a thread that has just found an allocation in the same block.
  virtual interval neighbour_at(address place) = 0;

  /// For a place in no allocation: bounds on the heap of `malloc` in kernels, or nothing if the place cannot be in it.
  /// CUDA does not tell where the heap is, so they are wider than it. They are the same for every place.
  /// Finding the heap fixes its size, so that is done only for an address that nothing else accounts for.
  virtual interval heap_around(address place) = 0;
};

}  // namespace ferry::detail
