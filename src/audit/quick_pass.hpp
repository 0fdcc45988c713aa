#pragma once

#include <cstdint>

#include <ferry/detail/root.hpp>

#include "audit/checker.hpp"
#include "support/team.hpp"

namespace ferry::detail {

enum class verdict : std::uint8_t {
  clean,
  up_to_engine,  ///< Every call is sound by itself. Only upload's own walk and layout can judge the rest.
  mistaken,
};

/// Goes through the structure on all threads, keeping no paths, and stops at the first mistake.
verdict run_quick_pass(root& roots, audit_context& context, team& workers);

}  // namespace ferry::detail
