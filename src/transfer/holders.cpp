#include "transfer/holders.hpp"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "layout/settings.hpp"
#include "transfer/copier.hpp"

namespace ferry::detail {
namespace {

/// Writes words of a block's strip, as far as they lie in a window.
class word_writer {
 public:
  word_writer(interval window, std::byte* staged)
      : begin_(window.begin),
        whole_words_(window.size() - std::min(window.size(), sizeof(address) - 1)),
        end_(window.end),
        staged_(staged) {}

  /// `value()` is called only if the word meets the window.
  template <class Value>
  [[gnu::always_inline]] void put(std::size_t offset, const Value& value) const {
    if (offset - begin_ < whole_words_) [[likely]] {
      store_word(staged_ + (offset - begin_), value());
    } else if (offset + sizeof(address) > begin_ && offset < end_) [[unlikely]] {
      put_part({begin_, end_}, staged_, offset, value());
    }
  }

  void clear(interval bytes) const {
    const interval part = clip(bytes, {begin_, end_});
    if (part.size() != 0) std::memset(staged_ + (part.begin - begin_), 0, part.size());
  }

 private:
  [[gnu::noinline, gnu::cold]] static void put_part(interval window, std::byte* staged, std::size_t offset,
                                                    address value) {
    const interval part = clip({offset, offset + sizeof(value)}, window);
    std::memcpy(staged + (part.begin - window.begin),
                reinterpret_cast<const std::byte*>(&value) + (part.begin - offset), part.size());
  }

  std::size_t begin_;
  std::size_t whole_words_;
  std::size_t end_;
  std::byte* staged_;
};

[[gnu::always_inline]] inline void copy_part(const slice& held, interval part, interval window, std::byte* staged,
                                             auto& copier) {
  part = clip(part, window);
  if (part.size() != 0)
    copier.copy_object(held.host + (part.begin - held.strip), staged + (part.begin - window.begin), part.size());
}

/// GCC takes a function that only prefetches for one that does nothing, and drops the call.
[[gnu::always_inline]] inline void prefetch_after(std::span<const slice> slices, std::size_t index) {
  if (index + prefetch_distance >= slices.size()) return;
  const slice& later = slices[index + prefetch_distance];
  if (later.bytes > cache_line) {
    prefetch_array(later.host, later.bytes);
  } else {
    __builtin_prefetch(bytes_at(later.host));
    __builtin_prefetch(bytes_at(later.host + later.bytes - 1));
  }
}

}  // namespace

void order_by_address(const plan& whole, std::span<request> requests) {
  if (requests.size() < 2) return;
  std::vector<std::pair<address, request>> keyed;
  keyed.reserve(requests.size());
  for (const request& one : requests)
    keyed.emplace_back(whole.device_of(whole.walked.blocks[one.index].last_slice), one);
  std::ranges::sort(keyed, {}, &std::pair<address, request>::first);
  std::ranges::transform(keyed, requests.begin(), &std::pair<address, request>::second);
}

void locate_holders(const plan& whole, block_id id, std::span<const slice> slices, interval window, std::size_t staged,
                    bool bridge, extent_list& extents) {
  bridge = bridge && !whole.placed.is_spread;
  const auto add = [&](const slice& first, const slice& last, address device) {
    const interval part = clip({first.strip, last.strip_bytes().end}, window);
    extents.add(device + (part.begin - first.strip), staged + (part.begin - window.begin), part.size(), bridge);
  };
  if (whole.placed.is_merged()) {
    for_each_placed(whole, id, slices, window, [&](const slice& held, address device) { add(held, held, device); });
    return;
  }
  slices = slices_in(slices, window);
  for (auto next = slices.begin(); next != slices.end();) {
    const slice& first = *next;
    next = std::find_if(next + 1, slices.end(), [](const slice& one) { return one.adjoins == 0; });
    add(first, next[-1], whole.device_of(first));
  }
}

void pack_holders(const plan& whole, const block& in, interval window, std::byte* staged, std::byte* scratch) {
  std::byte* const strip = scratch != nullptr ? scratch : staged;
  copy_arrays(packing::pack, strip, [=, slices = slices_in(in.slices, window)](auto& copier) {
    for (std::size_t i = 0; i != slices.size(); ++i) {
      prefetch_after(slices, i);
      copy_part(slices[i], slices[i].strip_bytes(), window, strip, copier);
    }
  });
  whole.baseline.take(in.id, window, strip);
  for_each_setting(
      whole, in, [words = word_writer(window, strip), &in](const slice& held, const edge& listed, const setting& set) {
        if (set.is == setting::nature::pointer || set.is == setting::nature::length) {
          words.put(set.offset, [&] { return set.device; });
        } else if (set.is == setting::nature::cleared) {
          words.clear({set.offset, set.offset + set.bytes});
        } else if (set.is == setting::nature::growable) {
          words.put(set.offset, [&] { return set.device; });
          if (set.bytes == sizeof(address)) return;
          const std::byte* const host = bytes_at(held.host_of(set.offset));
          words.put(set.offset + sizeof(address), [&] { return set.device + vector_bytes(host); });
          words.put(set.offset + (2 * sizeof(address)), [&] { return set.device + in.bytes_of(listed); });
        }
      });
  if (scratch != nullptr)
    copy_arrays(packing::stream, staged,
                [&](auto& copier) { copier.copy(address_of(scratch), staged, window.size()); });
}

void unpack_holders(const block& in, interval window, std::byte* staged, host_pointers pointers) {
  copy_arrays(packing::unpack, staged, [=, &in, slices = slices_in(in.slices, window)](auto& copier) {
    const word_writer words(window, staged);
    std::span<const hole> holes(std::ranges::upper_bound(in.holes, window.begin, {}, &hole::end), in.holes.end());
    for (std::size_t i = 0; i != slices.size(); ++i) {
      const slice held = slices[i];
      prefetch_after(slices, i);
      if (!in.kind_of(held).pulled) continue;
      if (pointers == host_pointers::keep) {
        // Writing a pointer's own value over it is much quicker than writing around it.
        for_each_slot(in, slices[i], [&](const edge& listed, std::uint32_t offset, std::size_t /*bytes*/) {
          prefetch_line(held.host_of(offset) + prefetch_bytes);
          if (listed.how() != placement::skip)
            words.put(offset, [&] { return load_word(bytes_at(held.host_of(offset))); });
        });
      }
      for_each_writable(in, held, holes, [&](interval part) { copy_part(held, part, window, staged, copier); });
    }
  });
}

}  // namespace ferry::detail
