#pragma once

#include <functional>
#include <span>
#include <vector>

#include "shape/dependence.hpp"
#include "shape/shape_check.hpp"
#include "transfer/device_copy.hpp"
#include "transfer/run_list.hpp"

namespace ferry::detail {

/// Part of the device's copy, brought to the host so that descriptions can say what shape it has, without a byte of the
/// host structure being written. The pointers that they read through lead to the device's values too.
class replica {
 public:
  /// Fetches these blocks, and the arrays that descriptions read. Throws a `shape_changed` fault if a kernel has moved
  /// a pointer that `scope` covers; the others are taken to be as planned.
  replica(const plan& whole, const dependence& reads, std::span<const block_id> blocks, const check_scope& scope,
          channel& link, team& workers);

  /// Gives it the host's values for these runs, as a push would the device.
  void overlay(const run_list& runs) const;

  /// A slice of one of its blocks, for a displaced replay. The host must still have that slice.
  [[nodiscard]] const std::byte* elements(const block& in, const slice& held) const;

 private:
  void check_pointers(block_id id, const check_scope& scope) const;
  void turn_pointers(block_id id, const dependence& reads) const;

  const plan* plan_;
  device_copy copy_;
};

}  // namespace ferry::detail
