#include <algorithm>

#include <ferry/detail/scope.hpp>

#include <ferry/members.hpp>

#include "support/address.hpp"

namespace ferry::detail {
namespace {

/// Calls `use(part, offset)` for each pointer, reference, container and lock that can be seen in `object`.
/// Says whether there was any. An array of objects with none is not gone through.
template <class Use>
bool for_each_obligation(const std::byte* object, const element_type& type, std::size_t base, const Use& use) {
  bool any = false;
  for (const part& member : type.parts(object + base)) {
    if (!member.is_always_there()) continue;
    for (std::size_t i = 0; i != member.count; ++i) {
      const std::size_t offset = base + member.offset + (i * member.type->size);
      if (member.is != part::nature::object) {
        use(member, offset);
      } else if (!for_each_obligation(object, *member.type, offset, use)) {
        break;
      }
      any = true;
    }
  }
  return any;
}

/// Whether any listed stretch meets the given one. Leaves the ledger sorted, with no stretch ending before an earlier
/// one.
class sorted_ledger {
 public:
  explicit sorted_ledger(scope::ledger& listed) : listed_(&listed) {
    if (!std::ranges::is_sorted(listed, {}, &scope::stretch::begin))
      std::ranges::sort(listed, {}, &scope::stretch::begin);
    for (std::size_t i = 1; i < listed.size(); ++i) listed[i].end = std::max(listed[i].end, listed[i - 1].end);
  }

  [[nodiscard]] bool meets(std::size_t offset, std::size_t bytes) const {
    const auto next = std::ranges::upper_bound(*listed_, offset, {}, &scope::stretch::end);
    return next != listed_->end() && next->begin < offset + bytes;
  }

 private:
  const scope::ledger* listed_;
};

}  // namespace

void scope::report(visitor& listener, const void* object, mistake::cause cause, const element_type& type,
                   location where, long long count) {
  listener.report({.is = cause, .object = object, .type = &type, .where = where, .count = count});
}

const void* scope::find_reference(const void* object, const element_type& type, const volatile void* referent,
                                  std::size_t nth) {
  const auto* const bytes = static_cast<const std::byte*>(object);
  const void* found = nullptr;
  for_each_obligation(bytes, type, 0, [&](const part& member, std::size_t offset) {
    if (member.is == part::nature::reference && read_pointer(bytes + offset) == referent && nth-- == 0)
      found = bytes + offset;
  });
  return found;
}

void scope::report_omissions(visitor& listener, const void* object, const element_type& type, std::uint64_t listed,
                             ledger* large, location where, std::atomic<std::uint64_t>& required) {
  std::uint64_t seen = 0;
  ledger none;
  const sorted_ledger stretches(large != nullptr ? *large : none);
  const auto* const bytes = static_cast<const std::byte*>(object);
  for_each_obligation(bytes, type, 0, [&](const part& member, std::size_t offset) {
    const std::size_t size = member.type->size;
    seen |= large != nullptr ? 1 : mask_of(offset, word);
    if (large != nullptr ? stretches.meets(offset, size) : (listed & mask_of(offset, size)) != 0) return;
    if (member.is == part::nature::pointer && load_word(bytes + offset) == 0) return;
    if (member.is == part::nature::lock) {
      listener.list({&lock_role, bytes + offset, nullptr, size, location{}});
      return;
    }
    listener.report({.is = mistake::cause::left_out,
                     .object = object,
                     .type = &type,
                     .where = where,
                     .member = &member,
                     .member_offset = offset});
  });
  if (required.load(std::memory_order_relaxed) != seen) required.store(seen, std::memory_order_relaxed);
}

}  // namespace ferry::detail
