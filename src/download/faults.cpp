#include "download/faults.hpp"

#include <string>

#include "memory/target.hpp"

namespace ferry::detail::downloading {

fault unreadable_array(const void* slot, location where, interval wanted, interval allocation) {
  const std::string pointer = hexadecimal(wanted.begin);
  if (allocation.size() == 0) {
    return {errc::bad_pointer, address_of(slot), where,
            "the pointer " + pointer + " leads to no memory that the device can read",
            "Check that it was set, that it is not a host address and that its memory has not been freed. An unused "
            "pointer needs a count of 0, or to be null"};
  }
  return {errc::bad_count, address_of(slot), where,
          "the count asks for " + byte_count(wanted.size()) + " at " + pointer + ", but the memory there ends after " +
              byte_count(allocation.end - wanted.begin),
          "Check that the kernels keep the count in step with the pointer"};
}

fault endless_array(const void* slot, location where, address first) {
  return {errc::bad_count, address_of(slot), where,
          "the array at " + hexadecimal(first) + " has no last element before its memory ends",
          "End it with a NUL, or with the element that m.until looks for"};
}

fault depends_on_address() {
  return {errc::bad_count, 0, location{}, "the description depends on its element's address, but runs on a copy",
          "Take the index from an each's third parameter, or measure from a pointer that the parent holds"};
}

fault member_of_parent(location where) {
  return {errc::bad_pointer, 0, where, "an each lists a member of its element's parent",
          "Use only the `members` that the each is given"};
}

fault unreadable_pointer(address accessed) {
  const std::string what = accessed == 0 ? "a null or wild pointer" : "a pointer to " + hexadecimal(accessed);
  return {errc::bad_pointer, 0, location{}, "the description read through " + what + ", which the host cannot follow",
          "List the pointer with m.array or m.object before reading through it. For a length that lies further away, "
          "have its owner pass it down with an each"};
}

fault stray_link(const void* slot, location where, address value) {
  return {errc::bad_link, address_of(slot), where,
          "the link " + hexadecimal(value) + " leads to nothing that is downloaded",
          "Download from a root that reaches its target, follow it with m.object(p), or drop it with m.skip(p)"};
}

fault foreign_vtable(const void* slot, location where, const hierarchy& candidates) {
  const std::string base = type_name(*candidates.base);
  return {errc::unknown_type, address_of(slot), where,
          "a pointer to " + base + " leads to an object of no class that ferry::derived<" + base + "> names",
          "Check that the object is constructed and its class is named. If a kernel built it, call download in that "
          "kernel's .cu file"};
}

void require_host_room(std::size_t bytes) {
  if (bytes <= host_capacity()) return;
  throw error(errc::out_of_memory, "the download needs " + byte_count(bytes) + ", and the host has " +
                                       byte_count(host_capacity()) + "\n  fix: Download the structure in parts.");
}

}  // namespace ferry::detail::downloading
