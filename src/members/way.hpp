#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "members/member_plan.hpp"

namespace ferry::detail {

/// Knows which types lead to which in a record.
class way_finder {
 public:
  way_finder(const record& walked, team& workers);

  /// Adds to `types` all that lead to one of them, and marks what must be checked: every edge to any of those.
  void mark(type_set& types, std::span<member_block> blocks) const;

 private:
  /// Which sites the slices of each kind use.
  using usage = std::vector<std::pair<std::size_t, std::size_t>>;

  static usage find_usage(const block& in);
  void add_ancestors(type_set& types) const;

  const record* walked_;
  std::vector<usage> usages_;
};

}  // namespace ferry::detail
