#pragma once

// To the layout a growable is only room, like a scratch array. Its size and its elements move apart from the rest.

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "record/record.hpp"

namespace ferry::detail {

struct plan;

struct growable {
  address slot;  ///< Of its pointer, on the host.
  address device_slot;
  interval room;  ///< On the device.
  const site* from;

  /// The host memory that it had at its last transfer, and whether that has changed since someone took note.
  interval host_block;
  bool has_moved;

  bool is_pulled;
  bool is_repeat;  ///< An earlier one has the same slot.
  std::uint32_t edge_index;
  std::uint32_t strip;  ///< Where its slot is in its block's strip.

  [[nodiscard]] const growth& grows() const { return *from->as->grows; }
  [[nodiscard]] std::size_t element_bytes() const { return from->as->type->size; }

  /// From its slot to its size.
  [[nodiscard]] address to_size() const { return static_cast<address>(from->extra); }
};

/// The live bytes of a vector whose pointers start here.
inline std::size_t vector_bytes(const std::byte* words) {
  return load_word(words + sizeof(address)) - load_word(words);
}

/// All that the host has for a growable's elements, live or not. `room_bytes` are for a raw block.
inline interval host_block_of(const role& as, address slot, std::size_t room_bytes) {
  const address first = load_word(bytes_at(slot));
  if (!as.grows->is_vector()) return {first, first + room_bytes};
  return {first, load_word(bytes_at(slot + static_cast<address>(as.second_companion.offset)))};
}

/// A plan's growables, by block and in the order of their edges.
class growable_list {
 public:
  /// Once the plan has its origin, and while the host has its shape.
  void find(const plan& whole, team& workers);

  [[nodiscard]] bool empty() const { return by_block_.empty(); }
  [[nodiscard]] std::size_t count() const { return count_; }

  /// Transfers keep their host blocks up to date.
  [[nodiscard]] std::span<const std::span<growable>> by_block() const { return by_block_; }

  [[nodiscard]] std::size_t bytes() const { return memory_.bytes(); }

 private:
  void mark_repeats();

  std::vector<std::span<growable>> by_block_;
  std::size_t count_ = 0;
  storage memory_;
};

/// Throws a `bad_pointer` fault if anything else points into a growable. The host must be as it was walked.
void require_growables_alone(const record& walked, team& workers);

}  // namespace ferry::detail
