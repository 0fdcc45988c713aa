#pragma once

#include <cstddef>

#include "memory/target.hpp"
#include "support/address.hpp"

namespace ferry::detail {

/// What one call of the memory resource gave.
class device_block {
 public:
  /// What `cudaMalloc` gives, and so all that a resource is asked for.
  static constexpr std::size_t alignment = 256;

  /// While a channel is open. It does without the `margin` if that is more than the resource has.
  device_block(target& where, std::size_t bytes, std::size_t margin = 0);
  device_block(const device_block&) = delete;
  device_block& operator=(const device_block&) = delete;
  ~device_block();

  [[nodiscard]] interval addresses() const { return {address_of(memory_), address_of(memory_) + bytes_}; }

 private:
  target* target_;
  void* memory_ = nullptr;
  std::size_t bytes_;
};

}  // namespace ferry::detail
