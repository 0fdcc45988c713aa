#include "shape/value_check.hpp"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "describe/anatomy.hpp"
#include "describe/fault.hpp"
#include "support/mapped_memory.hpp"
#include "support/prefetch.hpp"
#include "transfer/run_stager.hpp"
#include "walk/unlisted_bytes.hpp"

namespace ferry::detail {
namespace {

enum mark : std::uint8_t { seen, unseen, immovable };

[[noreturn]] void throw_changed_key(address element) {
  throw fault{errc::shape_changed, element, location{},
              "a map's key, or what an optional or a variant holds, differs between host and device",
              "After the host changes one, push or update the roots that hold it. After a kernel does, use "
              "ferry::download"};
}

/// Up to a word.
[[gnu::always_inline]] inline address load_bytes(const std::byte* from, std::size_t bytes) {
  if (bytes >= sizeof(address)) return load_word(from);
  if (bytes == sizeof(std::uint32_t)) return load_half(from);
  address value = 0;
  std::memcpy(&value, from, bytes);
  return value;
}

/// Most slices are a few words, for which a call would be the larger cost.
[[gnu::always_inline]] inline bool same_bytes(const std::byte* one, const std::byte* other, std::size_t bytes) {
  if (bytes > cache_line || bytes % sizeof(address) != 0) return std::memcmp(one, other, bytes) == 0;
  address differences = 0;
  for (std::size_t at = 0; at != bytes; at += sizeof(address))
    differences |= load_word(one + at) ^ load_word(other + at);
  return differences == 0;
}

[[gnu::always_inline]] inline void compare_keys_at(std::span<const interval> keys, std::size_t element_bytes,
                                                   const slice& held, const std::byte* device) {
  for (const interval key : keys) {
    for (std::size_t element = 0; element != held.bytes; element += element_bytes) {
      for (std::size_t at = element + key.begin; at < element + key.end; at += sizeof(address)) {
        const address on_host = load_bytes(bytes_at(held.host + at), element + key.end - at);
        const address on_device = load_bytes(device + at, element + key.end - at);
        // A short string points into itself, and a long one may be tagged.
        if (on_host != on_device && on_host - held.host != on_device - address_of(device) &&
            (!could_be_address(on_host) || on_device != (on_host | tag_bits)))
          throw_changed_key(held.host + at);
      }
    }
  }
}

/// glibc notes in a locked mutex which thread holds it.
bool is_locked_mutex(const std::byte* first) {
  pthread_mutex_t mutex;
  std::memcpy(&mutex, first, sizeof(mutex));
  const auto& state = mutex.__data;
  return (state.__lock == 1 || state.__lock == 2) && state.__nusers != 0 && state.__list.__next == nullptr &&
         state.__owner > 0 && tgkill(getpid(), state.__owner, 0) == 0;
}

/// Hears what descriptions list in the slices with reverted words, and judges the words that they leave out.
class reversion_judge final : public replay_observer {
 public:
  reversion_judge(const plan& whole, const reverted_words& reverted)
      : replay_observer({.details = true}), plan_(&whole), reverted_(&reverted) {}

  const std::byte* elements(const block& in, const slice& held, growing_array<std::byte>& /*scratch*/) override {
    const auto is_in_it = [&](const nested_slice& part) { return part.edge_index < held.edges_end; };
    const auto first =
        std::ranges::lower_bound(in.nested, held.edges_end - in.edges_of(held).size(), {}, &nested_slice::edge_index);
    const bool leads_on = first != in.nested.end() && is_in_it(*first);
    return leads_on || reverted_->contains({in.id, held.strip}) ? bytes_at(held.host) : nullptr;
  }

  void differs(const difference& /*found*/) override {}

  void details(const block& in, const slice& held, std::span<const detail_event> events) override {
    const auto words = reverted_->find({in.id, held.strip});
    if (words == reverted_->end()) return;
    const std::vector<std::uint8_t> marks = mark_unlisted(in, held, events, [](const opaque_zone& zone) {
      const type_facts facts = zone.in->facts();
      return facts.declared_plain ? seen : (facts.immovable ? immovable : unseen);  // NOLINT
    });
    const element_type& type = *in.kind_of(held).type;
    const std::byte* const before = plan_->baseline.of(in.id) + held.strip;
    std::size_t judged = SIZE_MAX;
    for (const address word : words->second) {
      const std::size_t offset = word - held.host;
      const std::size_t bytes = std::min(sizeof(address), held.bytes - offset);
      const std::uint8_t worst = std::ranges::max(std::span(marks).subspan(offset, bytes));
      const std::size_t element = offset - (offset % type.size);
      if (worst == immovable)
        refuse(type, word, offset - element, "a lock, as its class can be neither copied nor moved");
      if (worst != seen && offset + sizeof(pthread_mutex_t) <= element + type.size &&
          (is_locked_mutex(bytes_at(word)) || is_locked_mutex(before + offset)))
        refuse(type, word, offset - element, "a mutex");
      if (worst == seen || std::exchange(judged, element) == element) continue;
      for (std::size_t at = element; at + sizeof(address) <= element + type.size; at += sizeof(address)) {
        const address now = load_word(bytes_at(held.host + at));
        const address then = load_word(before + at);
        if (marks[at] != seen && is_pointer(then, now))
          refuse(type, word, offset - element,
                 "a container, as byte " + std::to_string(at - element) + " holds an address");
      }
    }
  }

 private:
  /// Padding may hold the rest of an old address, so a word that has not changed must be aligned too. What one that
  /// has changed led to may be unmapped by now.
  [[nodiscard]] bool is_pointer(address then, address now) const {
    const auto is_mapped = [&](address value) { return could_be_address(value) && memory_.readable(value, 1); };
    const bool aligned = then % sizeof(address) == 0;
    if (then == now) return aligned && is_mapped(now);
    return is_mapped(now) || is_mapped(then) || (now == 0 && aligned && may_be_on_heap(then));
  }

  [[noreturn]] static void refuse(const element_type& type, address word, std::size_t offset, const std::string& what) {
    throw fault{errc::shape_changed, word, location{},
                "pull would undo the host's change to byte " + std::to_string(offset) + " of " + type_name(*type.id) +
                    ", which no description lists and which may belong to " + what,
                "List host-only members with m.skip(x), containers with m.member(x), and plain numbers with m.keep(x); "
                "or push() after the host's change"};
  }

  const plan* plan_;
  const reverted_words* reverted_;
  mapped_memory memory_;
};

}  // namespace

bool value_check::concerns(const block& in) const { return plan_->baseline.of(in.id) != nullptr || has_keys(in); }

bool value_check::has_keys(const block& in) {
  return std::ranges::any_of(
      in.kinds, [](slice_kind kind) { return kind.type != nullptr && !anatomy_of(*kind.type).keys.empty(); });
}

void value_check::compare_keys(const block& in, const slice& held, const std::byte* device) {
  const element_type& type = *in.kind_of(held).type;
  compare_keys_at(anatomy_of(type).keys, type.size, held, device);
}

void value_check::compare(const block& in, const std::byte* strip) {
  const std::byte* const before = plan_->baseline.of(in.id);
  std::vector<const anatomy*> anatomies;
  anatomies.reserve(in.kinds.size());
  for (const slice_kind kind : in.kinds) anatomies.push_back(kind.type != nullptr ? &anatomy_of(*kind.type) : nullptr);
  for (const slice& held : in.slices) {
    if (held.bytes == 0) continue;
    if (&held + prefetch_distance < in.slices.data() + in.slices.size())
      prefetch_line((&held + prefetch_distance)->host);
    const anatomy& known = *anatomies[held.kind];
    compare_keys_at(known.keys, in.kind_of(held).type->size, held, strip + held.strip);
    if (before != nullptr && !known.unseen_words.empty() &&
        !same_bytes(bytes_at(held.host), before + held.strip, held.bytes))
      compare_unseen(in, held, held.host_bytes(), strip + held.strip);
  }
}

void value_check::compare_unseen(const block& in, const slice& held, interval host, const std::byte* device) {
  std::byte* const strip = plan_->baseline.of(in.id);
  if (strip == nullptr || !in.kind_of(held).pulled) return;
  if (std::memcmp(bytes_at(host.begin), strip + held.strip + (host.begin - held.host), host.size()) == 0) return;
  const element_type& type = *in.kind_of(held).type;
  const std::vector<interval>& unseen_words = anatomy_of(type).unseen_words;
  std::vector<address> found;
  for (address element = host.begin - ((host.begin - held.host) % type.size);
       !unseen_words.empty() && element < host.end; element += type.size) {
    for (const interval words : unseen_words) {
      const interval part = clip({element + words.begin, element + words.end}, host);
      for (address word = part.begin; word < part.end; word += sizeof(address)) {
        const std::size_t bytes = std::min(sizeof(address), part.end - word);
        const address now = load_bytes(bytes_at(word), bytes);
        std::byte* const before = strip + held.strip + (word - held.host);
        if (now == load_bytes(before, bytes)) continue;
        const address coming = load_bytes(device + (word - host.begin), bytes);
        if (now == coming || now - host.begin == coming - address_of(device)) {
          std::memcpy(before, &now, bytes);
        } else {
          found.push_back(word);
        }
      }
    }
  }
  if (found.empty()) return;
  const std::scoped_lock lock(mutex_);
  std::vector<address>& all = reverted_[{in.id, held.strip}];
  all.insert(all.end(), found.begin(), found.end());
  owners_.insert(in.owner);
}

void value_check::settle(root& roots, team& workers) const {
  if (reverted_.empty()) return;
  const std::vector<block_id> owners(owners_.begin(), owners_.end());
  reversion_judge judge(*plan_, reverted_);
  for_each_block(plan_->walked, owners, workers,
                 [&](const block& in) { replay(plan_->walked, in, roots, workers, judge); });
}

void require_same_keys(const plan& whole, run_stager& keys, channel& bus, team& workers) {
  const address differing = keys.compare(bus, workers);
  if (differing == 0) return;
  for_each_block(whole.walked, [&](const block& in) {
    for (const edge& listed : in.edges) {
      if (is_payload(listed.how()) && in.host_array(listed).contains(differing))
        throw_changed_key(in.element_of(listed));
    }
  });
  throw_changed_key(differing);
}

}  // namespace ferry::detail
