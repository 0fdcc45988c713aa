#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "memory/target.hpp"
#include "support/address.hpp"
#include "support/mapped_memory.hpp"
#include "support/spin_mutex.hpp"

namespace ferry::detail {

/// Tells device memory from host memory, for one call. They never share a 2 MiB stretch of addresses, so the target is
/// asked once for each stretch. Any thread may use it.
class residence_cache {
 public:
  static constexpr int stretch_bits = 21;

  explicit residence_cache(const target& where) : target_(where.is_gpu() ? &where : nullptr) {}

  [[nodiscard]] bool known_in_host(address place) {
    return target_ == nullptr || entry_for(place).load(std::memory_order_relaxed) == host_tag(place);
  }

  /// True of the heap of `malloc` in kernels too, and false of an address that leads nowhere.
  [[nodiscard]] bool on_device(address place) { return !known_in_host(place) && ask(place); }

  /// For `m.link`: also true one past device memory.
  [[nodiscard]] bool links_to_device(address place);

  /// The addresses for which `links_to_device` may have been wrong, because host memory begins or ends there.
  [[nodiscard]] std::span<const address> seams() const { return seams_; }

  /// For `m.on_device`: whether `place` is in, or one past, memory that kernels can read.
  [[nodiscard]] bool usable_in_kernels(address place);

  /// It asks about the mapping of each stretch, so others in the call may as well use the answers.
  [[nodiscard]] const mapped_memory& host_mappings() const { return host_; }

 private:
  /// What the driver and the host say of an address, without looking for the heap.
  enum class owner : std::uint8_t { host, device, unknown };

  bool ask(address place);
  owner owner_of(address place);
  bool in_heap(address place);

  static std::uint32_t host_tag(address place) { return static_cast<std::uint32_t>((place >> stretch_bits) + 1) << 1; }
  static std::uint32_t device_tag(address place) { return host_tag(place) | 1; }
  std::atomic<std::uint32_t>& entry_for(address place) { return entries_[(place >> stretch_bits) % entries_.size()]; }

  const target* target_;
  mapped_memory host_;

  /// The driver has a lock of its own, on which threads would sleep.
  alignas(64) spin_mutex asking_;
  std::unique_ptr<device_map> map_;
  std::vector<address> seams_;

  alignas(64) std::array<std::atomic<std::uint32_t>, 4096> entries_ = {};
};

}  // namespace ferry::detail
