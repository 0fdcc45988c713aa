#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include <ferry/detail/root.hpp>

#include "memory/target.hpp"
#include "record/record.hpp"
#include "support/team.hpp"

namespace ferry::detail {

/// Keeps a walk within known memory, and stands between it and the descriptions.
class lens {
 public:
  lens() = default;
  lens(const lens&) = delete;
  lens& operator=(const lens&) = delete;
  virtual ~lens() = default;

  /// Throws a fault at `element` unless the host bytes may be read and, if `described`, be described.
  virtual void admit(interval host, bool described, address element, location where) const = 0;

  /// Runs a description on `count` elements.
  virtual void describe(visitor& listener, const each_call& description, interval elements, std::size_t count,
                        std::size_t index) const = 0;
};

/// The bytes of room that a growable vector already has on the device, by the host address of its pointer.
using room_finder = std::function<std::optional<std::size_t>(address slot)>;

struct walk_options {
  const lens* through = nullptr;
  block_listener* listener = nullptr;
  room_finder room_of = {};

  /// Arrays that touch may lie apart on the device, so no slice may run on from one to the next.
  bool is_spread = false;
};

/// Runs the descriptions of everything that `roots` reaches, and fills `output`. The result is for `lay_out`: the
/// arrays that are not yet known to be apart.
/// A `fault` leaves `output` complete enough for `path_to`.
std::vector<array_hull> walk(root& roots, const target& where, team& workers, record& output,
                             const walk_options& options = {});

}  // namespace ferry::detail
