#include "layout/baseline.hpp"

#include <algorithm>
#include <cstring>

#include "describe/anatomy.hpp"

namespace ferry::detail {
namespace {

bool needs_baseline(const block_summary& in) {
  const auto is_opaque = [](slice_kind kind) {
    return kind.type != nullptr && !anatomy_of(*kind.type).unseen_words.empty();
  };
  return std::ranges::any_of(in.kinds, is_opaque);
}

}  // namespace

void baseline_strips::make_room(const record& walked) {
  if (std::ranges::none_of(walked.blocks, needs_baseline)) return;
  expect(walked.blocks.size());
  for (const block_summary& in : walked.blocks) make_room(in);
}

void baseline_strips::make_room(const block_summary& in) {
  if (needs_baseline(in) && strips_[in.id] == nullptr) strips_[in.id] = memory_.take<std::byte>(in.strip.end).data();
}

void baseline_strips::take(block_id id, interval window, const std::byte* bytes) const {
  if (std::byte* const strip = of(id)) storage::copy({strip + window.begin, window.size()}, {bytes, window.size()});
}

void baseline_strips::take_from_host(const record& walked, std::span<const block_id> blocks, team& workers) const {
  workers.for_each(bytes() == 0 ? 0 : blocks.size(), [&](std::size_t i) {
    const block& in = walked.decoded()[blocks[i]];
    for (const slice& held : in.slices) {
      if (held.bytes != 0 && in.kind_of(held).pulled) take(blocks[i], held.strip_bytes(), bytes_at(held.host));
    }
  });
}

}  // namespace ferry::detail
