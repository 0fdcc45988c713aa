#include "describe/host_vtable.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <array>

namespace ferry::detail {
namespace {

bool has_header(address word, const mapped_memory& memory) {
  return word % sizeof(address) == 0 && memory.readable(word - sizeof(vtable_header), sizeof(vtable_header));
}

/// By name, since a library that links its own C++ runtime has its own type information for these classes too.
bool describes_type_information(const std::type_info* id, const mapped_memory& memory) {
  if (!memory.readable(address_of(id), sizeof(std::type_info))) return false;
  const address name = load_word(bytes_at(address_of(id) + sizeof(address)));
  const std::array kinds = {&typeid(abi::__class_type_info), &typeid(abi::__si_class_type_info),
                            &typeid(abi::__vmi_class_type_info)};
  return std::ranges::any_of(kinds, [&](const std::type_info* kind) {
    const std::size_t bytes = std::strlen(kind->name()) + 1;
    return kind == id || (memory.readable(name, bytes) && std::memcmp(bytes_at(name), kind->name(), bytes) == 0);
  });
}

}  // namespace

bool is_host_vtable(address word, const mapped_memory& memory) {
  if (!has_header(word, memory)) return false;
  const std::type_info* const type = header_of(word).type;
  // With no type information, what tells a vtable from a stretch of zeros is the function in its first entry.
  if (type == nullptr) {
    if (!memory.readable(word, sizeof(address))) return false;
    const address function = load_word(bytes_at(word));
    return memory.readable(function, 1) && !memory.writable(function, 1);
  }
  if (!memory.readable(address_of(type), sizeof(std::type_info))) return false;
  // A type_info is itself a virtual object, of one of three classes.
  const address kind = load_word(type);
  return has_header(kind, memory) && describes_type_information(header_of(kind).type, memory);
}

}  // namespace ferry::detail
