#pragma once

// What Linux says of the process's address space.

#include <cstdint>
#include <vector>

#include "support/address.hpp"

namespace ferry::detail {

/// Each includes those before it.
enum class permission : std::uint8_t { unmapped, mapped, read, write };

struct mapping {
  interval addresses;
  permission allows;
};

/// All of them, in order. For testing many values, most of which are no address.
std::vector<interval> readable_mappings();

/// Where the program and its libraries keep the globals that can change.
std::vector<interval> writable_segments();

/// A guess that asks the kernel nothing, and holds for freed memory too: it lies where allocators put their blocks.
bool may_be_on_heap(address place);

/// One call's questions about mappings. Linux 6.11 answers each directly. Before that there is only the text of
/// /proc/self/maps, which takes longer to read than a small transfer does: it is kept until there is a sign of change.
class mapping_finder {
 public:
  /// The mapping that holds `place`; empty, at `place`, if there is none.
  mapping at(address place);

  /// Makes sure that the answers are not stale. False if they were already sure.
  bool refresh();

 private:
  enum class list_state : std::uint8_t { unused, plausible, fresh };

  mapping in_list(address place);

  list_state list_ = list_state::unused;
};

}  // namespace ferry::detail
