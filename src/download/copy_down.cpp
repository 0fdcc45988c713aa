#include "download/copy_down.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <vector>

namespace ferry::detail::downloading {

void copy_down(channel& bus, std::span<const interval> arrays, address shift, readable_by readers) {
  // The gather kernel moves words of this size where it can.
  constexpr std::size_t wide_word = 16;

  const std::unique_ptr<staging_buffer> buffer = bus.take_buffer();
  std::vector<extent> load;
  std::size_t used = 0;
  const auto bring_load = [&] {
    readers == readable_by::copies ? buffer->fetch(load) : buffer->gather(load);
    const std::byte* const staged = buffer->wait();
    for (const extent& moved : load) std::memcpy(bytes_at(moved.device + shift), staged + moved.staged, moved.bytes);
    load.clear();
    used = 0;
  };

  for (interval left : arrays) {
    while (left.size() != 0) {
      if (used == staging_buffer::capacity) bring_load();
      const std::size_t bytes = std::min(left.size(), staging_buffer::capacity - used);
      load.push_back({left.begin, static_cast<std::uint32_t>(used), static_cast<std::uint32_t>(bytes)});
      used += align_up(bytes, wide_word);
      left.begin += bytes;
    }
  }
  bring_load();
}

}  // namespace ferry::detail::downloading
