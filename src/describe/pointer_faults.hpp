#pragma once

// Pointers that lead to the wrong place, as both `upload` and `audit` report them.

#include "describe/fault.hpp"

namespace ferry::detail {

fault explain_dangling_link(address target, location where, address element = 0);
fault explain_holders_on_device(const listing& call, address element = 0);

/// `usable` is how many bytes are mapped from the array's start on.
fault explain_unmapped(const listing& call, std::size_t usable, address element = 0);
fault explain_wild_pointer(address pointer, location where, address element = 0);
fault explain_missing_sentinel(address first, const element_type& type, location where, address element = 0);
fault explain_not_on_device(const listing& call, address element = 0);

fault explain_shared_growable(location where, address element);

}  // namespace ferry::detail
