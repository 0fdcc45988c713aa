#include "transfer/run_list.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "record/place.hpp"
#include "support/prefetch.hpp"
#include "support/tuning.hpp"

namespace ferry::detail {
namespace {

/// The commonest sizes get a loop of their own, with no call in it.
void copy_rows(const strided_run& run, std::byte* to, std::size_t to_step, const std::byte* from,
               std::size_t from_step) {
  const auto copy = [=, rows = run.rows](std::size_t bytes) {
    constexpr std::size_t lookahead = 64;
    for (std::size_t row = 0; row != rows; ++row) {
      prefetch_line(address_of(to_step > from_step ? to : from) + ((row + lookahead) * std::max(to_step, from_step)));
      std::memcpy(to + (row * to_step), from + (row * from_step), bytes);
    }
  };
  if (run.bytes == sizeof(float)) {
    copy(sizeof(float));
  } else if (run.bytes == sizeof(double)) {
    copy(sizeof(double));
  } else {
    copy(run.bytes);
  }
}

}  // namespace

void pack_run(const strided_run& run, const std::byte* spread, std::byte* packed) {
  copy_rows(run, packed, run.bytes, spread, run.stride);
}

void unpack_run(const strided_run& run, const std::byte* packed, std::byte* spread) {
  copy_rows(run, spread, run.stride, packed, run.bytes);
}

void run_list::add(address host, address device, std::size_t bytes, std::size_t rows, std::size_t stride,
                   std::size_t slice_index) {
  if (stride == bytes) bytes *= std::exchange(rows, 1);
  const std::size_t most = tuned.load_bytes / 24;
  const std::size_t rows_at_once = stride > UINT32_MAX ? 1 : std::max<std::size_t>(1, most / bytes);
  for (std::size_t row = 0; row < rows; row += rows_at_once) {
    for (std::size_t at = 0; at < bytes; at += most) {
      const std::size_t size = std::min(most, bytes - at);
      const std::size_t offset = (row * stride) + at;
      // Aligned like the device's bytes, so that the gather kernel can move whole words.
      const std::size_t word = std::size_t{1} << std::countr_zero(size | (device + offset) | array_alignment);
      const std::size_t count = std::min(rows_at_once, rows - row);
      runs_.push_back({host + offset, device + offset, align_up(packed_bytes(), word), static_cast<std::uint32_t>(size),
                       static_cast<std::uint32_t>(count), static_cast<std::uint32_t>(count == 1 ? 0 : stride),
                       static_cast<std::uint32_t>(slice_index)});
    }
  }
}

void run_list::read_host(std::byte* packed) const {
  for (const strided_run& run : runs_) pack_run(run, bytes_at(run.host), packed + run.packed);
}

void run_list::write_host(const std::byte* packed) const {
  for (const strided_run& run : runs_) unpack_run(run, packed + run.packed, bytes_at(run.host));
}

}  // namespace ferry::detail
