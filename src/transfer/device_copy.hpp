#pragma once

#include <cstddef>
#include <span>

#include "layout/plan.hpp"
#include "memory/channel.hpp"
#include "support/storage.hpp"
#include "support/team.hpp"

namespace ferry::detail {

/// Host memory that stands for a stretch of a mirror's, byte for byte and aligned alike. What is never filled costs
/// only addresses.
class device_copy {
 public:
  device_copy(const plan& whole, interval device);

  /// The stretch that has the slices of these blocks.
  static interval hull_of(const plan& whole, std::span<const block_id> blocks, team& workers);

  [[nodiscard]] interval device() const { return device_; }
  [[nodiscard]] std::byte* at(address device) const { return first_ + (device - device_.begin); }

  /// Fills the slices of these blocks with the device's bytes, or the host's.
  void fetch(std::span<const block_id> blocks, channel& bus, team& workers);
  void read_host(std::span<const block_id> blocks, team& workers);

  /// Writes the slices that are pulled to the host, pointers included, but for their skipped members. The record must
  /// be decoded, so that this cannot fail.
  void write_host(std::span<const block_id> blocks, team& workers) const;

 private:
  const plan* plan_;
  interval device_;
  storage memory_;
  std::byte* first_;
};

}  // namespace ferry::detail
