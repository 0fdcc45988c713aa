#include "memory/device_block.hpp"

#include <ferry/error.hpp>

#include "describe/fault.hpp"

namespace ferry::detail {

device_block::device_block(target& where, std::size_t bytes, std::size_t margin)
    : target_(&where), bytes_(bytes + margin) {
  if (bytes_ == 0) return;
  try {
    memory_ = where.allocate(bytes_, alignment);
  } catch (const error& failure) {
    if (margin == 0 || failure.code() != errc::out_of_memory) throw;
    bytes_ = bytes;
    memory_ = where.allocate(bytes_, alignment);
  }
  if (address_of(memory_) % alignment != 0) {
    where.deallocate(memory_, bytes_, alignment);
    throw error(errc::bad_pointer, "the memory resource returned " + hexadecimal(address_of(memory_)) +
                                       "\n  fix: Make its allocate honour the alignment that it is given, 256.");
  }
}

device_block::~device_block() {
  if (memory_ != nullptr) target_->deallocate(memory_, bytes_, alignment);
}

}  // namespace ferry::detail
