#include "shape/shape_check.hpp"

#include <string>

#include "describe/fault.hpp"
#include "shape/host_access.hpp"
#include "support/trace.hpp"

namespace ferry::detail {
namespace {

std::string what_changed(const difference& found) {
  if (found.recorded == nullptr) return "a pointer, a count or which members are described";
  if (found.said == nullptr) return "a pointer, or which members are described";
  const site& from = found.in.site_of(*found.recorded);
  if (from.as != found.said->as) return "which members are described";
  if (from.as->type == nullptr) return "a pointer";
  const std::size_t count = found.recorded->bytes(from) / from.as->type->size;
  if (count == found.said->count) return "a pointer";
  if (found.said->count == SIZE_MAX) return "a length, from " + std::to_string(count) + " to more";
  return "a length, from " + std::to_string(count) + " to " + std::to_string(found.said->count);
}

}  // namespace

void throw_shape_changed(const difference& found, side where) {
  if (where == side::host) {
    throw fault{errc::shape_changed, found.element, found.where,
                "since the upload, the host has changed " + what_changed(found),
                "Send the new shape with update(ferry::only(...)) or update()"};
  }
  throw fault{errc::shape_changed, found.element, found.where, "a kernel has changed " + what_changed(found),
              "Use pull(ferry::relink) for pointers moved within the copy, or ferry::download for any other new shape"};
}

const std::byte* in_place_observer::elements(const block& in, const slice& held,
                                             growing_array<std::byte>& /*scratch*/) {
  return scope_->covers(in, held) ? bytes_at(held.host) : nullptr;
}

void in_place_observer::differs(const difference& found) {
  if (scope_->covers(found)) throw_shape_changed(found, culprit_);
}

bool in_place_observer::excuses(const block& /*in*/, const slice& held, const wild_read& /*read*/) {
  if (culprit_ == side::host) throw explain_obstacle(false, held.host, {});
  return false;
}

void check_host_shape(const plan& whole, root& roots, team& workers, const check_scope& scope, bool guarded) {
  const trace phase("check shape");
  in_place_observer observer(scope, side::host, {.guarded = guarded});
  replay_all(whole.walked, roots, workers, observer, [&](block_id id) { return scope.covers(id, side::host); });
}

}  // namespace ferry::detail
