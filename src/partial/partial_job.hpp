#pragma once

#include <functional>

#include <ferry/detail/root.hpp>

#include "layout/linked_mirrors.hpp"
#include "memory/channel.hpp"
#include "partial/inventory.hpp"

namespace ferry::detail {

/// What a call on some of a mirror's roots works with.
struct partial_job {
  inventory& known;
  root& all_roots;
  const target& where;
  const linked_mirrors& linked;
  std::function<void(record&)> find_device_vtables;
  channel& bus;
  team& workers;
};

}  // namespace ferry::detail
