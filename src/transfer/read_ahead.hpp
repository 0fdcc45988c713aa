#pragma once

#include <memory>
#include <span>
#include <vector>

#include "memory/channel.hpp"
#include "support/address.hpp"

namespace ferry::detail {

/// A channel that begins to fetch some bytes at once, and answers later fetches of them from that. A small call then
/// waits for the link once at most, however many steps it takes. It may not fetch what it has sent.
class read_ahead final : public channel {
 public:
  /// More is not worth it.
  static constexpr std::size_t most_bytes = std::size_t{96} * 1024;
  static constexpr std::size_t most_stretches = 256;

  explicit read_ahead(channel& real) : real_(&real) {}

  /// Once, with stretches of the device in any order. It does nothing if they are too many or too long.
  void start(std::vector<interval> device);

  void widen() override;
  std::unique_ptr<staging_buffer> take_buffer() override { return take_buffer_for(staging_buffer::capacity); }
  std::unique_ptr<staging_buffer> take_buffer_for(std::size_t bytes) override;
  void stock(std::size_t buffers, std::size_t bytes, team& workers) override { real_->stock(buffers, bytes, workers); }
  void zero(std::uintptr_t device, std::size_t bytes) override { real_->zero(device, bytes); }
  void finish() override { real_->finish(); }

 private:
  class buffer;

  /// Null if it lacks some of them.
  [[nodiscard]] const std::byte* find(const extent& wanted);

  channel* real_;
  std::vector<extent> ahead_;  ///< In order.
  std::unique_ptr<staging_buffer> buffer_;
  const std::byte* arrived_ = nullptr;
};

}  // namespace ferry::detail
