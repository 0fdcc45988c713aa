#pragma once

// Reading the host's vtables, whichever library they are in, and words that only claim to point at one.

#include <cstddef>
#include <cstring>
#include <typeinfo>

#include "support/address.hpp"
#include "support/mapped_memory.hpp"

namespace ferry::detail {

/// What the Itanium ABI puts just before the address that a vtable pointer holds.
struct vtable_header {
  std::ptrdiff_t offset_to_top;
  const std::type_info* type;  ///< Null if the vtable was compiled with -fno-rtti.
};

inline vtable_header header_of(address word) {
  vtable_header header{};
  std::memcpy(&header, bytes_at(word - sizeof(header)), sizeof(header));
  return header;
}

/// Whether `word` can be read through as a host vtable pointer.
bool is_host_vtable(address word, const mapped_memory& memory);

}  // namespace ferry::detail
