#include "audit/explanations.hpp"

#include <string>

#include "record/place.hpp"

namespace ferry::detail {

fault explain_read_only_array(const listing& call) {
  return {errc::bad_pointer, 0, call.where,
          "pull would write to the elements of " + type_name(*call.as->type->id) + " at " +
              hexadecimal(address_of(call.target)) + ", which are in read-only memory",
          includes(call.as->moves, flow::up) ? "List them with m.input(p, n), or point to them as const"
                                             : "Give m.output memory that can be written"};
}

fault explain_dead_object(address object, const std::type_info& type, location where) {
  return {errc::bad_pointer, 0, where,
          "what should be a " + type_name(type) + " at " + hexadecimal(object) +
              " is unmapped memory, or has no vtable pointer",
          "Check the pointer and count that lead to it, and that the object is constructed and not freed"};
}

fault explain_crash(address accessed, location last_call) {
  // The processor does not say which address it was, if it is not an address at all.
  const std::string what = accessed == 0 ? "a null or wild pointer" : "a pointer to " + hexadecimal(accessed);
  return {errc::bad_pointer, 0, last_call, "the description read unmapped memory, through " + what,
          "Check the pointers that it reads through, and have it test those that may be null"};
}

fault explain_stray(address word, address object, const element_type& type, location last_call) {
  return {errc::undescribed, 0, last_call,
          "byte " + std::to_string(word - object) + " of " + type_name(*type.id) + " holds " +
              hexadecimal(load_word(bytes_at(word))) + ", which looks like a host pointer, and no description lists it",
          "List it with m.array(p, n), m.object(p) or m.member(x); with m.skip(p) if kernels do not need it; or with "
          "m.keep(x) if it is not an address"};
}

}  // namespace ferry::detail
