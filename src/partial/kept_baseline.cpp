#include "partial/kept_baseline.hpp"

#include <cstring>

#include "describe/anatomy.hpp"
#include "support/intervals.hpp"

namespace ferry::detail {

template <class Use>
void kept_baseline::for_each_part(const plan& some, const Use& use) {
  if (some.baseline.bytes() == 0) return;
  for (const block& in : some.walked.decoded()) {
    std::byte* const strip = some.baseline.of(in.id);
    if (strip == nullptr) continue;
    for_each_placed(some, in.id, in.slices, in.strip, [&](const slice& held, address device) {
      if (anatomy_of(*in.kind_of(held).type).unseen_words.empty()) return;
      for_each_piece({device, device + held.bytes}, page_bytes,
                     [&](interval part) { use(strip + held.strip + (part.begin - device), part); });
    });
  }
}

void kept_baseline::make_room(const plan& some, team& workers) {
  if (some.baseline.bytes() != 0) some.walked.decode_all(workers);
  for_each_part(some, [&](const std::byte* /*planned*/, interval device) {
    auto& page = pages_[device.begin / page_bytes];
    if (!page) page = std::make_unique<std::array<std::byte, page_bytes>>();
  });
}

void kept_baseline::lend_to(const plan& some, team& workers) {
  make_room(some, workers);
  for_each_part(some,
                [&](std::byte* planned, interval device) { std::memcpy(planned, at(device.begin), device.size()); });
}

void kept_baseline::take_from(const plan& some) noexcept {
  for_each_part(
      some, [&](const std::byte* planned, interval device) { std::memcpy(at(device.begin), planned, device.size()); });
}

}  // namespace ferry::detail
