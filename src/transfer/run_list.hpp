#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "support/address.hpp"

namespace ferry::detail {

/// Bytes that move on their own: `rows` stretches, the same distance apart on both sides.
struct strided_run {
  address host;
  address device;
  std::size_t packed;  ///< Where its bytes start when those of its list lie side by side.
  std::uint32_t bytes;
  std::uint32_t rows;
  std::uint32_t stride;
  std::uint32_t slice_index;

  [[nodiscard]] std::size_t packed_end() const { return packed + (std::size_t{bytes} * rows); }
  [[nodiscard]] interval host_hull() const { return {host, host + (std::size_t{rows - 1} * stride) + bytes}; }
};

class run_list {
 public:
  /// Cuts it into runs that are each a small part of a load.
  void add(address host, address device, std::size_t bytes, std::size_t rows = 1, std::size_t stride = 0,
           std::size_t slice_index = 0);

  [[nodiscard]] std::span<const strided_run> runs() const { return runs_; }
  [[nodiscard]] bool empty() const { return runs_.empty(); }
  [[nodiscard]] std::size_t packed_bytes() const { return runs_.empty() ? 0 : runs_.back().packed_end(); }

  /// Copies the host's bytes to `packed`, or from it.
  void read_host(std::byte* packed) const;
  void write_host(const std::byte* packed) const;

 private:
  std::vector<strided_run> runs_;
};

/// Copies a run between its packed bytes and the rows that start at `spread`.
void pack_run(const strided_run& run, const std::byte* spread, std::byte* packed);
void unpack_run(const strided_run& run, const std::byte* packed, std::byte* spread);

}  // namespace ferry::detail
