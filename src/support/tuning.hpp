#pragma once

#include <cstddef>

namespace ferry::detail {

/// How work is cut up. Tests shrink these, so that small inputs cross every seam; nothing else changes them.
struct tuning {
  /// A block of the walk closes at this many pointers, or this many bytes of the elements that hold them.
  std::size_t block_edges = 12288;
  std::size_t block_bytes = std::size_t{384} * 1024;

  /// The fewest pointers that are worth another thread.
  std::size_t thread_edges = 4096;

  /// Addresses are sorted a tile at a time, in cache. A tile is 2 to the power of this, from a KiB to a MiB.
  int tile_bits = 20;

  /// The most bytes in one copy over the link, and the fewest that are worth another thread.
  std::size_t load_bytes = std::size_t{1536} * 1024;
  std::size_t thread_bytes = std::size_t{384} * 1024;

  /// Up to this size, `pull` always describes the result in place.
  std::size_t rehearsed_bytes = std::size_t{16} * 1024;

  /// False: find mappings as on a Linux older than 6.11.
  bool queries_mappings = true;
};

inline tuning tuned;

}  // namespace ferry::detail
