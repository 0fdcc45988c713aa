#include "walk/claims.hpp"

#include <new>

namespace ferry::detail {

/// The more that a thread misses, the more leaves it remembers.
claims::leaf& claims::claimant::look_up(leaf_key key) {
  constexpr std::size_t most_recent = 8192;
  if (4 * ++misses_ > recent_.size() + 64 && recent_.size() < most_recent) {
    recent_.assign(4 * recent_.size(), {});
    recent_shift_ -= 2;
    misses_ = 0;
  }
  leaf& found = shared_->find_or_add(key);
  recent_[key.hash() >> recent_shift_] = {key, &found};
  return found;
}

std::vector<claims::bitmap> claims::bitmaps() const {
  std::vector<const leaf*> found;
  const auto add = [&](const auto& slots) {
    for (const leaf* const one : slots) {
      if (one != nullptr) found.push_back(one);
    }
  };
  add(roots_);
  std::vector<bitmap> all;
  while (all.size() != found.size()) {
    const leaf& next = *found[all.size()];
    const auto* const type = reinterpret_cast<const element_type*>(next.key.kind & ~address{1});
    all.push_back({{type, (next.key.kind & 1) != 0}, next.key.first, next.bits.data()});
    add(next.children);
  }
  return all;
}

claims::leaf& claims::find_or_add(leaf_key key) {
  std::uint64_t hash = key.hash();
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
