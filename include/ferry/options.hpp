#pragma once

#include <cstddef>

#include <ferry/memory_resource.hpp>

namespace ferry {

/// The last argument of `upload`, `download` and `audit`. A mirror keeps its options for all later calls.
struct options {
  /// Where the copy lives.
  memory_resource* memory = device_memory();

  /// Null: each call waits for the device's earlier work and is complete on return. Otherwise calls are ordered on it.
  stream_t stream = nullptr;

  /// The most threads that one call uses, the caller included. 0: FERRY_THREADS, or one for each usable CPU.
  int threads = 0;

  /// Extra room from which kernels allocate through `mirror::arena()`.
  std::size_t spare_bytes = 0;
};

}  // namespace ferry
