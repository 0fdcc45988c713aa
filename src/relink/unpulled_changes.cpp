#include "relink/unpulled_changes.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "describe/anatomy.hpp"
#include "shape/value_check.hpp"
#include "support/intervals.hpp"

namespace ferry::detail {
namespace {

struct changed_word {
  interval host;
  const std::byte* then;  ///< In the old baseline.
};

/// In order. What a pulled slice shares with another has been checked with that slice, and is left out.
std::vector<changed_word> find_unpulled_changes(const plan& before) {
  std::vector<changed_word> changes;
  std::vector<interval> pulled;
  for (const block& in : before.walked.decoded()) {
    const std::byte* const strip = before.baseline.of(in.id);
    for (const slice& held : in.slices) {
      if (held.bytes == 0) continue;
      const slice_kind kind = in.kind_of(held);
      if (kind.pulled && before.placed.overlapping) pulled.push_back(held.host_bytes());
      if (kind.pulled || strip == nullptr || anatomy_of(*kind.type).unseen_words.empty()) continue;
      for (std::size_t at = 0; at < held.bytes; at += sizeof(address)) {
        const changed_word word{clip({held.host + at, held.host + at + sizeof(address)}, held.host_bytes()),
                                strip + held.strip + at};
        if (std::memcmp(bytes_at(word.host.begin), word.then, word.host.size()) != 0) changes.push_back(word);
      }
    }
  }
  if (changes.empty()) return changes;
  join_meeting(pulled);
  std::erase_if(changes, [&](const changed_word& word) { return any_meets(pulled, word.host); });
  std::ranges::sort(changes, {}, [](const changed_word& word) { return word.host.end; });
  return changes;
}

}  // namespace

void carry_unpulled_changes(const plan& before, const plan& after, std::span<std::byte* const> strips, root& roots,
                            team& workers) {
  if (after.baseline.bytes() == 0) return;
  const std::vector<changed_word> changes = find_unpulled_changes(before);
  value_check values(after);
  workers.for_each(strips.size(), [&](std::size_t id) {
    const block& in = after.walked.decoded()[id];
    if (after.baseline.of(in.id) == nullptr) return;
    for (const slice& held : in.slices) {
      if (held.bytes == 0) continue;
      after.baseline.take(in.id, held.strip_bytes(), bytes_at(held.host));
      const auto first =
          std::ranges::upper_bound(changes, held.host, {}, [](const changed_word& word) { return word.host.end; });
      auto next = first;
      for (; next != changes.end() && next->host.begin < held.host_bytes().end; ++next) {
        const interval part = clip(next->host, held.host_bytes());
        const std::size_t offset = held.strip + (part.begin - held.host);
        after.baseline.take(in.id, {offset, offset + part.size()}, next->then + (part.begin - next->host.begin));
      }
      if (next != first) values.compare_unseen(in, held, held.host_bytes(), strips[id] + held.strip);
    }
  });
  values.settle(roots, workers);
}

}  // namespace ferry::detail
