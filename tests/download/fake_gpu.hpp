#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <cstddef>
#include <cstring>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include <ferry/ferry.hpp>

#include "download/device_cache.hpp"
#include "download/download.hpp"
#include "memory/channel.hpp"
#include "memory/device_map.hpp"
#include "memory/target.hpp"

namespace ferry::detail::downloading {

/// A GPU as `download` sees one. The host cannot read its addresses, its heap is hidden from its driver and from
/// plain copies, and it counts trips over the link, questions to the driver and reads outside any block.
class FakeGpu final : public target, public channel {
 public:
  /// As `cudaMalloc` and a copy: small allocations are packed into blocks.
  template <class T>
  T* put(const std::vector<T>& values) {
    const std::size_t bytes = values.size() * sizeof(T);
    const bool fits =
        bytes <= device_map::block_size / 2 && next_ % device_map::block_size + bytes <= device_map::block_size;
    const address first = fits ? next_ : align_up(next_, device_map::block_size);
    next_ = align_up(first + bytes, 512);
    return store(first, values);
  }

  /// An allocation of zeros that takes no host memory.
  address reserve(std::size_t bytes) {
    const address first = align_up(next_, device_map::block_size);
    next_ = first + bytes;
    reserved_ = {first, next_};
    return first;
  }

  /// As `malloc` in a kernel.
  template <class T>
  T* put_in_heap(const std::vector<T>& values) {
    const address first = next_in_heap_;
    next_in_heap_ = align_up(first + (values.size() * sizeof(T)), 16) + 16;
    return store(first, values);
  }

  template <class T>
  T& at(T* device) {
    const auto& [first, bytes] = *std::prev(blocks_.upper_bound(address_of(device)));
    return *reinterpret_cast<T*>(const_cast<std::byte*>(&bytes.at(address_of(device) - first)));
  }

  /// `mirror` is an allocation that is known without asking the driver.
  template <class T>
  std::unique_ptr<snapshot_memory> download(T* first, std::size_t count, interval mirror = {}, int threads = 3) {
    team workers(threads);
    const auto roots = make_device_root(first, count, location::here());
    const auto open = [&] {
      return std::make_unique<device_cache>(std::make_unique<Map>(*this), *this, workers, mirror);
    };
    return download_from(open, [&](visitor& listener) { roots.erased->describe(listener); }, *this, workers);
  }

  std::atomic<std::size_t> trips = 0;
  std::atomic<std::size_t> questions = 0;
  std::atomic<std::size_t> bytes_fetched = 0;
  std::atomic<std::size_t> reads_outside_blocks = 0;

  [[nodiscard]] bool is_gpu() const override { return true; }
  [[nodiscard]] std::uint64_t context_id() const override { return UINT64_MAX - 1; }
  [[nodiscard]] std::size_t capacity() const override { return SIZE_MAX; }
  [[nodiscard]] residence locate(std::uintptr_t /*place*/) const override { return residence::device; }
  [[nodiscard]] std::unique_ptr<channel> connect() const override { return nullptr; }
  void deallocate(void* /*memory*/, std::size_t /*bytes*/, std::size_t /*alignment*/) noexcept override {}

  void widen() override {}
  std::unique_ptr<staging_buffer> take_buffer() override { return std::make_unique<Buffer>(*this); }
  void zero(std::uintptr_t /*device*/, std::size_t /*bytes*/) override { ADD_FAILURE() << "download writes"; }
  void finish() override {}

 private:
  static constexpr interval heap = {0x2000'0000'0000, 0x2000'0400'0000};

  class Map final : public device_map {
   public:
    explicit Map(FakeGpu& gpu) : gpu_(&gpu) {}

    interval allocation_at(address place) override {
      ++gpu_->questions;
      return heap.contains(place) ? interval{} : gpu_->block_at(place);
    }

    interval heap_around(address place) override { return heap.contains(place) ? heap : interval{}; }

    interval neighbour_at(address place) override { return allocation_at(place); }

   private:
    FakeGpu* gpu_;
  };

  class Buffer final : public staging_buffer {
   public:
    explicit Buffer(FakeGpu& gpu) : gpu_(&gpu) {}

    std::byte* wait() override { return memory_.data(); }
    void send(std::span<const extent> /*extents*/) override { ADD_FAILURE() << "download writes"; }

    void fetch(std::span<const extent> extents) override {
      EXPECT_FALSE(heap.contains(extents.front().device)) << "only a kernel can read the heap";
      gather(extents);
    }

    void gather(std::span<const extent> extents) override {
      ++gpu_->trips;
      for (const extent& moved : extents) {
        ASSERT_LE(moved.staged + moved.bytes, capacity);
        gpu_->read({moved.device, moved.device + moved.bytes}, memory_.data() + moved.staged);
      }
    }

   private:
    FakeGpu* gpu_;
    pages memory_{capacity};
  };

  void* try_allocate(std::size_t /*bytes*/, std::size_t /*alignment*/) override { return nullptr; }

  template <class T>
  T* store(address first, const std::vector<T>& values) {
    const auto bytes = std::as_bytes(std::span(values));
    blocks_[first].assign(bytes.begin(), bytes.end());
    return reinterpret_cast<T*>(first);
  }

  [[nodiscard]] interval block_at(address place) const {
    if (reserved_.contains(place)) return reserved_;
    const auto next = blocks_.upper_bound(place);
    if (next == blocks_.begin()) return {};
    const interval block = {std::prev(next)->first, std::prev(next)->first + std::prev(next)->second.size()};
    return block.contains(place) ? block : interval{};
  }

  void read(interval wanted, std::byte* to) {
    bytes_fetched += wanted.size();
    if (!covers(block_at(wanted.begin), wanted)) ++reads_outside_blocks;
    if (reserved_.contains(wanted.begin)) {
      std::memset(to, 0, wanted.size());
      return;
    }
    auto at = blocks_.upper_bound(wanted.begin);
    if (block_at(wanted.begin).size() != 0) --at;
    for (; at != blocks_.end() && at->first < wanted.end; ++at) {
      const interval part = clip(wanted, {at->first, at->first + at->second.size()});
      std::memcpy(to + (part.begin - wanted.begin), &at->second[part.begin - at->first], part.size());
    }
  }

  std::map<address, std::vector<std::byte>> blocks_;
  interval reserved_ = {};
  address next_ = 0x3000'0000'0000;
  address next_in_heap_ = heap.begin + 80;
};

}  // namespace ferry::detail::downloading
