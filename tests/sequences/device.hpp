#pragma once

#include <cstddef>
#include <cstring>
#include <vector>

#include <ferry/ferry.hpp>

#include "sequences/pool.hpp"
#include "support/address.hpp"
#include "support/targets.hpp"

namespace ferry::test::sequences {

/// A resource that shows its mirror's memory as the pool would hold it, with host pointers. So the same ordinary code
/// can survey and change either side.
class Device final : public memory_resource {
 public:
  Device(const Pool& pool, memory_resource* upstream) : pool_(&pool), upstream_(upstream) {}

  void* allocate(std::size_t bytes, std::size_t alignment, stream_t stream) override {
    void* const memory = upstream_->allocate(bytes, alignment, stream);
    bytes_ = {address_of(memory), address_of(memory) + bytes};
    restore(Memory(bytes, 0xCD));
    return memory;
  }
  void deallocate(void* memory, std::size_t bytes, std::size_t alignment, stream_t stream) noexcept override {
    upstream_->deallocate(memory, bytes, alignment, stream);
  }
  [[nodiscard]] memory_kind kind() const noexcept override { return upstream_->kind(); }

  /// Once is enough: a mirror's addresses never change.
  template <class Mirror>
  void locate(const Mirror& gpu) {
    for (const interval host : pool_->arrays())
      arrays_.push_back({host.begin, address_of(gpu.device_address(bytes_at(host.begin))), host.size()});
  }

  /// The allocation's own bytes.
  [[nodiscard]] Memory save() const {
    Memory raw(bytes_.size());
    Copier::copy(raw.data(), bytes_at(bytes_.begin), raw.size());
    return raw;
  }
  void restore(const Memory& raw) const { Copier::copy(bytes_at(bytes_.begin), raw.data(), raw.size()); }

  [[nodiscard]] Memory view(const Memory& raw) const {
    Memory viewed(pool_->used().size());
    for (const Array& array : arrays_)
      std::memcpy(&viewed[pool_->offset_of(array.host)], &raw[array.device - bytes_.begin], array.bytes);
    for (std::size_t at = 0; at + sizeof(address) <= viewed.size(); at += sizeof(address)) {
      const address word = word_at(viewed, at);
      // A host pointer on the device must not pass for a translated one.
      if (pool_->used().contains(word)) set_word(viewed, at, ~word);
      if (bytes_.contains(word)) set_word(viewed, at, translate(word, &Array::device, &Array::host));
    }
    return viewed;
  }

  /// Writes what differs between two views, as a kernel would have.
  void write(const Memory& old_view, Memory new_view) const {
    std::vector<bool> changed(new_view.size());
    for (std::size_t at = 0; at != new_view.size(); ++at) changed[at] = new_view[at] != old_view[at];
    for (std::size_t at = 0; at + sizeof(address) <= new_view.size(); at += sizeof(address)) {
      const address word = word_at(new_view, at);
      if (word == word_at(old_view, at)) continue;
      if (pool_->used().contains(word)) set_word(new_view, at, translate(word, &Array::host, &Array::device));
      for (std::size_t k = 0; k != sizeof(address); ++k) changed[at + k] = true;
    }
    Memory raw = save();
    for (const Array& array : arrays_) {
      const std::size_t first = pool_->offset_of(array.host);
      for (std::size_t k = 0; k != array.bytes; ++k) {
        if (changed[first + k]) raw[array.device - bytes_.begin + k] = new_view[first + k];
      }
    }
    restore(raw);
  }

 private:
  struct Copier : OnTarget {
    using OnTarget::copy;
  };

  struct Array {
    address host, device;
    std::size_t bytes;
  };

  static address word_at(const Memory& memory, std::size_t at) { return detail::load_word(&memory[at]); }
  static void set_word(Memory& memory, std::size_t at, address word) { std::memcpy(&memory[at], &word, sizeof(word)); }

  [[nodiscard]] address translate(address pointer, address Array::* from, address Array::* to) const {
    for (const Array& array : arrays_) {
      if (pointer - array.*from < array.bytes) return array.*to + (pointer - array.*from);
    }
    return pointer;
  }

  const Pool* pool_;
  memory_resource* upstream_;
  interval bytes_{};
  std::vector<Array> arrays_;
};

}  // namespace ferry::test::sequences
