#pragma once

// Copies arrays between the user's memory and staging. Most are short, so the time goes on cache misses, which callers
// hide with `prefetch_array`, and on guessing lengths wrongly, which masked moves avoid.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>

#include "support/address.hpp"
#include "support/prefetch.hpp"
#include "transfer/moves.hpp"

namespace ferry::detail {

/// Packing copies from the user's memory to staging; unpacking, the other way. The link reads a core's cache at less
/// than half its speed, so when many threads pack, they stream their writes past it.
enum class packing : std::uint8_t { pack, stream, unpack };

/// Copies through the cache.
template <class Moves, packing Way>
struct direct_copier {
  /// For sizes that repeat, as those of nodes do, branches are cheaper than masks.
  static void copy_object(address host, std::byte* staged, std::size_t bytes) {
    std::byte* const to = Way == packing::unpack ? bytes_at(host) : staged;
    const std::byte* const from = Way == packing::unpack ? staged : bytes_at(host);
    const auto copy_ends = [&](std::size_t half) __attribute__((always_inline)) {
      std::memcpy(to, from, half);
      std::memcpy(to + bytes - half, from + bytes - half, half);
    };
    if (bytes < 16 || bytes > cache_line) {
      copy(host, staged, bytes);
    } else if (bytes <= 32) {
      copy_ends(16);
    } else {
      copy_ends(32);
    }
  }

  static void copy(address host, std::byte* staged, std::size_t bytes) {
    std::byte* const to = Way == packing::unpack ? bytes_at(host) : staged;
    const std::byte* const from = Way == packing::unpack ? staged : bytes_at(host);
    if (bytes <= short_bytes) [[likely]] {
      if constexpr (Way == packing::unpack) {
        prefetch_line(address_of(staged) + prefetch_bytes);
        prefetch_line(address_of(staged) + prefetch_bytes + cache_line);
      }
      Moves::copy_short(to, from, bytes);
      return;
    }
    if (Way == packing::pack) {
      std::memcpy(to, from, bytes);
      return;
    }
    // The last line overlaps the one before. A write that misses has to read first, so it is prefetched too.
    for (std::size_t at = 0; at + cache_line < bytes; at += cache_line) {
      prefetch_line(address_of(from) + at + prefetch_bytes);
      prefetch_line(address_of(to) + at + prefetch_bytes);
      std::memcpy(to + at, from + at, cache_line);
    }
    std::memcpy(to + bytes - cache_line, from + bytes - cache_line, cache_line);
  }
};

/// Gathers short arrays into whole cache lines, and streams those to staging. Staged addresses must ascend, and the
/// gaps between them are overwritten.
template <class Moves>
class streaming_copier {
 public:
  static constexpr std::size_t batch_bytes = 1024;
  using line_buffer = std::array<std::byte, batch_bytes + (5 * cache_line)>;

  streaming_copier(std::byte* first, line_buffer& lines)
      : lines_(lines.data()), window_(first - (address_of(first) % cache_line)), end_(address_of(first) % cache_line) {
    std::memcpy(lines_, window_, end_);
  }

  void copy(address host, std::byte* staged, std::size_t bytes) {
    auto offset = static_cast<std::size_t>(staged - window_);
    if (offset >= batch_bytes || bytes > short_bytes) [[unlikely]]
      offset = move_window(staged);
    if (bytes <= short_bytes) [[likely]] {
      Moves::copy_short_over(lines_ + offset, bytes_at(host), bytes);
      end_ = offset + bytes;
    } else {
      copy_long(bytes_at(host), offset, bytes);
    }
  }

  void copy_object(address host, std::byte* staged, std::size_t bytes) { copy(host, staged, bytes); }

  void finish() {
    move_window(window_ + end_);
    std::memcpy(window_, lines_, end_);
    finish_streaming();
  }

 private:
  /// Writes the lines before the one that `staged` lies in, and returns its offset in that one.
  std::size_t move_window(std::byte* staged) {
    const auto offset = static_cast<std::size_t>(staged - window_);
    const std::size_t passed = offset - (offset % cache_line);
    for (std::size_t at = 0; at < std::min(passed, end_); at += cache_line)
      Moves::stream_line(window_ + at, lines_ + at);
    if (passed < end_) {
      std::array<std::byte, cache_line> unfinished;
      std::memcpy(unfinished.data(), lines_ + passed, cache_line);
      std::memcpy(lines_, unfinished.data(), cache_line);
    }
    window_ += passed;
    end_ = offset - passed;
    return end_;
  }

  void copy_long(const std::byte* from, std::size_t offset, std::size_t bytes) {
    std::memcpy(lines_ + offset, from, cache_line);
    Moves::stream_line(window_, lines_);
    window_ += cache_line;
    std::size_t done = cache_line - offset;
    for (; done + cache_line < bytes; done += cache_line, window_ += cache_line) {
      prefetch_line(address_of(from) + done + prefetch_bytes);
      Moves::stream_line(window_, from + done);
    }
    end_ = bytes - done;
    Moves::copy_short_over(lines_, from + done, end_);
  }

  std::byte* lines_;
  std::byte* window_;  ///< The staged address that `lines_` stands for.
  std::size_t end_;
};

template <class Moves, class CopyAll>
void copy_by(packing way, std::byte* first, const CopyAll& copy_all) {
  if (way == packing::stream) {
    alignas(cache_line) typename streaming_copier<Moves>::line_buffer lines;
    streaming_copier<Moves> copier(first, lines);
    copy_all(copier);
    copier.finish();
  } else if (way == packing::pack) {
    direct_copier<Moves, packing::pack> copier;
    copy_all(copier);
  } else {
    direct_copier<Moves, packing::unpack> copier;
    copy_all(copier);
  }
}

#ifdef FERRY_MASKED_MOVES
template <class CopyAll>
[[FERRY_MASKED_MOVES, gnu::flatten]] void copy_with_masks(packing way, std::byte* first, const CopyAll copy_all) {
  copy_by<masked_moves>(way, first, copy_all);
}
#endif

/// Calls `copy_all(copier&)`, which calls `copier.copy(host, staged, bytes)` for staged addresses from `first` on.
template <class CopyAll>
[[gnu::flatten]] void copy_arrays(packing way, std::byte* first, const CopyAll copy_all) {
#ifdef FERRY_MASKED_MOVES
  if (masked_moves::available()) {
    copy_with_masks(way, first, copy_all);
    return;
  }
#endif
  copy_by<portable_moves>(way, first, copy_all);
}

}  // namespace ferry::detail
