#include "mirror/allocation.hpp"

#include <algorithm>
#include <cstdint>

#include <ferry/error.hpp>

#include "describe/fault.hpp"

namespace ferry::detail {
namespace {

/// What `cudaMalloc` gives, and so all that a resource is asked for.
constexpr std::size_t resource_alignment = 256;

}  // namespace

allocation::allocation(target& where, const layout& placed, std::size_t spare_bytes)
    : target_(&where), spare_bytes_(spare_bytes) {
  const std::size_t counter_offset = align_up(placed.bytes, resource_alignment);
  std::size_t used = placed.bytes;
  if (spare_bytes != 0) used = counter_offset + resource_alignment + std::min<std::size_t>(spare_bytes, PTRDIFF_MAX);
  if (used == 0) return;
  bytes_ = used + placed.alignment - resource_alignment;
  memory_ = where.allocate(bytes_, resource_alignment);
  if (address_of(memory_) % resource_alignment != 0) {
    where.deallocate(memory_, bytes_, resource_alignment);
    throw error(errc::bad_pointer, "the memory resource returned " + hexadecimal(address_of(memory_)) +
                                       "\n  fix: Make its allocate honour the alignment that it is given, 256.");
  }
  origin_ = align_up(address_of(memory_), placed.alignment);
  counter_ = origin_ + counter_offset;
}

allocation::~allocation() {
  if (memory_ != nullptr) target_->deallocate(memory_, bytes_, resource_alignment);
}

ferry::arena allocation::arena() const {
  if (spare_bytes_ == 0) return {};
  return {reinterpret_cast<ferry::arena::counter*>(counter_), bytes_at(counter_ + resource_alignment), spare_bytes_};
}

void allocation::reset_arena(channel& bus) const {
  if (spare_bytes_ != 0) bus.zero(counter_, sizeof(ferry::arena::counter));
}

}  // namespace ferry::detail
