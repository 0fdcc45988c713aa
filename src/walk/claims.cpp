#include "walk/claims.hpp"

#include <new>

namespace ferry::detail {

/// The more that a thread misses, the more leaves it remembers.
claims::leaf& claims::claimant::look_up(const element_type* type, std::size_t phase, std::size_t number) {
  constexpr std::size_t most_recent = 16384;
  if (++misses_ > recent_.size() && recent_.size() < most_recent) {
    recent_.assign(4 * recent_.size(), nullptr);
    recent_mask_ = recent_.size() - 1;
    misses_ = 0;
  }
  return *(recent_[slot_for({type, phase, number})] = &shared_->find_or_add(type, phase, number));
}

claims::leaf& claims::find_or_add(const element_type* type, std::size_t phase, std::size_t number) {
  const leaf_key key{type, phase, number};
  constexpr std::uint64_t golden = 0x9E3779B97F4A7C15;
  std::uint64_t hash = (((address_of(key.type) + key.phase) * golden) + key.number) * golden;
  std::atomic<leaf*>* slot = &roots_[hash >> (word_bits - std::bit_width(roots_.size() - 1))];
  hash *= roots_.size();
  leaf* fresh = nullptr;
  while (true) {
    leaf* found = slot->load(std::memory_order_acquire);
    if (found == nullptr) {
      if (fresh == nullptr)
        fresh = new (memory_.take<std::byte>(sizeof(leaf), alignof(leaf)).data()) leaf{key, {}, {}, {}};
      if (slot->compare_exchange_strong(found, fresh, std::memory_order_acq_rel)) return *fresh;
    }
    if (found->key == key) return *found;
    slot = &found->children[hash >> (word_bits - 2)];
    hash <<= 2;
  }
}

}  // namespace ferry::detail
