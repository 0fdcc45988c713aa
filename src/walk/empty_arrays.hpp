#pragma once

// An empty array is null on the device, and so has no place for a link to lead to. Yet an empty queue's cursor points
// at it.

#include <mutex>
#include <vector>

#include "walk/record.hpp"

namespace ferry::detail {

/// Where an element has a link equal to its pointer to an empty array, treats the pointer as a link too. They then stay
/// equal, even if something else is copied at that address.
void tie_empty_arrays_to_links(block& walked);

/// The addresses that a record's empty arrays have on the host. It looks for them when first asked, by any thread.
class empty_arrays {
 public:
  explicit empty_arrays(const record& walked) : walked_(&walked) {}

  [[nodiscard]] bool has_one_at(address host) const;

 private:
  const record* walked_;
  mutable std::mutex mutex_;
  mutable bool listed_ = false;
  mutable std::vector<address> addresses_;
};

}  // namespace ferry::detail
