#include "describe/pointer_faults.hpp"

namespace ferry::detail {

fault explain_dangling_link(address target, location where, address element) {
  return {
      errc::bad_link, element, where, "a link points at " + hexadecimal(target) + ", which no description copies",
      "List what it points at with m.array or m.object, here or elsewhere; or use m.skip(p) if kernels do not need it"};
}

fault explain_holders_on_device(const listing& call, address element) {
  return {errc::bad_pointer, element, call.where,
          "elements of " + type_name(*call.as->type->id) +
              " are in device memory, where their description cannot read them",
          "If their own pointers are device addresses already, list this one with m.on_device(p)"};
}

fault explain_unmapped(const listing& call, std::size_t usable, address element) {
  if (usable == 0) return explain_wild_pointer(address_of(call.target), call.where, element);
  const element_type& type = *call.as->type;
  return {errc::bad_count, element, call.where,
          std::to_string(call.count) + " elements of " + type_name(*type.id) + " at " +
              hexadecimal(address_of(call.target)) + " run into unmapped memory after " +
              std::to_string(usable / type.size),
          "Check that the count is set, and that it counts elements and not bytes"};
}

fault explain_wild_pointer(address pointer, location where, address element) {
  return {errc::bad_pointer, element, where, "a pointer holds " + hexadecimal(pointer) + ", which is unmapped memory",
          "Check that it is set and not freed. An unused pointer needs a count of 0, or to be null; list a sentinel "
          "value with m.keep(p)"};
}

fault explain_missing_sentinel(address first, const element_type& type, location where, address element) {
  return {errc::bad_count, element, where,
          "the elements of " + type_name(*type.id) + " at " + hexadecimal(first) +
              " run into unmapped memory before any of them ends the array",
          "End the array with its NUL or sentinel, or give its length with m.array(p, n)"};
}

fault explain_not_on_device(const listing& call, address element) {
  return {errc::bad_pointer, element, call.where,
          "on_device was given " + hexadecimal(address_of(call.target)) +
              ", which is plain host memory that kernels cannot read",
          "Use m.array(p, n), which copies host memory and leaves device memory where it is"};
}

fault explain_shared_growable(location where, address element) {
  return {errc::bad_pointer, element, where, "something else points into a growable, whose elements may move or go",
          "Refer to its elements by index, or list it as an ordinary array"};
}

}  // namespace ferry::detail
