#pragma once

// The words of audit's findings.

#include <cstddef>

#include <ferry/detail/visitor.hpp>

#include "describe/fault.hpp"
#include "describe/pointer_faults.hpp"
#include "support/address.hpp"

namespace ferry::detail {

/// `readable` is how many bytes can be read from the array's start.
fault explain_unreadable(const listing& call, std::size_t readable);

fault explain_read_only_array(const listing& call);
fault explain_wild_pointer(address pointer, const element_type& type, location where);
fault explain_missing_sentinel(address first, const element_type& type, location where);
fault explain_dead_object(address object, const std::type_info& type, location where);
fault explain_crash(address accessed, location last_call);
fault explain_stray(address word, address object, const element_type& type, location last_call);

}  // namespace ferry::detail
