#pragma once

// The words of audit's findings.

#include <cstddef>

#include <ferry/detail/visitor.hpp>

#include "describe/fault.hpp"
#include "describe/pointer_faults.hpp"
#include "support/address.hpp"

namespace ferry::detail {

fault explain_read_only_array(const listing& call);
fault explain_dead_object(address object, const std::type_info& type, location where);
fault explain_crash(address accessed, location last_call);
fault explain_stray(address word, address object, const element_type& type, location last_call);

}  // namespace ferry::detail
