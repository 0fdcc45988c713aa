#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "layout/plan.hpp"
#include "memory/channel.hpp"
#include "support/intervals.hpp"
#include "support/storage.hpp"
#include "support/team.hpp"

namespace ferry::detail {

/// Host memory that stands for some stretches of a mirror's, byte for byte and aligned alike. What is never filled
/// costs only addresses.
class device_copy {
 public:
  /// `device` are in order and apart.
  device_copy(const plan& whole, std::vector<interval> device);

  /// The stretches that have the slices of these blocks, or every array. There are several only in a spread layout.
  static std::vector<interval> stretches_of(const plan& whole, std::span<const block_id> blocks, team& workers);
  static std::vector<interval> stretches_of(const plan& whole);

  [[nodiscard]] const std::vector<interval>& stretches() const { return device_; }
  [[nodiscard]] bool holds(interval device) const { return covers(device_[index_of(device.begin)], device); }
  [[nodiscard]] std::byte* at(address device) const { return bytes_at(device + shifts_[index_of(device)]); }

  /// Fills the slices of these blocks with the device's bytes, or the host's.
  void fetch(std::span<const block_id> blocks, channel& bus, team& workers);
  void read_host(std::span<const block_id> blocks, team& workers);

  /// Writes the slices that are pulled to the host, pointers included, but for their skipped members. The record must
  /// be decoded, so that this cannot fail.
  void write_host(std::span<const block_id> blocks, team& workers) const;

 private:
  [[nodiscard]] std::size_t index_of(address device) const {
    const auto later = std::ranges::upper_bound(device_.begin() + 1, device_.end(), device, {}, &interval::begin);
    return static_cast<std::size_t>(later - device_.begin()) - 1;
  }

  const plan* plan_;
  std::vector<interval> device_;  ///< At least one.
  std::vector<address> shifts_;
  storage memory_;
};

}  // namespace ferry::detail
