#pragma once

// What people write by hand for nested arrays. A type that holds pointers has `arrays(f)`, which calls f(pointer,
// count) for each; once inlined, the templates below are the loops that one would write for that type alone.

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstring>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include "harness/workload.hpp"

namespace bench {

template <class T>
concept nested = requires(T& element) { element.arrays([](auto*&, auto) {}); };

/// The same place in a host buffer and in its device copy.
struct cursor {
  std::byte* host;
  std::byte* device;

  static std::size_t padded(std::size_t bytes) { return (bytes + alignof(double) - 1) & ~(alignof(double) - 1); }

  cursor operator+(std::size_t bytes) const { return {host + bytes, device + bytes}; }

  template <class T>
  T* staged(T* on_device) const {
    return reinterpret_cast<T*>(host + (reinterpret_cast<const std::byte*>(on_device) - device));
  }

  /// Copies an array here and moves on. The result is its device address.
  template <class T>
  T* append(const T* elements, std::size_t count) {
    T* const address = reinterpret_cast<T*>(device);
    std::memcpy(host, elements, count * sizeof(T));
    *this = *this + padded(count * sizeof(T));
    return address;
  }
};

/// The member of `other` that `member` is of `element`.
template <class Member, class T>
Member counterpart(const Member& member, const T& element, const T& other) {
  const auto offset = reinterpret_cast<const std::byte*>(&member) - reinterpret_cast<const std::byte*>(&element);
  return *reinterpret_cast<const Member*>(reinterpret_cast<const std::byte*>(&other) + offset);
}

/// Sizes, packs and unpacks all that one element reaches. A shape with sharing hides these with its own.
struct packer {
  static std::size_t shared_bytes() { return 0; }
  static void pack_shared(cursor /*out*/) {}
  static void unpack_shared(cursor /*start*/) {}

  template <class T>
  static std::size_t bytes_below(T& element) {
    std::size_t bytes = 0;
    element.arrays([&]<class U>(U* array, auto length) {
      const auto count = static_cast<std::size_t>(length);
      bytes += cursor::padded(count * sizeof(U));
      if constexpr (nested<U>) {
        for (U& child : std::span(array, count)) bytes += bytes_below(child);
      }
    });
    return bytes;
  }

  template <class T>
  static void pack(T& staged, cursor& out) {
    staged.arrays([&]<class U>(U*& array, auto length) {
      const auto count = static_cast<std::size_t>(length);
      array = count == 0 ? nullptr : out.append(array, count);
      if constexpr (nested<U>) {
        for (U& child : std::span(out.staged(array), count)) pack(child, out);
      }
    });
  }

  template <class T>
  static void unpack(T& original, const T& staged, cursor start) {
    T merged = staged;
    merged.arrays([&]<class U>(U*& array, auto length) {
      const auto count = static_cast<std::size_t>(length);
      const U* const from = start.staged(array);
      array = counterpart(array, merged, original);
      if constexpr (nested<U>) {
        for (std::size_t i = 0; i < count; ++i) unpack(array[i], from[i], start);
      } else if (count != 0) {
        std::memcpy(array, from, count * sizeof(U));
      }
    });
    original = merged;
  }
};

/// A packed copy holds the roots, then what they share, then what each reaches.
template <class Shape>
class by_hand {
 public:
  using root = typename fixture<Shape>::root;

  explicit by_hand(fixture<Shape>& data)
      : shape_(&data.shape),
        roots_(data.shape.roots),
        buffers_{data.pinned.get(), data.device.get()},
        reserved_(data.reserved) {}

  [[nodiscard]] root* copy() const { return reinterpret_cast<root*>(buffers_.device); }
  [[nodiscard]] std::size_t bytes() const { return head_bytes() + bytes_of(0, roots_.size()); }

  /// The buffer is returned so that freeing it is not timed.
  [[nodiscard]] buffer flatten() const {
    const std::size_t total = bytes();
    buffer fresh = pageable_buffer(total);
    pack_and_send({fresh.get(), buffers_.device}, total);
    wait_for_device();
    return fresh;
  }

  void pinned() const { pack_and_send(buffers_, bytes()); }

  void expert() const {
    std::vector<std::size_t> starts(static_cast<std::size_t>(omp_get_max_threads()) + 1);
    starts[0] = head_bytes();
    shape_->pack_shared(buffers_ + root_bytes());
#pragma omp parallel
    {
      const auto thread = static_cast<std::size_t>(omp_get_thread_num());
      const auto threads = static_cast<std::size_t>(omp_get_num_threads());
      const std::size_t first = roots_.size() * thread / threads;
      const std::size_t last = roots_.size() * (thread + 1) / threads;
      starts[thread + 1] = bytes_of(first, last);
#pragma omp barrier
      pack(first, last, buffers_, std::reduce(starts.data(), starts.data() + thread + 1));
    }
    copy_up(buffers_.device, buffers_.host, std::reduce(starts.begin(), starts.end()));
  }

  /// As `expert`, but a block of roots is sized, packed while it is in cache, and sent at once.
  void streamed() const {
    constexpr std::size_t most_bytes = std::size_t{2} << 20;
    const std::size_t block_bytes =
        std::clamp(reserved_ / static_cast<std::size_t>(omp_get_max_threads()), most_bytes / 16, most_bytes);
    const std::size_t step = std::max<std::size_t>(1, roots_.size() * block_bytes / reserved_);
    const auto send = [this](std::size_t offset, std::size_t bytes) {
      if (bytes != 0) start_copy_up(buffers_.device + offset, buffers_.host + offset, bytes);
    };
    shape_->pack_shared(buffers_ + root_bytes());
    send(root_bytes(), shape_->shared_bytes());
    std::atomic<std::size_t> end = head_bytes();
#pragma omp parallel for schedule(dynamic)
    for (std::size_t first = 0; first < roots_.size(); first += step) {
      const std::size_t last = std::min(first + step, roots_.size());
      const std::size_t bytes = bytes_of(first, last);
      const std::size_t offset = end.fetch_add(bytes);
      pack(first, last, buffers_, offset);
      send(offset, bytes);
      send(first * sizeof(root), (last - first) * sizeof(root));
    }
    wait_for_device();
  }

  void pinned_pull(std::size_t total) const {
    fetch(total);
    for (std::size_t i = 0; i < roots_.size(); ++i) unpack(i);
  }

  void expert_pull(std::size_t total) const {
    fetch(total);
#pragma omp parallel for
    for (std::size_t i = 0; i < roots_.size(); ++i) unpack(i);
  }

 private:
  [[nodiscard]] std::size_t root_bytes() const { return roots_.size_bytes(); }
  [[nodiscard]] std::size_t head_bytes() const { return root_bytes() + shape_->shared_bytes(); }

  [[nodiscard]] std::size_t bytes_of(std::size_t first, std::size_t last) const {
    std::size_t total = 0;
    for (std::size_t i = first; i < last; ++i) total += shape_->bytes_below(roots_[i]);
    return total;
  }

  void pack(std::size_t first, std::size_t last, cursor start, std::size_t offset) const {
    cursor out = start + offset;
    root* const staged = start.staged(copy());
    for (std::size_t i = first; i < last; ++i) {
      root element = roots_[i];
      shape_->pack(element, out);
      staged[i] = element;
    }
  }

  void pack_and_send(cursor start, std::size_t total) const {
    shape_->pack_shared(start + root_bytes());
    pack(0, roots_.size(), start, head_bytes());
    copy_up(start.device, start.host, total);
  }

  void fetch(std::size_t total) const {
    copy_down(buffers_.host, buffers_.device, total);
    shape_->unpack_shared(buffers_);
  }

  void unpack(std::size_t i) const { shape_->unpack(roots_[i], buffers_.staged(copy())[i], buffers_); }

  Shape* shape_;
  std::span<root> roots_;
  cursor buffers_;
  std::size_t reserved_;
};

template <class Shape>
void reserve_packed(fixture<Shape>& data) {
  if (!data.pinned) data.reserve(by_hand(data).bytes());
}

template <class Shape, class Send>
void add_upload_by_hand(const workload<Shape>& work, const std::string& way, pace speed, Send send,
                        const std::string& call = "upload") {
  const auto start = [send](fixture<Shape>& data) -> trial {
    return [&data, send, hand = by_hand(data)] {
      const double time = send(hand);
      data.check_upload(hand.copy());
      return sample{time};
    };
  };
  work.add(call + '/' + way, speed, start, reserve_packed);
}

template <class Shape, class Fetch>
void add_pull_by_hand(const workload<Shape>& work, const std::string& way, pace speed, Fetch fetch,
                      const std::string& call = "pull") {
  const auto start = [fetch](fixture<Shape>& data) -> trial {
    const by_hand hand(data);
    hand.expert();
    return [&data, fetch, hand, bytes = hand.bytes()] {
      data.spoil(hand.copy());
      const double time = fetch(hand, bytes);
      data.check_pull(hand.copy());
      return sample{time};
    };
  };
  work.add(call + '/' + way, speed, start, reserve_packed);
}

template <class Shape>
void add_link(const workload<Shape>& work) {
  const auto start = [](fixture<Shape>& data) -> trial {
    const by_hand hand(data);
    hand.expert();
    return [&data, hand, bytes = hand.bytes()] {
      const double time = seconds([&] { copy_up(data.device.get(), data.pinned.get(), bytes); });
      data.check_upload(hand.copy());
      return sample{time, {{"bytes", static_cast<double>(bytes)}}};
    };
  };
  work.add("upload/link", pace::slow, start, reserve_packed);
}

template <class Shape>
void add_one_thread(const workload<Shape>& work) {
  add_upload_by_hand(work, "flatten", pace::very_slow, [](auto& hand) {
    buffer used{nullptr, nullptr};
    return seconds([&] { used = hand.flatten(); });
  });
  add_upload_by_hand(work, "pinned", pace::slow, [](auto& hand) { return seconds([&] { hand.pinned(); }); });
  add_pull_by_hand(work, "pinned", pace::slow,
                   [](auto& hand, std::size_t bytes) { return seconds([&] { hand.pinned_pull(bytes); }); });
}

template <class Shape>
void add_expert(const workload<Shape>& work) {
  add_upload_by_hand(work, "expert", pace::quick,
                     [](auto& hand) { return seconds_with_openmp([&] { hand.expert(); }); });
  add_upload_by_hand(work, "streamed", pace::quick,
                     [](auto& hand) { return seconds_with_openmp(ready_streams, [&] { hand.streamed(); }); });
  add_pull_by_hand(work, "expert", pace::quick,
                   [](auto& hand, std::size_t bytes) { return seconds_with_openmp([&] { hand.expert_pull(bytes); }); });
}

}  // namespace bench
