#include "layout/baseline.hpp"

#include <algorithm>
#include <cstring>

#include "describe/anatomy.hpp"

namespace ferry::detail {
namespace {

bool needs_baseline(const block& in) {
  const auto is_opaque = [](slice_kind kind) { return kind.pulled && !anatomy_of(*kind.type).unseen_words.empty(); };
  return std::ranges::any_of(in.kinds, is_opaque);
}

}  // namespace

void baseline_images::make_room(const record& walked) {
  for (const block& in : walked.blocks) {
    if (!needs_baseline(in)) continue;
    images_.resize(walked.blocks.size());
    images_[walked.id_of(in)] = memory_.take<std::byte>(in.image.end).data();
  }
}

void baseline_images::take(block_id id, interval window, const std::byte* bytes) const {
  if (std::byte* const image = of(id)) std::memcpy(image + window.begin, bytes, window.size());
}

void baseline_images::take_from_host(const record& walked, std::span<const block_id> blocks, team& workers) const {
  workers.for_each(images_.empty() ? 0 : blocks.size(), [&](std::size_t i) {
    for (const slice& held : walked.blocks[blocks[i]].slices) {
      if (held.bytes != 0) take(blocks[i], held.image_bytes(), bytes_at(held.host));
    }
  });
}

}  // namespace ferry::detail
