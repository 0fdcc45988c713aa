#pragma once

#include <cstddef>
#include <memory>

#include "download/findings.hpp"
#include "download/source.hpp"
#include "support/address.hpp"
#include "support/storage.hpp"
#include "support/team.hpp"

namespace ferry::detail {

/// The memory of a snapshot: what the source had filled already, or made to measure.
class snapshot_memory {
 public:
  /// Shared with the smart pointers that are copied out. Those inside have the same control block, but are not counted.
  std::shared_ptr<storage> bytes;
  const void* root = nullptr;
};

}  // namespace ferry::detail

namespace ferry::detail::downloading {

/// Builds the host copy of what a search found, which is not nothing. The source is of no use afterwards.
/// Throws a `bad_link` fault.
std::unique_ptr<snapshot_memory> assemble(findings& found, source& from, team& workers);

}  // namespace ferry::detail::downloading
