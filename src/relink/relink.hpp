#pragma once

#include <functional>
#include <memory>

#include <ferry/detail/root.hpp>

#include "layout/address_map.hpp"
#include "layout/plan.hpp"
#include "memory/target.hpp"

namespace ferry::detail {

struct relink_job {
  const plan& before;
  const address_map& to_device;
  root& roots;
  const target& where;
  std::function<void(record&)> find_device_vtables;

  /// For links into other mirrors.
  address_lookup outside_to_device;
  address_lookup outside_to_host;

  /// Descriptions of the old shape may read pointer-free arrays.
  bool reads_arrays;
};

/// Gives the host all that was uploaded, as kernels left it; walks that; and lays it out where it already is. Returns
/// the new plan. The host must still fit the old one, and after a fault is as it was.
std::unique_ptr<plan> pull_relinked(relink_job job, channel& bus, team& workers);

}  // namespace ferry::detail
