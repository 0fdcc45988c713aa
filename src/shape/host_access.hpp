#pragma once

#include <optional>
#include <vector>

#include "describe/fault.hpp"
#include "record/record.hpp"
#include "support/mappings.hpp"
#include "support/team.hpp"

namespace ferry::detail {

/// Makes sure that a transfer may touch the host's arrays: since the upload they may have been unmapped, and some were
/// never writable. While the mappings that hold them are as they were, no array is looked at.
class host_access {
 public:
  /// The fault for an array that a transfer in this direction may not touch, if there is one.
  std::optional<fault> find_obstacle(const record& walked, flow direction, team& workers);

 private:
  /// For each direction: stretches of memory, and what it needs of them.
  std::optional<std::vector<mapping>> for_push_;
  std::optional<std::vector<mapping>> for_pull_;
};

/// For bytes that are unmapped; or, if `is_readable`, cannot be written.
fault explain_obstacle(bool is_readable, address element, location where);

}  // namespace ferry::detail
